"""What every format must do."""

import os
import tarfile
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from harness.base import yaml_text
from harness.base.errors import ConflictError, LimitError, UnreadableError
from harness.formats import frontmatter, listings, okf, plain, skill
from harness.formats.entry import Entry, is_entry_path
from harness.formats.interface import parse_entry
from harness.formats.three_way import merge_entries, merge_lines

CONCEPT, SKILL = "knowledge/lessons/a.md", "skills/a/SKILL.md"
FORMATS = pytest.mark.parametrize(("form", "path"), [(okf, CONCEPT), (plain, CONCEPT), (skill, SKILL)])
AWKWARD = [
    "Deploy: step 2",
    "fix issue #12 now",
    r"C:\new\table.txt",
    "`make` first",
    "no",
    "1.10",
    "0123456",
    "12:30",
    "[[x]]",
    "a --- b",
    'it\'s "quoted"',
    "2026-13-45",
    "*star",
    "日本語: テスト",
]
texts = st.text(st.characters(exclude_categories=["Cs"]), min_size=1)


def entry_with(path, text, body="The claim.\n\n---\n\n    indented\n\n- a: list"):
    fields = {"name": "a"} if path == SKILL else {"type": "Lesson"}
    fields |= {"title": text, "description": text, "tags": [text, "b, c"], "sources": [{"resource": text}]}
    return Entry(path, fields, body)


@FORMATS
@pytest.mark.parametrize("text", AWKWARD)
def test_our_own_writes_round_trip(form, path, text):
    entry = entry_with(path, text)
    assert parse_entry(path, form.write(entry)) == entry


@given(
    st.recursive(
        texts, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3), max_leaves=8
    )
)
def test_any_value_reads_back_the_same_here_and_in_pyyaml(value):
    text = yaml_text.dump({"key": value})
    assert yaml_text.load(text, "test") == {"key": value} == yaml.safe_load(text)


@FORMATS
def test_an_edit_keeps_unknown_keys_comments_and_order(form, path):
    written = form.write(entry_with(path, "Title").changed(owner="platform"))
    comment = "<!-- why -->\n" if form is plain else "# why\n"
    styled = (
        written.replace("- owner", comment + "- owner")
        if form is plain
        else written.replace("owner", comment + "owner")
    )

    edited = form.write(parse_entry(path, styled).changed(tags=["new"]), styled)

    differing = set(edited.split("\n")) ^ set(styled.split("\n"))
    assert all("tags" in line for line in differing) and len(differing) == 2
    assert parse_entry(path, edited).tags == ["new"]


def test_a_hand_styled_list_keeps_its_comments_and_types_when_it_grows():
    text = "---\ntype: Lesson\nsources:\n  # the wiki\n  - {resource: wiki, usage_count: 50}  # often\n---\nBody\n"
    entry = okf.parse(CONCEPT, text)
    edited = okf.write(entry.changed(sources=[*entry.items("sources"), {"resource": "b"}]), text)
    assert "# the wiki" in edited and "# often" in edited
    assert yaml.safe_load(frontmatter.split(edited)[0])["sources"] == [
        {"resource": "wiki", "usage_count": 50},
        {"resource": "b"},
    ]


@pytest.mark.parametrize(
    ("header", "title", "malformed"),
    [
        ("title: Deploy: step 2", "Deploy: step 2", True),
        ("title: fix issue #12 now", "fix issue #12 now", False),
        ("title: chosen by a #<path> fragment", "chosen by a #<path> fragment", False),
        ("title: plain # a comment", "plain", False),
        ("title: `make` first", "`make` first", True),
        ('title: "C:\\users\\x"', "C:\\users\\x", True),
        ("title: 1.10", "1.10", False),
        ("title: a\ntitle: b", "b", True),
        ("title: !!python/object/apply:os.getcwd x", "x", False),
    ],
)
def test_hand_written_frontmatter_is_read_as_it_was_meant(header, title, malformed):
    entry = okf.parse(CONCEPT, f"\n---\n{header}\ntype: Lesson\n---\nBody\n")
    assert (entry.title, entry.text("type"), entry.body, bool(entry.problem)) == (title, "Lesson", "Body", malformed)


