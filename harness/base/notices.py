"""Things that a person should hear about, though work goes on. Each is said once; front ends choose how."""

from _thread import get_ident
from collections.abc import Callable

_said: set[str] = set()
_listener: Callable[[str], None] | None = None
# By thread. (`threading` would cost the quick commands its import.)
_diverted: dict[int, list[str]] = {}


def listen(listener: Callable[[str], None] | None) -> None:
    global _listener
    _listener = listener
    _said.clear()


def divert(heard: list[str] | None) -> None:
    """This thread works for someone else, so its notices go to the list. None ends that."""
    if heard is None:
        _diverted.pop(get_ident(), None)
    else:
        _diverted[get_ident()] = heard


def warn(message: str | Exception) -> None:
    text = str(message).replace("\n", " ")
    if (heard := _diverted.get(get_ident())) is not None:
        heard.append(text)
        return
    if text in _said:
        return
    _said.add(text)
    if _listener:
        _listener(text)
    else:
        import warnings

        warnings.warn(text, stacklevel=2)
