"""From a name such as `anthropic/ID` to a model. No SDK is imported until the first request."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from harness.base.errors import ConfigError

if TYPE_CHECKING:
    from harness.providers.model import Model


class Provider(NamedTuple):
    key_variable: str
    url_variable: str
    url: str
    default_id: str = ""


PROVIDERS = {
    "anthropic": Provider("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com", "claude-sonnet-5-6"),
    "openai": Provider("OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1", "gpt-6.2-sol"),
    "openrouter": Provider(
        "OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", "https://openrouter.ai/api/v1", "openrouter/auto"
    ),
    "chat": Provider("OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1"),
    "ollama": Provider("OLLAMA_API_KEY", "OLLAMA_BASE_URL", "http://127.0.0.1:11434/v1"),
}
KEY_VARIABLES = frozenset(provider.key_variable for provider in PROVIDERS.values()) | {
    # We never read these, but the SDKs would, and they open the same accounts.
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_IDENTITY_TOKEN",
    "OPENAI_ADMIN_KEY",
    "OPENAI_CUSTOM_HEADERS",
}


def default_model() -> str | None:
    """The default of the first provider whose key is in the environment."""
    for name, provider in PROVIDERS.items():
        if provider.default_id and _variable(provider.key_variable):
            return f"{name}/{provider.default_id}"
    return None


def open_model(
    spec: str, *, retries: int = 3, timeout: float = 300.0, reply_tokens: int = 0, effort: str | None = None
) -> "Model":
    """`timeout` is the seconds of silence after which an attempt has stalled. With no `effort`, none is sent."""
    from harness.providers.anthropic_messages import AnthropicMessages
    from harness.providers.chat_completions import ChatCompletions
    from harness.providers.endpoint import Effort, Endpoint
    from harness.providers.ollama_chat import OllamaChat
    from harness.providers.openai_responses import OpenAIResponses

    name, _, model_id = spec.strip().partition("/")
    provider = PROVIDERS.get(name)
    if provider is None or not model_id:
        forms = ", ".join(f"{known}/ID" for known in PROVIDERS)
        raise ConfigError(f"{spec!r} does not name a model.", f"Write one of: {forms}.")
    own_url = _variable(provider.url_variable)
    url = own_url or (_ollama_host() if name == "ollama" else "") or provider.url
    _check_url(url, provider.url_variable)
    key = _variable(provider.key_variable)
    if not key and not (name == "ollama" or (name == "chat" and own_url)):
        other = f", or {provider.url_variable} to a server that needs none" if name == "chat" else ""
        raise ConfigError(f"The model {spec} needs a key.", f"Set {provider.key_variable}{other}.")
    if not (key.isascii() and key.isprintable()):
        raise ConfigError(f"{provider.key_variable} holds characters that no key has.", "Copy the key again.")
    try:
        level = Effort(effort.lower()) if effort else None
    except ValueError:
        raise ConfigError(f"{effort!r} is no reasoning_effort.", f"Write one of: {', '.join(Effort)}.") from None
    endpoint = Endpoint(
        f"{name}/{model_id}", model_id, url, provider.key_variable, key, retries, timeout, reply_tokens or None, level
    )
    adapters = {"anthropic": AnthropicMessages, "openai": OpenAIResponses, "ollama": OllamaChat}
    adapter: Callable[[Endpoint], Model] = adapters.get(name) or ChatCompletions
    return adapter(endpoint)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _check_url(url: str, variable: str) -> None:
    from urllib.parse import urlsplit

    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        valid = False
    if not valid:
        raise ConfigError(f"{variable} is not a web address.", "Write it like http://127.0.0.1:8080/v1.")


def _ollama_host() -> str:
    """Ollama's own variable, in which the scheme and the port may be left out."""
    host = _variable("OLLAMA_HOST").rstrip("/")
    if host and "://" not in host:
        host = f"http://{host}" if ":" in host else f"http://{host}:11434"
    return host and f"{host}/v1"