def test_a_rule_at_the_top_and_an_unclosed_block_lose_no_text():
    assert frontmatter.parse("---\nSome prose.\n---\nMore.", "f") == ({}, "---\nSome prose.\n---\nMore.", "")
    unclosed = frontmatter.parse("---\ntitle: a\nThe claim.", "f")
    assert "The claim." in unclosed.body and "never closes" in unclosed.problem


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("a: " + "[" * 1000, "64 levels"),
        ("a: " + "x" * 2**20, "1 MiB"),
        (
            "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 30)),
            "10,000",
        ),
        ("a0: &a0 x\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 70)), "64 levels"),
    ],
    ids=["deep", "large", "aliases", "deep-aliases"],
)
def test_limits_are_refused_by_name(text, named):
    with pytest.raises(LimitError, match=named):
        frontmatter.parse(f"---\n{text}\n---\n", "f")


def test_an_alias_to_itself_is_an_error():
    with pytest.raises(UnreadableError, match="line 1"):
        yaml_text.load("a: &a [*a]", "f")


@pytest.mark.parametrize("form", [okf, plain])
def test_listings_stay_bounded_and_keep_a_persons_words(form):
    files = form.scaffold() | {"knowledge/lessons/index.md": "# Mine\n\nRead these first.\n"}
    for number in range(150):
        entry = Entry(f"knowledge/lessons/n{number}.md", {"title": f"Lesson [{number}]"}, "Claim.")
        event = listings.Event(f"2026-01-{number // 10 + 1:02}", "Learn", entry.title, [(entry.path, entry)])
        files |= form.listings(event, files.get)

    index, log = files["knowledge/lessons/index.md"], files[listings.LOG]
    assert index.startswith("# Mine\n\nRead these first.\n")
    assert index.count("\n* ") == listings.MAX_LISTED and "(n149.md)" in index
    assert log.count("\n* ") == listings.MAX_LOGGED
    assert log.index("## 2026-01-15") < log.index("## 2026-01-14")


def test_merging_joins_separate_changes_and_refuses_the_same_one():
    assert merge_lines("1\n2\n3", "one\n2\n3", "1\ntwo\n3", "f") == "one\ntwo\n3"
    with pytest.raises(ConflictError):
        merge_lines("1\n2", "one\n2", "uno\n2", "f")
    base = Entry(CONCEPT, {"sources": ["a", "b"]}, "Claim.")
    merged = merge_entries(base, base.changed(sources=["a", "b", "c"]), base.changed("New.", sources=["b", "d"]))
    assert (merged.items("sources"), merged.body) == (["b", "c", "d"], "New.")


@pytest.mark.skipif("SOUL_SAMPLES" not in os.environ, reason="set SOUL_SAMPLES to the folder of sample tarballs")
def test_every_sample_entry_reads_and_survives_an_edit():
    entries = []
    for tarball in Path(os.environ["SOUL_SAMPLES"]).glob("*.tar.gz"):
        with tarfile.open(tarball) as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                name = member.name.removeprefix("./")
                path = name.partition("/soul/")[2] or name.replace("bundles/", "knowledge/", 1)
                if is_entry_path(path):
                    entries.append((path, archive.extractfile(member).read().decode()))
    assert len(entries) > 400
    for path, text in entries:
        entry = parse_entry(path, text)
        assert entry.title and entry.description and entry.body, path
        form = skill if entry.is_skill else okf
        edited = entry.changed(sources=[*entry.items("sources"), {"resource": "soul://note/a"}])
        assert parse_entry(path, form.write(edited, text)).fields == edited.fields, path
