"""`soul connect`: the changes to a host's settings that add our server and hooks, or take them out."""

import hashlib
import json
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from harness.agent.skill_copies import Effect
from harness.base.errors import SoulError, UnreadableError
from harness.base.files import inside, read_json_or_nothing, real_path, write_json
from harness.base.project import Project
from harness.base.workspace import Workspace
from harness.connect.codex_config import is_our_server, with_server, without_server
from harness.connect.edits import Edit, JsonText, Keys, read_exactly, remove_empty_folders
from harness.connect.host_setups import SECONDS, SETUPS, HostFile, Part
from harness.intake.hosts import HOOK_WORDS, HOSTS, SERVER, own_command

_OUR_HOOK = re.compile(rf"(?:\bsoul|-m harness)'? hook (?:{'|'.join(HOSTS)}) (?:{'|'.join(HOOK_WORDS)})\b")
_SERVER_KEYS = ("mcpServers", SERVER)
_USER_SCOPE = ["--scope", "user"]
_EXIT_WELL = " || true"
_PLUGIN = Path(__file__).with_name("opencode_plugin.js")
_PLUGIN_FACTS = re.compile(r"(?m)^const SOUL = (\{.*?\})(?=\r?$)")


class Caller(NamedTuple):
    """How a host is to call us."""

    program: list[str]
    options: list[str]
    # Such a hook gives way to a project's own.
    is_user_wide: bool = False

    @classmethod
    def here(cls, workspace: Workspace, *options: str) -> "Caller":
        return cls(own_command(), ["--home", str(workspace.root), *options])

    @property
    def server(self) -> list[str]:
        return [*self.program, "mcp", *self.options]

    @property
    def server_entry(self) -> dict[str, Any]:
        return {"command": self.server[0], "args": self.server[1:]}

    @property
    def codex_entry(self) -> dict[str, Any]:
        """Codex gives a server only the variables that are named."""
        return self.server_entry | {"env_vars": ["SOUL_HOME", "SOUL_INSTANCE", "HF_HOME"]}

    @property
    def hook_options(self) -> list[str]:
        return self.options + _USER_SCOPE * self.is_user_wide

    def hook(self, host: str, event: str) -> dict[str, Any]:
        word = SETUPS[host].events[event].word
        command = shlex.join([*self.program, "hook", host, word, *self.hook_options])
        command += _EXIT_WELL * SETUPS[host].must_exit_well
        return {"type": "command", "command": command, "timeout": SECONDS[word] * SETUPS[host].ticks}

    def option(self, name: str) -> str:
        return dict(zip(self.options[::2], self.options[1::2], strict=False)).get(name, "")


