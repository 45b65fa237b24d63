"""Turns what a server says went wrong into one of our errors. Status and code decide; wording only for overflow."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from harness.providers.endpoint import Endpoint
from harness.providers.model import AuthError, ContextOverflowError, ModelError, RejectedError, TransientError

_OVERFLOW = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|maximum prompt length|request_too_large"
    r"|exceeds the maximum number of tokens|reduce the length of the messages",
    re.IGNORECASE,
)
# An error inside a stream comes after a 200, so only its code tells what it is.
_STATUS_OF_CODE = {
    "authentication_error": 401,
    "invalid_api_key": 401,
    "billing_error": 402,
    "insufficient_quota": 402,
    "permission_error": 403,
    "invalid_request_error": 400,
    "invalid_prompt": 400,
}


def failure(endpoint: Endpoint, status: int | None, body: object, headers: Mapping[str, str]) -> ModelError:
    detail, codes = _read(body)
    if endpoint.key and len(endpoint.key) > 8:
        detail = detail.replace(endpoint.key, "[key]")
    detail = " ".join(detail.split())[:400] or "no reason given"
    if status in (None, 200) or "insufficient_quota" in codes:
        message = f"{endpoint.name} failed: {detail}"
        status = next((_STATUS_OF_CODE[code] for code in codes if code in _STATUS_OF_CODE), 500)
    else:
        message = f"{endpoint.name} answered HTTP {status}: {detail}"
    assert status is not None
    if status == 413 or (status != 429 and _OVERFLOW.search(" ".join([detail, *codes]))):
        return ContextOverflowError(message, "Shorten the input, or choose a model with a larger context.")
    if status in (401, 402, 403):
        return AuthError(message, f"Check {endpoint.key_variable}, and the account's access and credit.")
    if status in (408, 409, 429) or status >= 500:
        error = TransientError(message, "Try again in a while.")
        error.retry_after = _retry_after(headers)
        return error
    if status == 404:
        return ModelError(message, f"Check the model's name, and that {endpoint.address} is the right address.")
    return RejectedError(message, "Check that the model and its server support tools and streaming.")


def _read(body: object) -> tuple[str, list[str]]:
    if isinstance(body, dict) and body.get("error"):
        body = body["error"]
    if not isinstance(body, dict):
        return str(body or ""), []
    return str(body.get("message") or body), [str(body[key]) for key in ("code", "type") if body.get(key)]


def _retry_after(headers: Mapping[str, str]) -> float | None:
    try:
        if "retry-after-ms" in headers:
            return max(0.0, float(headers["retry-after-ms"]) / 1000)
        value = headers["retry-after"]
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time() if "," in value else float(value))
    except (KeyError, ValueError):
        return None
