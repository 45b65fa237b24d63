PROBES = ("A1", "A2", "B1", "C1", "C2")


def warmest(readings: dict[str, float]) -> str:
    """The name of the warmest probe, given what each one reports."""
    raise NotImplementedError
