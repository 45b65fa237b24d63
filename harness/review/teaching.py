"""A person's own lesson, committed with no judge, and the entries that it contradicts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from harness.base import clock
from harness.base.errors import ConflictError, NotFoundError, UnreadableError, UsageError
from harness.base.project import Project
from harness.base.secrets import find_secrets, redact
from harness.base.text import fold
from harness.formats.entry import SECTION_FOR_KIND, Entry, EntryKind, Scope, Withdrawal
from harness.formats.interface import parse_entry
from harness.harvester.authorship import Author, new_entry, title_of
from harness.harvester.reshaping import as_seen, reshaped, with_pin
from harness.instance.capture import check_text
from harness.judges.actions import Action
from harness.judges.protocol import Case
from harness.judges.verdicts import Verdict
from harness.review.decision import accept, verified
from harness.review.inbox import find_item
from harness.search.index import Index
from harness.search.shelf import text_hash
from harness.soul import history
from harness.soul.links import linked_name, split_name
from harness.soul.message import CommitOutcome, Message
from harness.soul.soul import Soul
from harness.store.ledger import Contents, Ledger, open_ledger

_COMPARED = 8


class Rival(NamedTuple):
    """An entry that a lesson seems to contradict."""

    path: str
    title: str
    # What it says to the contrary.
    claim: str
    scope: Scope
    version: str
    # False where that is one part of a skill or a long entry, whose rest would be lost; or a linked soul's.
    is_whole: bool
    # False where it is only about the same matter.
    is_likely: bool = True


class Taught(NamedTuple):
    path: str
    commit: str
    is_new: bool
    # Whose it is: a project's or a machine's, or with None everyone's.
    owner: Project | None = None
    replaced: Sequence[str] = ()
    # The entries of linked souls that say the same, as `dev:PATH`.
    linked: Sequence[str] = ()

    @property
    def copy_notices(self) -> list[str]:
        return [
            f"The linked soul {holder} holds it already, so this is a copy, which an edit there will not reach. "
            f"See `soul show {path} -s {holder}`."
            for holder, path in map(split_name, self.linked)
        ]


def contradicted(soul: Soul, lesson: str, project: Project | None, *, related: bool = False) -> list[Rival]:
    """Among the entries that apply to the project, closest first. With `related`, also the closest that may be one."""
    from harness.judges.embedded.contradiction import disputed_statement, may_bear_on
    from harness.judges.embedded.features import load_models
    from harness.judges.embedded.judge import without_footer
    from harness.search.embedding import load_embedder

    lesson, rivals = screened("", lesson)[1], []
    with Index(soul, linked=True, whole=True) as index:
        hits = index.neighbours(lesson, project, _COMPARED)
    for hit in hits:
        models = load_models(load_embedder())  # Only now, so that a first lesson loads none.
        try:
            text = soul.read(hit.path)
        except (NotFoundError, UnreadableError):
            continue  # It changed after the search.
        entry = parse_entry(split_name(hit.path)[1], text)
        claim = without_footer(entry.claim)
        said = disputed_statement(claim, lesson, models, entry.title)
        if said or (related and may_bear_on(claim, lesson, models)):
            related = related and bool(said)
            is_all = said in ("", claim) or len(claim) <= 2 * len(lesson)
            is_whole = is_all and not (entry.is_skill or hit.soul)
            title, shown = redact(entry.title), redact(said or claim)
            rivals.append(Rival(hit.path, title, shown, entry.scope, text_hash(text), is_whole, bool(said)))
    return rivals


def screened(observation: str, lesson: str) -> tuple[str, str]:
    if not lesson.strip():
        raise UsageError("The lesson is empty.", 'Say what should be learned: soul teach "OBSERVATION" "LESSON"')
    secrets = find_secrets(f"{observation}\n{lesson}")
    observation = redact(check_text(observation), secrets) if observation.strip() else ""
    return observation, redact(check_text(lesson), secrets).strip()


def teach(
    soul: Soul, observation: str, lesson: str, project: Project | None, replaces: Mapping[str, str | None] | None = None
) -> Taught:
    """With no project the lesson is global. `replaces` has, by path, the version that the person saw, or None."""
    observation, lesson = screened(observation, lesson)
    with Index(soul) as index:
        known = index.same_wording(lesson, project)
    for path in () if replaces else known:
        if not (entry := soul.entry(path)).protected:
            # A harvest learned it first. Now a person vouches for it.
            accept(soul, [find_item(soul, path)], project)
        if taught := next(history.commits(soul, "-1", paths=(path,)), None):
            return Taught(path, taught.sha, False, entry.project)
    linked = []
    for other in soul.linked():
        with Index(other) as index:
            linked += [linked_name(other.name, path) for path in index.same_wording(lesson, project)]
    with open_ledger(soul) as ledger:
        old = [_replaceable(ledger, path, version, lesson) for path, version in (replaces or {}).items()]
        twin = next((as_seen(ledger, path, None) for path in known if ledger.entry(path)), None) if old else None
        kind = old[0].kind if old else EntryKind.LESSON
        entry = _in_place_of(twin or _new(ledger, lesson, kind, project), old, project)
        entry = verified(entry, ledger.tx.person.actor)
        files: Contents = {each.path: ledger.render(each.changed(status=Withdrawal.DEPRECATED)) for each in old}
        files[entry.path] = ledger.render(entry)
        paths = [each.path for each in old]
        # Reverting a teaching rejects its lesson, and this commit did not bring a twin's.
        label, outcome = ("Replace", CommitOutcome.EDIT) if twin else ("Teach", CommitOutcome.TEACH)
        reason = f"A person taught it{', in place of ' + ', '.join(paths) if old else ''}."
        notes, replaced = (observation,) if observation else (), "\n\n".join(each.claim for each in old)
        message = Message(f"{label}: {entry.title}", reason, notes, replaced=replaced)
        sha = ledger.commit_as_person(files, message, outcome, Kind=entry.kind, Entry=entry.path, Replaces=paths)
        return Taught(entry.path, sha, twin is None, entry.project, paths, linked)


def _new(ledger: Ledger, lesson: str, kind: EntryKind, project: Project | None) -> Entry:
    verdict = Verdict(note="", outcome=Action.PROMOTE, kind=kind, reason="", body=lesson, category="feedback")
    author = Author(ledger.tx.person.actor, Case("", "", lesson, clock.now(), project=project), ())
    return new_entry(ledger.free_path(SECTION_FOR_KIND[kind], title_of(verdict)), verdict, author)


def _replaceable(ledger: Ledger, path: str, version: str | None, lesson: str) -> Entry:
    entry = as_seen(ledger, path, version)
    if entry.is_skill:
        raise ConflictError(f"A lesson cannot replace the skill {entry.name}.", f"Correct it: `soul edit {path}`.")
    if fold(entry.claim) == fold(lesson):
        raise ConflictError(f"{path} says just that already.", "Name the entry that is wrong.")
    return entry


def _in_place_of(entry: Entry, old: Sequence[Entry], project: Project | None) -> Entry:
    """It takes over their kind and pin, and holds wherever they did: no project is left with neither claim."""
    if not old:
        return entry
    for each in old:
        if project and not each.applies_to(project):
            raise ConflictError(
                f"{each.path} belongs to another project or machine.", "Teach it there, or for all with --global."
            )
    scopes = {each.scope for each in old} | ({entry.scope} if project else {Scope.GLOBAL})
    widest = next(scope for scope in (Scope.GLOBAL, Scope.MACHINE, Scope.PROJECT) if scope in scopes)
    entry = reshaped(entry, kind=None if entry.is_skill else old[0].kind, scope=widest, project=project)
    entry = with_pin(entry, any(each.pinned for each in (entry, *old)))
    return entry.changed(supersedes=[*entry.items("supersedes"), *(each.path for each in old)])
