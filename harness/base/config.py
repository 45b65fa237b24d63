"""Settings, and where each comes from: flag, environment, soul, workspace, user, default, in that order.

The review gate is the exception: it is on if any of them asks for it.
"""

import os
from collections.abc import Iterator, Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from harness.base import embedding_choice, gate_requests, notices, yaml_text
from harness.base.errors import ConfigError, UnreadableError, UsageError
from harness.base.files import read_text_or, real_path, write_atomic
from harness.base.spelling import meant, plain_key
from harness.base.user_config import user_config_path as user_config_path
from harness.base.workspace import MARKER_TITLE, Workspace


class Mode(StrEnum):
    PLAN = "plan"
    ASK = "ask"
    EDIT = "edit"
    AUTO = "auto"


class Review(StrEnum):
    AUTO = "auto"
    GATED = "gated"


class Setting(NamedTuple):
    default: str | int
    help: str
    choices: tuple[str, ...] = ()
    # Souls get cloned and workspaces get discovered, so neither may set what grants power.
    trusted_only: bool = False
    minimum: int = 0
    # Every source adds its items, and none replaces another's.
    is_list: bool = False


SETTINGS: dict[str, Setting] = {
    "model": Setting("", "The model that runs tasks, as PROVIDER/ID. Unset: the default of a provider with a key."),
    "judge": Setting("", "Who judges notes: a model, `embedded` or `command:PROGRAM`. Unset: the model, or embedded."),
    "mode": Setting(Mode.ASK.value, "What a run may do without asking.", tuple(map(str, Mode)), trusted_only=True),
    "allow": Setting(
        "", "Commands and MCP tools that need no approval, such as `pytest *`.", trusted_only=True, is_list=True
    ),
    "deny": Setting("", "Commands and MCP tools that are refused in every mode, such as `git push *`.", is_list=True),
    "delegates": Setting("", "Other souls to which a run may hand a task.", trusted_only=True, is_list=True),
    "reasoning_effort": Setting(
        "",
        "How hard a run's or chat's model thinks. Unset: its default.",
        ("none", "minimal", "low", "medium", "high", "xhigh", "max"),
    ),
    "max_turns": Setting(100, "Replies that a run may take over one message; 0 is no cap."),
    "max_tokens": Setting(2_000_000, "Output and uncached input tokens for one message to a run; 0 is no cap."),
    "max_reply_tokens": Setting(0, "Output tokens in one reply; 0 leaves it to the provider."),
    "context_tokens": Setting(150_000, "Size at which a conversation's older part is summarised.", minimum=1000),
    "command_timeout": Setting(600, "Seconds that one of a run's commands may take.", minimum=1),
    "tool_output_chars": Setting(20_000, "Characters of one tool result that the model is shown.", minimum=200),
    "sandbox": Setting("auto", "Whether commands run under bubblewrap.", ("auto", "require", "off"), trusted_only=True),
    "undo_days": Setting(14, "Days for which a run's changes can be undone; 0 takes no snapshots.", trusted_only=True),
    "pack_days": Setting(90, "Days of rest after which `harvest --all` packs an instance; 0 never does."),
    "mcp_timeout": Setting(120, "Seconds that one call to an MCP server may take; if set, also its start.", minimum=1),
    "model_timeout": Setting(300, "Seconds of silence after which a request to a model has stalled.", minimum=1),
    "model_retries": Setting(3, "Further tries after a rate limit, a stall or a broken connection."),
    "review": Setting(
        Review.AUTO.value,
        "Whether a promotion takes effect at once or waits for a person. `gated` anywhere wins.",
        tuple(map(str, Review)),
    ),
    "recall_budget": Setting(
        2000, "Tokens in a prompt for pinned entries, preferences, skills and recalled knowledge."
    ),
    embedding_choice.SETTING: Setting(
        "on",
        "The model for search by meaning: `on` (built in), `off`, OWNER/NAME on the hub, a folder, or MODEL@URL.",
        trusted_only=True,
    ),
    "instructions_budget": Setting(12_000, "Tokens for a project's AGENTS.md, CLAUDE.md and skills; 0 reads none."),
    "capture_reminder": Setting(
        "on", "Whether a connected agent is asked, once, to capture a correction or a hard-won fix.", ("on", "off")
    ),
    "reflect_every": Setting(3, "Exchanges in a chat between two reflections.", minimum=1),
    "summarise_at": Setting(20, "Messages in a chat at which the older ones are summarised.", minimum=2),
    "summarise_keep": Setting(10, "The latest messages, which that summary leaves word for word."),
    "evolve_after": Setting(10, "Global learnings that have to gather before the character evolves.", minimum=1),
    "harvest_batch": Setting(16, "Notes in one request to a judge.", minimum=1),
    "harvest_parallel": Setting(6, "Requests that a model or command judge gets at once.", minimum=1),
    "harvest_max_turns": Setting(8, "Replies that a model judge may take over one request.", minimum=1),
    "harvest_max_tokens": Setting(1_000_000, "Tokens after which a harvest starts no new request; 0 is no cap."),
    "sync_timeout": Setting(300, "Seconds that one fetch from, or push to, a soul's remote may take.", minimum=1),
    "judge_timeout": Setting(600, "Seconds that a `command:` judge may take over one request.", minimum=1),
}

