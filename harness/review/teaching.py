"""A person's own lesson, committed with no judge."""

from typing import NamedTuple

from harness.base import clock
from harness.base.errors import UsageError
from harness.base.project import Project
from harness.base.secrets import find_secrets, redact
from harness.formats.entry import SECTION_FOR_KIND, EntryKind
from harness.harvester.authorship import Author, new_entry, title_of
from harness.instance.capture import check_text
from harness.judges.actions import Action
from harness.judges.protocol import Case
from harness.judges.verdicts import Verdict
from harness.review.decision import accept, verified
from harness.review.inbox import find_item
from harness.search.index import Index
from harness.soul import history
from harness.soul.message import CommitOutcome, Message
from harness.soul.soul import Soul
from harness.store.ledger import open_ledger


class Taught(NamedTuple):
    path: str
    commit: str
    is_new: bool


def teach(soul: Soul, observation: str, lesson: str, project: Project | None) -> Taught:
    """With no project the lesson is global."""
    if not lesson.strip():
        raise UsageError("The lesson is empty.", 'Say what should be learned: soul teach "OBSERVATION" "LESSON"')
    secrets = find_secrets(f"{observation}\n{lesson}")
    lesson = redact(check_text(lesson), secrets).strip()
    observation = redact(check_text(observation), secrets) if observation.strip() else ""
    with Index(soul) as index:
        for path in index.same_wording(lesson, project):
            if not soul.entry(path).protected:
                # A harvest learned it first. Now a person vouches for it.
                accept(soul, [find_item(soul, path)], project)
            if taught := next(history.commits(soul, "-1", paths=(path,)), None):
                return Taught(path, taught.sha, is_new=False)
    kind = EntryKind.LESSON
    verdict = Verdict(note="", outcome=Action.PROMOTE, kind=kind, reason="", body=lesson, category="feedback")
    with open_ledger(soul) as ledger:
        path = ledger.free_path(SECTION_FOR_KIND[kind], title_of(verdict))
        author = Author(ledger.tx.person.actor, Case("", "", lesson, clock.now(), project=project), ())
        entry = verified(new_entry(path, verdict, author), author.actor)
        message = Message(f"Teach: {entry.title}", "A person taught it.", (observation,) if observation else ())
        sha = ledger.commit_as_person({path: ledger.render(entry)}, message, CommitOutcome.TEACH, Kind=kind, Entry=path)
        return Taught(path, sha, is_new=True)
