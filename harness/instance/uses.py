"""Recording what an instance was served."""

from collections.abc import Iterable
from typing import Any

from harness.base import notices
from harness.instance.instance import Instance


def record_served(instance: Instance, paths: Iterable[str], how: str) -> None:
    """Once for each instance and way: `how` is given, hinted or opened."""
    known = recorded(instance, how)
    try:
        for path in paths:
            if path not in known:
                instance.record_use(path, how)
    except OSError as error:
        notices.warn(f"What {instance.id} was given could not be recorded: {error.strerror}.")


def recorded(instance: Instance, how: str) -> set[str]:
    return {str(use.get("path")) for use in read_uses(instance) if use.get("how") == how}


def read_uses(instance: Instance) -> list[dict[str, Any]]:
    try:
        return list(instance.uses())
    except OSError as error:
        notices.warn(f"{error.filename} cannot be read: {error.strerror}.")
        return []
