"""Where a model is, and how long to keep trying it."""

from dataclasses import dataclass, field
from enum import StrEnum
from urllib.parse import urlsplit


class Effort(StrEnum):
    """How hard a model reasons, in OpenAI's words. An API that lacks a level is sent its nearest."""

    NONE = "none"
    MINIMAL = "minimal"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    XHIGH = "xhigh"
    MAX = "max"


@dataclass(frozen=True)
class Endpoint:
    name: str
    model_id: str
    url: str
    key_variable: str
    key: str = field(repr=False)
    retries: int
    timeout: float
    # For a request that sets no limit of its own.
    reply_tokens: int | None = None
    effort: Effort | None = None

    @property
    def address(self) -> str:
        """The URL as it may be shown: without a password or a query."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
