import pytest

from harness.base.text import fold
from harness.language.sameness import restates
from training.corpus import read_pairs


def test_no_labelled_contradiction_refinement_or_stranger_is_a_repeat():
    others = [pair for pair in read_pairs() if pair["relation"] != "duplicate"]
    assert len(others) > 600
    assert [pair for pair in others if restates(pair["existing"], pair["note"])] == []


@pytest.mark.parametrize(
    ("existing", "note"),
    [
        ("Environment variables override the config file.", "The config file is overridden by env vars."),
        ("Run the seeder before the indexer.", "Run the indexer after the seeder."),
        ("Use pnpm, not npm.", "Don't use npm, use pnpm."),
        ("The user prefers small pull requests.", "The user wants PRs kept small."),
        ("The integration tests hang when `PROXY` is set; unset it.", "The tests freeze if PROXY is set."),
    ],
)
def test_other_words_for_the_same_claim(existing, note):
    assert restates(existing, note)


@pytest.mark.parametrize(
    ("existing", "note"),
    [
        ("Restart the node, do not reboot the node.", "Reboot the node, do not restart the node."),
        ("Run the seeder. Then run the search indexer.", "Run the search indexer first."),
        ("Never do this: restart the broker.", "Restart the broker."),
        ("The quota is counted per team.", "The quota is counted per project."),
        ("Reports are due by Friday noon.", "Reports are due after Friday noon."),
        ("Call `client.remove()` on stale keys.", "Call `client.delete()` on stale keys."),
        ("The portal needs a password login.", "The portal needs a passwordless login."),
        ("Anything at all.", ""),
    ],
)
def test_nearly_the_same_words_for_another_claim(existing, note):
    assert not restates(existing, note)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("rm *.log", "rm .log"),
        ("rm -rf build/*", "rm -rf build/"),
        ("rm test*", "rm test"),
        ("rm src/**/old", "rm src//old"),
        ("git add .", "git add"),
        ("cd ..", "cd ."),
        ('rm "$cache"', "rm $cache"),
    ],
)
@pytest.mark.parametrize("tick", ["`", ""])
def test_a_command_with_other_signs_is_no_repeat(one, other, tick):
    one, other = (f"Run {tick}{command}{tick} before packing the release." for command in (one, other))
    assert fold(one) != fold(other)
    assert not restates(one, other) and not restates(other, one)


def test_emphasis_and_closing_stops_still_make_no_other_wording():
    assert fold("* **Never** run `rm *.log` in *the shared* “tree”!") == fold("never run rm *.log in the shared tree")
    assert fold("**Note:** run `git add .`.") == fold("Note: run `git add .`")
    assert fold("Clear `Docs/` first.") != fold("Clear `docs/` first.")
