"""What an instance can ask of its soul. Each answer is text for a model, and what it serves is recorded."""

import posixpath
from collections.abc import Iterable
from functools import cached_property, partial

from harness.agent.page import standing_text
from harness.agent.skill_names import find_skill, skill_name
from harness.agent.system_prompt import Prompt, build_prompt
from harness.base import notices
from harness.base.config import Settings
from harness.base.errors import NotFoundError, UsageError
from harness.base.project import Project
from harness.base.text import count, estimate_tokens, one_line, printable
from harness.formats import skill_keys
from harness.formats.entry import Entry, EntryKind
from harness.formats.memory_lines import PATH
from harness.instance.capture import Origin, capture
from harness.instance.hints import hints_for
from harness.instance.instance import Instance, Use, record_served, recorded
from harness.instance.remedies import unconfirmed_for
from harness.instance.usage import record_shown
from harness.search import excerpts, with_memory
from harness.search.coverage import Coverage
from harness.search.database import MEANWHILE, Progress
from harness.search.index import Hit, Index, embed_in_background
from harness.search.memory_cache import KIND
from harness.search.outcomes import Outcome
from harness.soul.links import linked_name, split_name
from harness.soul.soul import Soul

_RESULTS = 5
_MOST_LISTED = 50


class Memory:
    """`project` defaults to the instance's own. `progress` hears of a large first indexing."""

    def __init__(
        self,
        soul: Soul,
        instance: Instance,
        settings: Settings,
        *,
        project: Project | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.soul = soul
        self.instance = instance
        self.settings = settings
        self._project = project or instance.project
        self._progress = progress or _announce

    @cached_property
    def project(self) -> Project | None:
        return self._project.with_root() if self._project else None

    def prompt(self, task: str, *, with_surroundings: bool = True) -> Prompt:
        prompt = build_prompt(
            self.soul, self.project, task, self.settings, progress=self._progress, with_surroundings=with_surroundings
        )
        record_shown(self.instance, prompt.recalled, prompt.whole)
        embed_in_background(self.soul)
        return prompt

    def recall(self, query: str, k: int = _RESULTS) -> str:
        coverage = Coverage(self._progress)
        found = self._found(with_memory.recall(self.soul, query, self.project, k, progress=coverage))
        return "\n\n".join(filter(None, (found, coverage.caveat(self.soul.workspace))))

    def _found(self, hits: list[Hit]) -> str:
        entries = self._read(hit.path for hit in hits if hit.kind != KIND)
        # A model that asked can judge for itself, so weak matches are shown too, but in short.
        strong = {hit.path for hit in hits if hit.relevant}
        forms = {entry.path: self._spell(entry, in_short=entry.path not in strong) for entry in entries}
        record_shown(self.instance, list(forms), {path for path in strong & forms.keys() if forms[path][1]})
        blocks = {path: text for path, (text, _) in forms.items()}
        for line in (hit for hit in hits if hit.kind == KIND):
            blocks[line.path] = f"{blocks.get(line.path, f'### {line.path}')}\n- {line.description}"
        if not (texts := [blocks.pop(hit.path) for hit in hits if hit.path in blocks]):
            return "No entry matches."
        return "\n\n".join(texts if strong else ["No entry matches well. The closest:", *texts])

    def read_knowledge(self, path: str) -> str:
        """An entry, a file that belongs to a skill, the list of a section, or memory.md."""
        if _is_memory(path):
            return printable(standing_text(*self.soul.holder(path.strip()))) or f"{path.strip()} is empty."
        holder, own = split_name(path := excerpts.locate(self.soul, path))
        if own.startswith("knowledge/") and posixpath.basename(own) == "index.md":
            path = posixpath.dirname(path)  # The stored index lists every project's entries.
        if self.soul.place(path).is_dir():
            return self._listing(path)
        owner = linked_name(holder, "/".join([*own.split("/")[:2], "SKILL.md"])) if own.startswith("skills/") else path
        # A skill that only a person may invoke needs its files once they have.
        was_invoked = path != owner and owner in recorded(self.instance, Use.OPENED)
        entry = excerpts.servable(self.soul, owner, self.project, with_manual=was_invoked)
        record_served(self.instance, [owner], Use.OPENED)
        if path != owner:
            return printable(self.soul.read(path))
        if not entry.is_skill:
            return excerpts.whole(self.soul, entry, self.project)
        body = skill_keys.filled(entry, self.soul.place(owner).parent)
        commands = excerpts.wording(self.soul, "skill-commands") if skill_keys.has_inline_commands(entry) else ""
        text = excerpts.whole(self.soul, entry.changed(body), self.project)
        return "\n\n".join(filter(None, (commands, text, self._resources(entry))))

    def load_skill(self, name: str) -> str:
        with Index(self.soul, linked=True) as index:
            hits = index.of_kind(EntryKind.SKILL, self.project, with_manual=True)
            known = [skill_name(hit.path) for hit in index.of_kind(EntryKind.SKILL, self.project)]
        if not (path := find_skill(name, (hit.path for hit in hits))):
            names = ", ".join(sorted(known[:_MOST_LISTED]))
            hint = f"The skills are: {names}." if names else "This soul has no skills for this project."
            raise NotFoundError(f"There is no skill named {one_line(name, 80)!r}.", hint)
        return self.read_knowledge(path)

    def feedback(self, path: str, helped: bool, why: str = "") -> str:
        entry, note = give_feedback(self.soul, self.instance, self.project, path, helped, why)
        if note:
            holder = split_name(entry.path)[0]
            fate = f"passes to the soul {holder} the" if holder else "judges"
            return f"Recorded that {entry.path} was wrong. The next harvest {fate} note {note}."
        return f"Recorded that {entry.path} helped."

    def hint_for_failure(self, output: str, command: str = "", *, flagged: bool = True) -> str:
        """What is known of a failure and has not been shown beside one yet; else empty.

        A call that is not `flagged` as failed may have failed all the same, behind a pipe.
        """
        outcome = Outcome(command, output, flagged)
        if not outcome.failed:
            return ""
        shown = recorded(self.instance, Use.HINTED)
        unconfirmed = partial(unconfirmed_for, self.soul, self.settings, outcome, self.project)
        with Index(self.soul, linked=True) as index:
            text, uses = index.on_shelf(lambda shelf: hints_for(shelf, outcome, self.project, shown, unconfirmed))
        record_served(self.instance, uses, Use.HINTED)
        return text

    def _read(self, paths: Iterable[str]) -> list[Entry]:
        return [entry for path in paths if (entry := excerpts.still_servable(self.soul, path, self.project))]

    def _spell(self, entry: Entry, in_short: bool = False) -> tuple[str, bool]:
        """Also whether that is all of it."""
        whole, brief = (form(self.soul, entry, self.project) for form in (excerpts.whole, excerpts.brief))
        too_long = in_short or estimate_tokens(whole) > excerpts.SHORT_ENTRY
        return (brief, False) if too_long and len(brief) < len(whole) else (whole, True)

    def _listing(self, folder: str) -> str:
        with Index(self.soul, linked=True) as index:
            hits = index.everything(self.project)
        hits = [
            hit for hit in hits if any(each.startswith(f"{folder}/") for each in (hit.path, split_name(hit.path)[1]))
        ]
        lines = [f"- {hit.path}: {hit.title}" for hit in hits[:_MOST_LISTED]]
        if len(hits) > _MOST_LISTED:
            sections = ", ".join(sorted({hit.section for hit in hits}))
            lines.append(f"These are the newest of {count(len(hits), 'entry', 'entries')} in {sections}.")
        return printable("\n".join(lines)) or f"{folder} has no entries."

    def _resources(self, skill: Entry) -> str:
        holder, path = self.soul.holder(skill.path)
        folder, mark = (holder.path / path).parent, split_name(skill.path)[0]
        files = sorted(file for file in folder.rglob("*") if file.is_file() and file != folder / "SKILL.md")
        names = [linked_name(mark, file.relative_to(holder.path).as_posix()) for file in files[:_MOST_LISTED]]
        return printable(f"Its other files, in {holder.path}: {', '.join(names)}") if names else ""


def _is_memory(path: str) -> bool:
    return split_name(path.strip())[1] == PATH


def _announce(doing: str, done: int, total: int) -> None:
    if doing != MEANWHILE:  # Of that the index itself warns.
        notices.warn(f"Indexing {total:,} entries for search. Later runs read only what has changed.")


def give_feedback(
    soul: Soul, instance: Instance, project: Project | None, path: str, helped: bool, why: str
) -> tuple[Entry, str]:
    """Returns the entry, and where it was wrong the id of the note that says so."""
    if _is_memory(path):
        if helped:
            return Entry(path.strip(), body=soul.read(path.strip())), ""
        raise UsageError("No harvest changes memory.md.", "A person corrects it by hand, or with `soul forget`.")
    entry = excerpts.servable(soul, excerpts.locate(soul, path), project, with_manual=True)
    if not helped and not why.strip():
        raise UsageError("Feedback that an entry was wrong needs a reason.", "Say what is true instead.")
    note = "" if helped else capture(instance, why, origin=Origin.FEEDBACK, project=project, about=entry.path)
    details = {"why": one_line(why, 500), "note": note, "digest": entry.digest}
    instance.record_use(entry.path, Use.HELPED if helped else Use.WRONG, **{k: v for k, v in details.items() if v})
    return entry, note
