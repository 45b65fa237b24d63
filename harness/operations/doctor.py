"""Checks of this machine and workspace. They contact nothing, and write only to the search cache."""

import os
import re
import shutil
import sqlite3
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from harness.agent.mcp_config import ProjectServers, is_disabled, own_entries, read_server
from harness.agent.rules import Rules
from harness.agent.sandbox import how_to_get_one, why_unavailable
from harness.agent.system_prompt import BUDGET_REMEDY, recall_knowledge
from harness.base import clock
from harness.base.config import SETTINGS, Settings, user_config_path
from harness.base.embedding_choice import chosen
from harness.base.errors import NotFoundError, SoulError, UnreadableError
from harness.base.files import MIB, size_in_words
from harness.base.git import Git
from harness.base.project import Project
from harness.base.secrets import redact
from harness.base.text import count
from harness.base.workspace import Workspace
from harness.connect.brief import session_brief, session_remedy
from harness.connect.firings import last_firings
from harness.connect.hook_log import log_path, recent_failure
from harness.connect.opt_out import left_out_by
from harness.connect.wiring import is_connected
from harness.intake.hosts import HOOK_WORDS, HOSTS
from harness.judges.choice import choose_judge
from harness.operations.connections import Connection, connection_of
from harness.operations.disk import Part, disk_use
from harness.operations.links import links
from harness.operations.workspace import Selection
from harness.providers.registry import default_model, open_model
from harness.search import embedding
from harness.search.chosen import model_for
from harness.soul.identity import parse_identity
from harness.soul.links import routes
from harness.soul.soul import Soul

# The first whose rev-parse knows --end-of-options.
_OLDEST_GIT = (2, 30)

_LARGE = 256 * MIB
_TO_SHRINK = {
    Part.SOULS: "`git gc` in a soul's folder packs its history.",
    Part.INSTANCES: "`soul pack` gzips the transcripts of old and retired ones; `--days 7` takes more. Notes stay.",
    Part.SNAPSHOTS: "they serve `soul undo`. To keep fewer: `soul config undo_days 3`, then `soul pack`.",
    Part.CACHES: "the workspace's .cache can be deleted, and what is needed is made again.",
    Part.MEMORY_DB: "it can be deleted, and a chat makes it again.",
}


