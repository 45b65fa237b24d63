"""History that is kept from one reading to the next is always what git would give."""

import pytest

from harness.soul import history, kept_history
from harness.soul.history import Filter, Timeline, read_log
from tests.support.cli import git


@pytest.fixture
def commit(the_soul, monkeypatch):
    monkeypatch.setattr(kept_history, "WORTH_KEEPING", 1)
    return lambda text, *options: git(the_soul.path, "commit", "-q", "--allow-empty", "-m", text, *options)


@pytest.mark.parametrize("is_new_process", [pytest.param(False, marks=pytest.mark.slow), True])
def test_it_follows_whatever_is_done_to_main(the_soul, commit, is_new_process):
    def check():
        if is_new_process:
            kept_history._in_memory.clear()
        assert Timeline(the_soul).commits == list(history.brief_commits(the_soul))

    commit("One\n\nOutcome: fix\nNote: a\nNote: b")
    check()
    commit("Two")
    check()
    check()
    commit("Two, reworded", "--amend")
    check()
    left = the_soul.head()
    git(the_soul.path, "reset", "-q", "--hard", "HEAD^")
    check()
    commit("Three")
    check()
    git(the_soul.path, "merge", "-q", "--no-edit", left)
    check()
    # As after a purge, git no longer has the commit that was kept.
    git(the_soul.path, "reset", "-q", "--hard", "HEAD^")
    git(the_soul.path, "update-ref", "-d", "ORIG_HEAD")
    git(the_soul.path, "reflog", "expire", "--expire=now", "--all")
    git(the_soul.path, "prune")
    check()


def test_only_new_commits_are_read_and_a_damaged_cache_counts_as_none(the_soul, commit):
    asked = []

    def read():
        kept_history._in_memory.clear()
        return kept_history.whole_history(
            the_soul, lambda span: asked.append(span) or history.brief_commits(the_soul, span)
        )

    first = read()[0].sha
    commit("One")
    commits = read()
    assert asked == [first, f"{first}..{the_soul.head()}"]
    (file,) = the_soul.workspace.cache_dir.glob("history/*.commits-*")
    file.write_text('{"commits": [[1]]}')
    assert read() == commits


def test_the_log_is_searched_by_words_and_outcome(the_soul, commit):
    commit("One\n\nWhy: The Über proxy [hangs].\n\nOutcome: fix")
    commit("Two, on the proxy")

    def found(**wanted):
        return [each.commit.subject for each in read_log(the_soul, Filter(**wanted)).commits]

    assert found(words="PROXY über [hangs]") == found(outcome="fix") == ["One"]
    assert found(words="proxy") == ["Two, on the proxy", "One"]
