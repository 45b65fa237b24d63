from collections.abc import Callable

Level = tuple[str, int]


def publish(levels: list[Level], send: Callable[[list[Level]], None]) -> None:
    """`send` makes one call to the warehouse service with a list of (item, count), and raises if it fails."""
    raise NotImplementedError