# Keys that belong to the file itself.
_SOULS_OWN = ("knowledge_format", "template")
_NOT_SETTINGS = ("format", *_SOULS_OWN)
_VARIABLE = "SOUL_"
MCP_SERVERS = "mcp_servers"


class Value(NamedTuple):
    value: str | int
    source: str


def environment_name(name: str) -> str:
    return _VARIABLE + name.upper()


def needs_trust(name: str, value: object) -> bool:
    return SETTINGS[name].trusted_only or str(value).strip().startswith("command:")


class Slip(NamedTuple):
    """Something that is not set as its author meant. `message` follows the name of the source."""

    source: str
    message: str
    is_error: bool = False


class _Layer:
    """The settings of one source, and what is wrong with them."""

    def __init__(self, source: str, given: Mapping[str, Any], *, trusted: bool, text: str = "") -> None:
        self.source = source
        self.values: dict[str, Any] = {}
        self.slips: list[Slip] = []
        self.mcp_servers: object = None
        request = gate_requests.request_in(text)
        for key, value in given.items():
            name = plain_key(key)
            if name.replace("_", "") == MCP_SERVERS.replace("_", ""):
                self.mcp_servers = value
                if not trusted:
                    self.note(f"may not name MCP servers, so {key} is ignored. Put it in {user_config_path()}")
            elif name not in SETTINGS and name not in _NOT_SETTINGS and gate_requests.is_request(key, value):
                request = request or f"{key}: {value}"
            elif name not in _NOT_SETTINGS:
                self._take(key, value, trusted)
        if request:
            self.close_gate(request)

    @property
    def is_gated(self) -> bool:
        return str(self.values.get("review")).strip().lower() == Review.GATED

    def close_gate(self, request: str) -> None:
        if not self.is_gated:
            self.values["review"] = Review.GATED.value
            right = {"soul.yaml": "`review: gated` once, indented under `settings:`"}.get(
                self.source, "SOUL_REVIEW=gated" if self.source.startswith("$") else "`review: gated` once, unindented"
            )
            self.note(f"has `{request}`, which is taken to turn the review gate on. Write {right}", is_error=True)

    def note(self, message: str, *, is_error: bool = False) -> None:
        self.slips.append(Slip(self.source, message, is_error))

    def _take(self, key: str, value: Any, trusted: bool) -> None:
        name = plain_key(key)
        if name not in SETTINGS:
            advice = f"Write {near}, if you meant that" if (near := meant(key, SETTINGS)) else "See `soul config`"
            self.note(f"sets {key!r}, which is not a setting, so it is ignored. {advice}")
        elif not trusted and needs_trust(name, value):
            self.note(f"may not set {name} to {value!r}, so it is ignored. Use a flag or `soul config`")
        elif value not in (None, "", (), []):
            if name in self.values:
                self.note(f"sets {name} twice, in two spellings. Remove one")
            # Of two answers about the gate, `auto` never hides the other.
            if name not in self.values or (name == "review" and str(value).lower() != Review.AUTO):
                self.values[name] = value


