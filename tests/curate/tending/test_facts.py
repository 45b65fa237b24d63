import pytest

from harness.curate.tending.facts import invented, lost

OLD = """# Lesson

Run `make seed` before the browser tests, because the login page needs a user. The seed takes about 40 seconds
on the Falkner runners. Never seed the production database.

- If the seed fails, delete the volume and start again.
- Only the nightly job keeps its screenshots.

```sh
docker volume rm shop_data
console.log(`${count} rows`);
```
"""
FAITHFUL = [
    ("Run `make seed` before the browser tests, because the login page needs a user.",
     "The login page needs a user, so run `make seed` before the browser tests."),
    ("The seed takes about 40 seconds\non the Falkner runners.",
     "On the Falkner runners, seeding takes about 40 seconds."),
    ("Never seed the production database.", "Do not seed the production database."),
    ("If the seed fails, delete the volume and start again.",
     "When the seed fails, remove the volume, then start again."),
    ("tests, because the login page needs a user.", "tests. The login page needs a user."),
    ("runners. Never seed", "runners; never seed"),
    ("# Lesson", "# Seeding"),
]  # fmt: skip
LOSSY = [
    ("Never seed the production database.", ""),
    ("Never seed", "Seed"),
    ("production database", "staging database"),
    (", because the login page needs a user", ""),
    ("`make seed`", "`make seed-all`"),
    ("`make seed` before", "`make seed` after"),
    ("40 seconds", "a while"),
    ("40 seconds", "40 minutes"),
    ("Falkner runners", "runners"),
    ("If the seed fails, delete", "Delete"),
    ("Only the nightly", "The nightly"),
    ("docker volume rm shop_data", "docker rm volume shop_data"),
]


@pytest.mark.parametrize(("old", "new"), FAITHFUL)
def test_a_faithful_rewording_passes(old, new):
    assert old in OLD
    assert lost(OLD, OLD.replace(old, new)) == []
    assert invented(OLD.replace(old, new), [OLD]) == []


@pytest.mark.parametrize(("old", "new"), LOSSY)
def test_a_fact_that_is_dropped_or_changed_is_lost(old, new):
    assert old in OLD
    assert lost(OLD, OLD.replace(old, new))


@pytest.mark.parametrize(
    "added",
    [
        "Pass `--force` to it.",
        "The seed takes 90 seconds.",
        "Ask the release manager for approval.",
        "The login page does not need a user.",
        "Delete the volume, since stale caches corrupt fixtures.",
    ],
)
def test_what_no_entry_says_is_invented(added):
    assert invented(f"{OLD}\n{added}", [OLD])


def test_a_sentence_is_not_kept_by_a_neighbour_in_the_same_words():
    old = "The worker retries a failed upload. The worker retries a failed upload of a large archive slowly."
    assert lost(old, old.partition(". ")[2])


def test_another_entrys_sentence_counts_only_where_it_restates_or_is_vouched_for():
    kept, other = "Store money as integer minor units.", "Prices go in the database as whole cents."
    assert lost(other, kept, [kept])
    assert lost(other, kept, [kept], [(other, kept)]) == []
    assert lost(other, kept, [kept], [(other, "A sentence that is not there.")])
    assert lost(
        "The importer accepts XLSX.",
        "The importer accepts CSV but rejects XLSX.",
        ["The importer accepts CSV but rejects XLSX."],
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Rollouts begin at 5% of users.", "Rollouts begin at 1% of users."),
        ("Update DNS before promoting the standby.", "Promote the standby before updating DNS."),
        ("Do not cache the manifest.", "Cache the manifest."),
    ],
)
def test_a_judges_word_does_not_cover_another_number_order_or_negation(old, new):
    assert lost(old, new, [new], [(old, new)])


def test_one_sentence_cannot_be_vouched_for_a_whole_entry():
    old = ["Apples rot quickly.", "Ladders need feet.", "Ink stains cuffs.", "Rivers flood towns."]
    assert len(lost(" ".join(old), "Take care.", [], [(each, "Take care.") for each in old])) == 4


def test_an_item_that_was_only_reflowed_loses_nothing():
    wrapped = "- The packer never follows\n  a link that leaves the tree, and it\n"
    wrapped += "  does not fail unless\n  `--strict` is given."
    assert lost(wrapped, " ".join(wrapped.split())) == lost(" ".join(wrapped.split()), wrapped) == []