class Wiring:
    """Of a project's `folder`, or with none, of all the user's projects. With no `caller`, it plans the removal."""

    def __init__(self, workspace: Workspace, folder: Path | None, host: str, caller: Caller | None) -> None:
        self._workspace, self._folder, self._host, self._setup = workspace, folder, host, SETUPS[host]
        self._caller = caller and caller._replace(is_user_wide=folder is None)
        self._containers: list[Keys] = [("hooks", event) for event in self._setup.events]
        self._containers += [("hooks",), ("mcpServers",), ()]
        # By file, the lists and objects that were there, empty, before we came. Removal leaves those.
        self._found_empty: dict[Path, list[list[str | int]]] = {}
        self.edits = [self._edit(path_of(file, folder), file.parts) for file in self._setup.files]

    def apply(self) -> None:
        for edit in self.edits:
            if self._caller and self._found_empty.get(edit.path):
                self._workspace.create()
                known = self._recall_empty(edit.path)
                empty = known + [keys for keys in self._found_empty[edit.path] if keys not in known]
                write_json(self._memo(edit.path), {"empty": empty}, durable=False)
            edit.apply()
            if edit.action == Effect.CREATED and not self._folder:
                edit.path.chmod(0o600)  # The host may later keep keys in it.
            if not self._caller:
                self._memo(edit.path).unlink(missing_ok=True)
            if edit.action == Effect.DELETED:
                remove_empty_folders(edit.path.parent, self._folder or real_path(Path.home()))

    def _edit(self, path: Path, parts: Sequence[Part]) -> Edit:
        if Part.PLUGIN in parts:
            return self._edit_plugin(path)
        return self._edit_toml(path) if Part.TOML_SERVER in parts else self._edit_json(path, parts)

    def _edit_json(self, path: Path, parts: Sequence[Part]) -> Edit:
        before = read_exactly(path)
        start = before if before and before.strip() else "{}\n"
        document = JsonText(start, str(path))
        if before is not None:
            self._found_empty[path] = [list(keys) for keys in self._containers if _is_empty(document, keys)]
        if Part.HOOKS in parts:
            self._edit_hooks(document)
        if Part.JSON_SERVER in parts:
            self._edit_server(document)
        if document.text == start:
            return Edit(path, before, before)
        if self._caller:
            return Edit(path, before, document.text)
        kept = [*self._found_empty[path], *self._recall_empty(path)]
        for keys in self._containers:
            if keys and list(keys) not in kept and _is_empty(document, keys):
                document.delete(keys)
        return Edit(path, before, None if document.text.strip() == "{}" and [] not in kept else document.text)

    def _edit_hooks(self, document: JsonText) -> None:
        for event, (_, matcher) in self._setup.events.items():
            keys = ("hooks", event)
            groups = document.get(keys, list) or []
            ours = [
                (number, place)
                for number, group in enumerate(groups)
                if isinstance(group, dict) and isinstance(group.get("hooks"), list)
                for place, hook in enumerate(group["hooks"])
                if isinstance(hook, dict) and _OUR_HOOK.search(str(hook.get("command")))
            ]
            if self._caller and ours:
                number, place = ours.pop(0)
                command = self._caller.hook(self._host, event)["command"]
                document.set((*keys, number, "hooks", place, "command"), command)
            elif self._caller:
                limit = {"matcher": matcher} if matcher else {}
                document.append(keys, limit | {"hooks": [self._caller.hook(self._host, event)]})
            for number, place in reversed(ours):
                is_alone = len(document.get((*keys, number, "hooks"), list)) == 1
                document.delete((*keys, number) if is_alone else (*keys, number, "hooks", place))

    def _edit_server(self, document: JsonText) -> None:
        existing = document.get(_SERVER_KEYS, dict)
        is_ours = is_our_server(existing)
        if self._caller and existing and not is_ours:
            raise UnreadableError(
                f"{document.name} has another server named {SERVER}.", "Rename that one. Nothing was changed."
            )
        if self._caller:
            document.set(_SERVER_KEYS, (existing or {}) | self._caller.server_entry)
        elif is_ours:
            document.delete(_SERVER_KEYS)

    def _edit_toml(self, path: Path) -> Edit:
        before = read_exactly(path)
        if self._caller:
            return Edit(path, before, with_server(before, self._caller.codex_entry, str(path)))
        return Edit(path, before, before and without_server(before, str(path)))

    def _edit_plugin(self, path: Path) -> Edit:
        before, template, caller = read_exactly(path), _PLUGIN.read_text(), self._caller
        is_theirs = before is not None and "Written by `soul connect" not in before
        if not caller:
            return Edit(path, before, before if is_theirs else None)
        if is_theirs:
            raise UnreadableError(f"{path} is another plugin.", "Rename that one. Nothing was changed.")
        facts = {"command": [*caller.program, "hook", self._host], "options": caller.hook_options}
        spelled = json.dumps({**facts, "server": {"command": caller.server}, "seconds": SECONDS})
        return Edit(path, before, _PLUGIN_FACTS.sub(lambda _: f"const SOUL = {spelled}", template))

    def _memo(self, path: Path) -> Path:
        return self._workspace.cache_dir / "connect" / f"{hashlib.sha256(bytes(path)).hexdigest()[:16]}.json"

    def _recall_empty(self, path: Path) -> list[Any]:
        return list(read_json_or_nothing(self._memo(path)).get("empty", []))


def path_of(file: HostFile, folder: Path | None) -> Path:
    """A user's own settings may well be links into a repository of dotfiles. A project's may not lead out of it."""
    return inside(folder, file.in_project) if folder else real_path(file.for_user())


def is_connected(project: Project) -> bool:
    """Whether any host runs our hooks there, by the project's settings or the user's."""
    for host in SETUPS:
        with suppress(SoulError, OSError):
            if wired_caller(host, Path(project.path)) or wired_caller(host, None):
                return True
    return False


def wired_caller(host: str, folder: Path | None) -> Caller | None:
    """How the hooks in the host's settings call us, if there are any."""
    file = SETUPS[host].files[0]
    path = folder / file.in_project if folder else file.for_user()
    text = read_exactly(path) or ""
    try:
        if found := _PLUGIN_FACTS.search(text):
            facts = json.loads(found[1])
            words = [*facts["command"], "start", *facts["options"]]
        elif found := _OUR_HOOK.search(text):
            JsonText(text, str(path))  # A host reads no hook from a broken file.
            strings = (each[0] for each in re.finditer(r'"(?:[^"\\\n]|\\.)*+"', text))
            line = json.loads(next((each for each in strings if _OUR_HOOK.search(each)), '""'))
            words = shlex.split(line.removesuffix(_EXIT_WELL))
        else:
            return None
        place = words.index(host, words.index("hook"))
    except (ValueError, KeyError, TypeError):
        return None
    options = words[place + 2 :]
    is_user_wide = options[-2:] == _USER_SCOPE
    return Caller(words[: place - 1], options[:-2] if is_user_wide else options, is_user_wide)


def _is_empty(document: JsonText, keys: Keys) -> bool:
    try:
        return document.get(keys, object) in ({}, [])
    except UnreadableError:
        return False  # A part that we may have no business with.