class Settings:
    def __init__(
        self,
        workspace: Workspace,
        soul_settings: Mapping[str, Any] | None = None,
        flags: Mapping[str, Any] | None = None,
        soul_file: Path | None = None,
    ) -> None:
        """`soul_file` is soul.yaml as it stands, which may say more than could be read into `soul_settings`."""
        self.workspace = workspace
        self._flags = _Layer("flag", flags or {}, trusted=True)
        self._layers = [
            *_environment_layers(),
            _soul_layer(soul_settings or {}, soul_file),
            _file_layer(workspace.config_path, trusted=False),
            _file_layer(user_config_path(), trusted=True),
        ]
        for slip in (slip for layer in self._layers for slip in layer.slips):
            notices.warn(f"{slip.source} {slip.message}.")

    def lookup(self, name: str) -> Value:
        layers = [layer for layer in (self._flags, *self._layers) if name in layer.values]
        if layers and SETTINGS[name].is_list:
            return Value(", ".join(self.items(name)), ", ".join(layer.source for layer in layers))
        if name == "review" and name not in self._flags.values:
            # A gate comes first. Then a value that cannot be read, since it may mean one.
            layers.sort(key=lambda layer: (not layer.is_gated, str(layer.values[name]).strip().lower() == Review.AUTO))
        if not layers:
            return Value(SETTINGS[name].default, "default")
        return Value(parse_setting(name, layers[0].values[name], layers[0].source), layers[0].source)

    @property
    def is_surely_ungated(self) -> bool:
        """For work that should go on, with care, where the setting is wrong."""
        try:
            return self.text("review") == Review.AUTO
        except ConfigError:
            return False

    def slips(self) -> Iterator[Slip]:
        """All of them, and every wrong value, even one that another source outranks."""
        for layer in self._layers:
            yield from layer.slips
            for name, value in layer.values.items():
                try:
                    parse_setting(name, value, layer.source)
                except ConfigError as error:
                    yield Slip(layer.source, f"cannot set {name} to {value!r}. {error.hint.rstrip('.')}", True)

    def text(self, name: str) -> str:
        return str(self.lookup(name).value)

    def number(self, name: str) -> int:
        return int(self.lookup(name).value)

    def items(self, name: str) -> list[str]:
        layers = [layer for layer in (self._flags, *self._layers) if name in layer.values]
        return list(dict.fromkeys(item for each in layers for item in _items(name, each.values[name], each.source)))

    def mcp_servers(self) -> object:
        """As the user's own config has them, unchecked. None where it has none."""
        return self._layers[-1].mcp_servers


def require_setting(name: str) -> Setting:
    if name not in SETTINGS:
        raise UsageError(f"There is no setting named {name!r}.", "`soul config` lists them.")
    return SETTINGS[name]


def parse_setting(name: str, raw: object, source: str) -> str | int:
    setting = require_setting(name)
    if setting.is_list:
        return ", ".join(_items(name, raw, source))
    text = str(raw).strip()
    fault = UsageError if source == "flag" else ConfigError
    problem = f"{name} cannot be {raw!r}" + ("." if source == "flag" else f" (from {source}).")
    if isinstance(raw, dict | list):
        raise fault(problem, "Give a single value.")
    if isinstance(setting.default, int):
        digits = text.replace("_", "")
        if not digits.isdecimal() or len(digits) > 15 or int(digits) < setting.minimum:
            raise fault(problem, f"Give a whole number, {setting.minimum} or more.")
        return int(digits)
    if setting.choices and text.lower() not in setting.choices:
        raise fault(problem, f"Choose from: {', '.join(setting.choices)}.")
    if name == "judge" and text != "embedded" and "/" not in text and not text.startswith("command:"):
        raise fault(problem, "Name `embedded`, `command:PROGRAM` or a model as PROVIDER/ID.")
    if name == embedding_choice.SETTING:
        try:
            embedding_choice.parse_choice(text)
        except ValueError as error:
            # The value is not repeated, since it may hold a password.
            raise fault(problem.replace(repr(raw), "that"), str(error)) from None
    return text.lower() if setting.choices else text


def _items(name: str, raw: object, source: str) -> list[str]:
    """A text has an item on each line, since a comma may be part of a command."""
    given = raw if isinstance(raw, list | tuple) else [raw] if isinstance(raw, dict) else str(raw).splitlines()
    if any(isinstance(item, dict | list) for item in given):
        raise ConfigError(f"{name} cannot be {raw!r} (from {source}).", "Give a list of texts, each in quotes.")
    return [text for item in given if item is not None and (text := str(item).strip())]


