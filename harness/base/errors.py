"""Failures that a person can act on. Front ends show them without a traceback."""


class SoulError(Exception):
    """Names the cause, and in `hint` the next step."""

    exit_code = 1

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\n{self.hint}" if self.hint else self.message


class UsageError(SoulError):
    """The command itself was wrong."""

    exit_code = 2


class NotFoundError(SoulError):
    """No soul, instance, note, entry or commit has that name."""


class ConfigError(SoulError):
    """A setting is missing or wrong."""


class UnreadableError(SoulError):
    """One file cannot be read. It is named and left as it is, and other work goes on."""


class LimitError(UnreadableError):
    """Input is over one of the documented limits."""


class NewerFormatError(SoulError):
    """A later release wrote this."""


class GitError(SoulError):
    """git is missing, or refused."""


class ConflictError(SoulError):
    """A change cannot be made on top of what the soul now holds."""


def require_format(found: object, supported: int, what: str) -> None:
    """Refuse stored data whose format version this release does not know."""
    if found in (None, ""):
        return
    try:
        version = int(str(found))
    except ValueError:
        raise UnreadableError(
            f"{what} has the format version {found!r}, which is not a whole number.", f"Set it to {supported}."
        ) from None
    if version > supported:
        raise NewerFormatError(
            f"{what} has format version {version}, newer than the {supported} that this release reads.",
            "Upgrade soul-harness to open it. Nothing was changed.",
        )
