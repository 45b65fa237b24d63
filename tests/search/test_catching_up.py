"""An index that follows a few changes from its last survey holds what a new one would."""

import time

from harness.search import indexing as module
from harness.search.index import Index
from tests.support.entries import write_lesson


def test_new_changed_gone_and_symlinked_files_are_all_seen(the_soul, monkeypatch):
    def titles():
        time.sleep(0.03)  # A file is unsettled for one tick of the clock.
        with Index(the_soul) as index:
            return sorted(index.titles().values())

    _, gone, linked = (write_lesson(the_soul, name, f"The {name} one.") for name in ("changed", "gone", "linked"))
    titles()
    monkeypatch.delattr(module, "_compare_all")
    write_lesson(the_soul, "changed", "It is reworded.")
    new = write_lesson(the_soul, "new", "A new one.")
    (the_soul.path / gone).unlink()
    (the_soul.path / linked).unlink()
    (the_soul.path / linked).symlink_to(the_soul.path / new)
    assert titles() == ["A new one", "It is reworded"]
