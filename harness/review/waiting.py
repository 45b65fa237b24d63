"""How much waits for a person. Counting needs none of the inbox's heavy imports, and opens no note."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.base.project import Project
from harness.base.text import count
from harness.instance.instance import Instance
from harness.instance.notes import instances_of
from harness.instance.receipts import Held, held_files
from harness.search.index import doubtful
from harness.soul import history
from harness.soul.history import Commit, Timeline
from harness.soul.soul import Soul


@dataclass(frozen=True)
class Waiting:
    proposed: int
    unreviewed: int
    held: int
    doubtful: int = 0
    # Of the unreviewed, the entries that have no commit of their own.
    strays: int = 0
    # Held notes that have left the inbox. They do not wait.
    lapsed: int = 0

    @property
    def total(self) -> int:
        return self.proposed + self.unreviewed + self.held + self.doubtful

    def __str__(self) -> str:
        """Empty where nothing waits."""
        counts = (
            (self.proposed, "proposal", "proposals"),
            (self.unreviewed - self.strays, "new commit", "new commits"),
            (self.strays, "unreviewed entry", "unreviewed entries"),
            (self.doubtful, "doubtful entry", "doubtful entries"),
            (self.held, "held note", "held notes"),
        )
        parts = ", ".join(count(*each) for each in counts if each[0])
        return parts and f"Waiting for `soul review`: {parts}."


def waiting(soul: Soul, project: Project | None = None, own: Sequence[Instance] | None = None) -> Waiting:
    """What `inbox` would list. `own` is the soul's instances, from a caller that has them at hand."""
    timeline = Timeline(soul)
    strays = stray_entries(soul, timeline)
    doubted = sum(each.path not in strays for each in doubtful(soul, project))
    proposed = len(history.ref_commits(soul, history.PROPOSALS))
    notes = held_for_a_person(soul, own)
    held = sum(not each.has_lapsed for each in notes)
    return Waiting(proposed, len(timeline.unseen()) + len(strays), held, doubted, len(strays), len(notes) - held)


def count_lapsed(soul: Soul) -> int:
    return sum(each.has_lapsed for each in held_for_a_person(soul))


def stray_entries(soul: Soul, timeline: Timeline) -> dict[str, Commit]:
    return {path: commit for path, commit in timeline.strays.items() if (soul.path / path).is_file()}


def held_for_a_person(soul: Soul, own: Sequence[Instance] | None = None) -> list[Held]:
    instances = list(instances_of(soul.workspace, soul.name)) if own is None else own
    return [each for each in held_files(instances) if not each.is_sighting]