def save_setting(path: Path, name: str, value: str | int | None, *, removes: bool = False) -> None:
    """None removes the setting. A list gains the value as an item, or with `removes` loses it."""
    text = read_text_or(path)
    held = {key: old for key, old in yaml_text.load_mapping(text, str(path)).items() if plain_key(key) == name}
    new: object = value
    if value is not None and SETTINGS[name].is_list:
        items = [item for old in held.values() for item in _items(name, old or "", str(path))]
        if removes and value not in items:
            raise UsageError(f"{path} does not have {value!r} under {name}.", f"`soul config {name}` lists them.")
        new = [item for item in dict.fromkeys([*items, value]) if not (removes and item == value)] or None
    write_atomic(real_path(path), yaml_text.edit(text, dict.fromkeys(held) | {name: new}))


def add_to_user_list(name: str, item: str) -> None:
    save_setting(user_config_path(), name, item)


def is_another_tools(path: Path) -> bool:
    """Whether a harness.yaml is neither one that we wrote nor made of our settings alone."""
    text = read_text_or(path)
    keys = (plain_key(key) for key, _ in yaml_text.blocks(text) if key)
    return MARKER_TITLE not in text and any(key not in SETTINGS and key not in _NOT_SETTINGS for key in keys)


def _environment_layers() -> Iterator[_Layer]:
    """One for each variable. Those that resemble no setting have other jobs."""
    for variable, value in sorted(os.environ.items()):
        if variable.upper().startswith(_VARIABLE):
            key = variable[len(_VARIABLE) :]
            if meant(key, [*SETTINGS, "gated", "review_mode"]):
                yield _Layer(f"${variable}", {key: value}, trusted=True)


def _file_layer(path: Path, *, trusted: bool) -> _Layer:
    text = _settings_text(path)
    given = yaml_text.load_mapping(text, str(path))
    layer = _Layer(str(path), given, trusted=trusted, text=text)
    for key in given:
        if plain_key(key) in _SOULS_OWN:
            layer.note(f"sets {key}, which only a soul.yaml can, so it is ignored")
    return layer


def _settings_text(path: Path) -> str:
    if path.is_symlink() and not path.exists():
        raise UnreadableError(f"{path} is a link to nothing, so its settings are unknown.", "Mend or remove the link.")
    return read_text_or(path)


def _soul_layer(given: Mapping[str, Any], file: Path | None) -> _Layer:
    """A soul goes on working with a broken soul.yaml, so this never raises."""
    try:
        text = _settings_text(file) if file else ""
        fields, problem = yaml_text.load_leniently(text, "soul.yaml")
    except UnreadableError:
        layer = _Layer("soul.yaml", given, trusted=False)
        layer.values["review"] = Review.GATED.value
        layer.note("cannot be read, so the review gate is on until it can", is_error=True)
        return layer
    own = fields.get("settings") or {}
    if fields and isinstance(own, dict) and not problem:
        return _with_strays(_Layer("soul.yaml", own, trusted=False, text=text), fields)
    layer = _Layer("soul.yaml", given, trusted=False, text=text)
    unread = _Layer("soul.yaml", own if isinstance(own, dict) else {}, trusted=False).values.get("review", Review.AUTO)
    if str(unread).lower() != Review.AUTO:
        layer.close_gate(f"review: {unread}")
    return _with_strays(layer, fields)


def _with_strays(layer: _Layer, fields: Mapping[str, Any]) -> _Layer:
    """Names the settings that stand in soul.yaml outside `settings:`."""
    strays = {key: value for key, value in fields.items() if not isinstance(value, dict | list)}
    for key, value in fields.items():
        if isinstance(value, dict) and key != "settings" and meant(key, ["settings", "metadata"]):
            strays |= value
    for key, value in strays.items():
        if meant(key, ["review"]) and gate_requests.is_request(key, value):
            layer.close_gate(f"{key}: {value}")
        elif plain_key(key) in (*SETTINGS, "knowledge_format"):
            layer.note(f"has {key} outside `settings:`, so it is ignored. Indent it under that line")
    return layer
