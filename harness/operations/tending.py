"""Looking at a whole soul, and proposing what would keep it short and true."""

from collections.abc import Iterable, Iterator
from typing import Any

from harness.base.workspace import Workspace
from harness.curate.tending import run
from harness.curate.tending.change import TendAction
from harness.curate.tending.report import Tending
from harness.curate.tending.run import LIMIT
from harness.operations.workspace import Flags, writer
from harness.soul.soul import Soul

__all__ = ["LIMIT", "TendAction", "Tending", "tend", "tend_each"]


@writer
def tend(soul: Soul, /, flags: Flags | None = None, **options: Any) -> Tending:
    """`options` are `project`, `dry_run`, `limit` and `progress`. With the judge `embedded`, no model is asked."""
    return run.tend(soul, soul.settings(flags), **options)


def tend_each(
    workspace: Workspace, names: Iterable[str], flags: Flags, spent: int, **options: Any
) -> Iterator[Tending]:
    """Under one token cap, of which a harvest has `spent` some."""
    for name in names:
        report = tend(Soul(workspace, name), flags, tokens_spent=spent, **options)
        spent += report.tokens
        yield report