class Health(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "fail"


class Finding(NamedTuple):
    status: Health
    detail: str
    hint: str = ""
    # Where the detail is about several things, all of them.
    items: tuple[str, ...] = ()


def findings(selected: Selection) -> Iterator[tuple[str, Finding]]:
    sandbox = "auto"
    yield "git", (git := _attempt(_git))
    yield "workspace", (place := _attempt(_workspace, selected))
    if place.status != Health.FAIL:
        workspace = selected.workspace
        if workspace.exists:
            yield "disk", _attempt(_disk, workspace)
        # Without git every soul would fail for the same reason.
        with_souls = git.status != Health.FAIL
        names = [selected.soul_name] if selected.soul_name else workspace.soul_names()
        souls = {name: _attempt(_soul, workspace, name) for name in names if with_souls}
        yield from ((f"soul {name}", finding) for name, finding in souls.items())
        for name in (name for name, finding in souls.items() if finding.status != Health.FAIL):
            if routes(workspace, name):
                yield f"links {name}", _attempt(_links, Soul(workspace, name))
        chosen = selected.soul_name or workspace.default_soul()
        soul = Soul(workspace, chosen) if chosen in souls and souls[chosen].status != Health.FAIL else None
        settings = soul.settings if soul else partial(Settings, workspace)
        yield "settings", (configured := _attempt(lambda: _settings(settings())))
        if configured.status != Health.FAIL:
            yield "model", _attempt(_model, settings())
            yield "judge", _attempt(_judge, settings())
            sandbox = settings().text("sandbox")
            yield "permissions", _attempt(_permissions, settings())
            yield from _mcp_servers(settings(), selected)
            if soul:
                yield "project", _attempt(lambda: _project(soul, selected.project))
                yield "rules", _attempt(lambda: _rules(soul, selected.project))
        yield from _hosts(selected)
        if failure := recent_failure(workspace):
            hint = f"{log_path(workspace)} has them all. This is shown for three days, or until you delete that file."
            yield "hooks", Finding(Health.WARN, f"One failed: {failure}", hint)
    yield "sandbox", _sandbox(sandbox)
    yield "search", _attempt(_search)
    yield "vectors", _attempt(_vectors)


def _attempt(check: Callable[..., Finding], *arguments: object) -> Finding:
    try:
        return check(*arguments)
    except SoulError as error:
        return Finding(Health.FAIL, redact(error.message), error.hint)
    except OSError as error:
        return Finding(Health.FAIL, f"{error}.", "Check the path and its permissions.")


def _git() -> Finding:
    version = Git(Path("/")).text("--version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        return Finding(Health.FAIL, f"{version} is too old.", "Install git {}.{} or later.".format(*_OLDEST_GIT))
    if Git(Path("/")).text("config", "--type=bool", "commit.gpgSign", check=False) == "true":
        detail = f"{version}. It signs your commits, but those that `soul` makes are not signed."
        return Finding(Health.WARN, detail, "A branch that requires signatures refuses them: exempt the soul's.")
    return Finding(Health.OK, version)


def _workspace(selected: Selection) -> Finding:
    workspace = selected.workspace
    nearest = next(folder for folder in (workspace.root, *workspace.root.parents) if folder.exists())
    for folder in filter(Path.exists, (nearest, workspace.souls_dir, workspace.instances_dir)):
        if not folder.is_dir() or not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            hint = "Check its permissions, or name another workspace with --home."
            return Finding(Health.FAIL, f"{folder} is not a folder that you can write to.", hint)
    if workspace.soul_names():
        return Finding(Health.OK, str(workspace.root))
    state = "has no soul yet" if workspace.exists else "will be made on first use"
    return Finding(Health.OK, f"{workspace.root} {state}.", "Start with `soul new NAME` or `soul learn NOTES.md`.")


def _disk(workspace: Workspace) -> Finding:
    sizes = disk_use(workspace)
    parts = ", ".join(f"{part} {size_in_words(size)}" for part, size in sizes.items())
    steps = tuple(f"{part}: {_TO_SHRINK[part]}" for part, size in sizes.items() if size >= _LARGE)
    return Finding(Health.OK, f"{size_in_words(sum(sizes.values()))}: {parts}", items=steps)


def _soul(workspace: Workspace, name: str) -> Finding:
    soul = Soul(workspace, name)
    soul.head()
    entries = [path for path, _ in soul.entry_files()]
    readers: list[Callable[[], object]] = [
        lambda: parse_identity(soul.read("soul.yaml"), str(soul.path / "soul.yaml"), name),
        partial(soul.read, "SOUL.md"),
        *(partial(soul.entry, path) for path in entries),
    ]
    faults = []
    for read in readers:
        try:
            read()
        except (UnreadableError, NotFoundError) as error:
            faults.append(error.message)
    if faults:
        detail = f"{count(len(faults), 'file')} cannot be read: {' '.join(faults[:3])}"
        hint = f"Mend them, or restore them with git in {soul.path}. The rest still works."
        return Finding(Health.WARN, detail, hint)
    return Finding(Health.OK, f"{count(len(entries), 'entry', 'entries')}, all readable")


def _links(soul: Soul) -> Finding:
    found = links(soul)
    hints = " ".join(link.hint for link in found if link.hint)
    detail = "Not all can be read:" if hints else "It also reads:"
    return Finding(Health.WARN if hints else Health.OK, detail, hints, tuple(link.line for link in found))


def _settings(settings: Settings) -> Finding:
    changed = [name for name in SETTINGS if settings.lookup(name).source != "default"]
    if slips := tuple(f"{slip.source} {slip.message}." for slip in settings.slips()):
        return Finding(Health.WARN, "Not all are as they were meant:", items=slips)
    return Finding(Health.OK, f"set: {', '.join(changed)}" if changed else "all defaults")


def _model(settings: Settings) -> Finding:
    name = settings.text("model") or default_model()
    if not name:
        hint = "Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or name a local one: soul config model ollama/ID"
        return Finding(Health.WARN, "None, so `soul run` cannot work. Notes, harvests and search do.", hint)
    open_model(name)
    return Finding(Health.OK, f"{name} (not contacted)")


def _judge(settings: Settings) -> Finding:
    choice = choose_judge(settings)
    state = "not contacted" if choice.model else "not run" if choice.command else "local, needs no key"
    return Finding(Health.OK, f"{choice.name} ({state})")


def _permissions(settings: Settings) -> Finding:
    rules = Rules.of(settings)
    items = (*(f"allow {rule.text}" for rule in rules.allow), *(f"deny {rule.text}" for rule in rules.deny))
    return Finding(Health.OK, f"{settings.text('mode')} mode, with {count(len(items), 'rule')}", items=items)


def _mcp_servers(settings: Settings, selected: Selection) -> Iterator[tuple[str, Finding]]:
    """A run goes on without any of them, so none is a failure."""
    try:
        folder, own = Path(selected.project.path), own_entries(settings)
        yield from ((f"mcp {name}", _mcp_server(name, own[name], folder, user_config_path())) for name in own)
        project = ProjectServers(folder, own)
    except (SoulError, OSError) as error:
        yield "mcp", Finding(Health.WARN, redact(str(error)), "Until it is mended, a run leaves those servers out.")
        return
    if project.is_trusted:
        for name, entry in project.entries.items():
            yield f"mcp {name}", _mcp_server(name, entry, folder, project.path)
    elif project.entries:
        detail = f"{project.path} is not trusted as it stands, so these are left out: {', '.join(project.entries)}."
        status = Health.WARN if project.is_trusted is None else Health.OK
        yield "mcp", Finding(status, detail, "To see and trust it, run: soul trust")


def _mcp_server(name: str, entry: Any, folder: Path, source: Path) -> Finding:
    if is_disabled(entry):
        return Finding(Health.OK, f"disabled in {source}")
    try:
        server = read_server(name, entry, folder)
    except SoulError as error:
        return Finding(Health.WARN, error.message, f"Mend it in {source}. Until then, a run leaves it out.")
    what = f"{entry['url']} (not contacted)" if server.url else f"{entry['command']} (not started)"
    return Finding(Health.OK, f"{redact(what)}, from {source}")


def _project(soul: Soul, project: Project) -> Finding:
    """A renamed repository cannot be told from a template's product, so a person hears of the doubt."""
    owners = Counter(
        owner.remote or owner.path
        for entry in soul.entries()
        if entry.active and (owner := entry.project) and owner.root == project.root != "" and not owner.matches(project)
    )
    known_as = project.remote or project.path
    if not owners:
        return Finding(Health.OK, known_as)
    detail = f"{known_as}. These share its first commit, but count as other projects and are not served here:"
    hint = "If one is this project under another name, run: git remote add upstream ADDRESS"
    items = tuple(f"{name}: {count(number, 'entry', 'entries')}" for name, number in owners.items())
    return Finding(Health.OK, detail, hint, items)


def _rules(soul: Soul, project: Project) -> Finding:
    budget = soul.settings().number("recall_budget")
    pages = {"a prompt": recall_knowledge(soul, project, "", budget).standing}
    hint = f"A prompt has {budget:,} tokens for them. {BUDGET_REMEDY}"
    if is_connected(project):
        pages["a session's brief"] = standing = session_brief(soul, project).standing
        hint = session_remedy(soul) if standing.cuts else hint
    if cuts := tuple(f"{page}: {cut}" for page, standing in pages.items() for cut in standing.cuts):
        return Finding(Health.WARN, "Not all standing rules fit. Left out of, or shortened in:", hint, cuts)
    return Finding(Health.OK, f"memory.md, pinned entries and preferences all fit {' and '.join(pages)}")


def _hosts(selected: Selection) -> Iterator[tuple[str, Finding]]:
    try:
        project = selected.project
    except SoulError:
        return  # The project's own check says why.
    for host in HOSTS:
        try:
            if connection := connection_of(host, project):
                yield host, _attempt(_host, selected.workspace, project, connection)
        except (SoulError, OSError) as error:
            fault = error.message if isinstance(error, SoulError) else f"{error}."
            yield host, Finding(Health.WARN, redact(fault), "Mend it: no hook in that file can run.")


def _host(workspace: Workspace, project: Project, connection: Connection) -> Finding:
    caller, name, again = connection.caller, HOSTS[connection.host], f"Run: {connection.command}"
    where = "here" if connection.folder else "for all your projects"
    if folder := left_out_by(Path(project.path)):
        hint = f"To undo that, run there: soul connect {connection.host} --take-back"
        return Finding(Health.OK, f"Connected {where}, but {folder} is left out.", hint)
    if not shutil.which(caller.program[0]):
        return Finding(Health.FAIL, f"{name}'s hooks call {caller.program[0]}, which cannot be found.", again)
    if home := caller.option("--home"):
        workspace = Workspace(Path(home))
    if (soul := caller.option("-s")) and not workspace.has_soul(soul):
        detail = f"{name}'s hooks name the soul {soul}, which is not in {workspace.root}."
        return Finding(Health.FAIL, detail, f"Make it with `soul new {soul}`, or connect again with another.")
    if files := connection.outdated(workspace):
        return Finding(Health.WARN, f"The wiring in {' and '.join(map(str, files))} is outdated or incomplete.", again)
    fired = last_firings(workspace, project, connection.host)
    if not fired:
        hint = f"Start `{connection.host}` in {project.path}. {connection.asks}"
        return Finding(Health.WARN, f"Connected {where}, but no hook has fired in this project yet.", hint)
    times = (f"{word} {clock.stamp(fired[word]) if word in fired else 'never'}" for word in HOOK_WORDS)
    detail = f"Connected {where}. Last fired: {', '.join(times)}."
    # Any session that has come to an end had a start and a prompt.
    if "end" in fired and not {"start", "prompt"} <= fired.keys():
        return Finding(Health.WARN, detail, f"Give `{connection.host}` a prompt here. {connection.asks}")
    return Finding(Health.OK, detail)


def _sandbox(setting: str) -> Finding:
    if setting == "off":
        reason, hint = "the sandbox setting is off", "Run: soul config sandbox auto"
    elif not (reason := why_unavailable()):
        return Finding(Health.OK, "bubblewrap works")
    elif sys.platform == "linux":
        hint = how_to_get_one()
    else:
        hint = "bubblewrap needs Linux. Keep to `soul config sandbox auto` and the default --mode ask."
    if setting == "require":
        return Finding(Health.FAIL, f"A sandbox is required, but {reason}.", hint)
    detail = f"None, because {reason}. A run's commands could change a soul, which is reported."
    return Finding(Health.WARN, detail, hint)


def _search() -> Finding:
    with closing(sqlite3.connect(":memory:")) as database:
        try:
            database.execute("CREATE VIRTUAL TABLE probe USING fts5(text)")
        except sqlite3.OperationalError:
            hint = "Use a Python whose SQLite has it, such as your system's or python.org's."
            return Finding(Health.FAIL, f"SQLite {sqlite3.sqlite_version} was built without FTS5.", hint)
    return Finding(Health.OK, f"SQLite {sqlite3.sqlite_version} with FTS5")


def _vectors() -> Finding:
    if (choice := chosen()).is_custom:
        if not (model := model_for(choice)).check():
            hint = "Mend that, or go back to the built-in model: soul config embeddings on"
            return Finding(Health.WARN, f"Search uses words alone: {model.failure}.", hint)
        judge = embedding.MODEL if embedding.load_embedder(download=False) else "words alone"
        return Finding(Health.OK, f"{choice.name} for search; {judge} for harvests and tending")
    if embedding.load_embedder(download=False):
        return Finding(Health.OK, f"{embedding.MODEL}, from the `local` extra")
    reason = embedding.unavailable_reason()
    hints = {
        "SOUL_EMBEDDINGS": "Unset SOUL_EMBEDDINGS, or run `soul config embeddings on`, to use them.",
        "extra": "Run that command to add it.",
        "not been downloaded": "It is downloaded when there is first a note to judge or an entry to search.",
    }
    hint = next((hint for cue, hint in hints.items() if cue in reason), "Delete it from that cache to fetch it anew.")
    return Finding(Health.WARN, f"Search and the embedded judge use words alone: {reason}.", hint)
