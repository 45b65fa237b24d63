import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness.base.project import Project
from harness.cli.quick.recall import try_recall
from harness.search.embedding import load_embedder
from harness.search.index import SMALL_BACKLOG, Index, _threads, embed_in_background
from harness.search.quick import search_if_fresh
from harness.search.similarity import Pool, content_words
from tests.support.cli import soul, soul_process
from tests.support.entries import write_lesson, write_skill

PROXY = "The test suite hangs when `PROXY` is set; unset it first."
LESSONS = {
    "proxy": PROXY,
    "lock": "`E_STALE_LOCK` means that `scripts/reset.sh` was interrupted.",
    "camel": "Call parseHttpHeader before logging, in C++ builds too.",
    "chinese": "数据库迁移之前必须先停止队列。",
    "japanese": "本番環境ではキャッシュを削除しないこと。",
    "thai": "ต้องสำรองฐานข้อมูลก่อนอัปเกรด",
    "french": "Le déploiement échoue le vendredi.",
}


@pytest.fixture
def stocked(the_soul, project):
    for name, body in LESSONS.items():
        write_lesson(the_soul, name, body)
    return the_soul


@pytest.fixture
def embedder(with_vectors):
    return load_embedder() or pytest.skip("The embedding model is not available.")


def found(query, *options):
    return [hit["path"].split("/")[-1][:-3] for hit in soul("recall", "--json", *options, "--", query).json["results"]]


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("hanging tests", "proxy"),
        ("e_stale_lock", "lock"),
        ("/srv/app/scripts/reset.sh", "lock"),
        ("http header", "camel"),
        ("c++", "camel"),
        ("怎么做数据库迁移", "chinese"),
        ("列", "chinese"),
        ("キャッシュ", "japanese"),
        ("ฐานข้อมูล", "thai"),
        ("deploiement", "french"),
    ],
)
def test_identifiers_paths_and_unspaced_scripts_match(stocked, query, name):
    assert found(query)[0] == name


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text() | st.text('"*():^-_ ANDORNE\0\udc80'))
def test_any_text_is_a_query(stocked, noise):
    with Index(stocked) as index:
        assert "knowledge/lessons/proxy.md" in [hit.path for hit in index.search(f"{noise} proxy", None, 10)]
        assert not index.in_memory


def test_a_query_may_start_with_a_dash(stocked):
    assert "proxy.md" in soul("recall", "--verbose is stuck on the proxy").out


def test_hand_edits_show_even_with_the_same_size_and_time(stocked):
    assert found("hangs") == ["proxy"]
    file = stocked.path / "knowledge/lessons/proxy.md"
    before = file.stat()
    file.write_text(file.read_text().replace("hangs", "burps"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (found("hangs"), found("burps")) == ([], ["proxy"])
    file.unlink()
    assert found("burps") == []


@pytest.mark.parametrize("damage", ["deleted", "garbage", "truncated", "scribbled", "blocked"])
def test_a_damaged_cache_is_built_again(stocked, damage):
    found("proxy")
    cache, file = stocked.workspace.cache_dir, Index(stocked).path
    content = file.read_bytes()
    if damage in ("deleted", "blocked"):
        shutil.rmtree(cache)
        if damage == "blocked":
            cache.write_text("Not a folder.")
    else:
        scribbled = content[:4096] + b"\xff" * (len(content) - 4096)
        file.write_bytes({"garbage": b"junk" * 999, "truncated": content[:9000], "scribbled": scribbled}[damage])
    assert found("proxy") == ["proxy"]


def test_processes_share_one_index_while_files_change(stocked):
    def add_and_find(number):
        path = write_lesson(stocked, f"new-{number}", f"Worker W{number}00 needs a restart.")
        return soul_process("recall", f"W{number}00", "--lexical", "--json").json["results"][0]["path"] == path

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(add_and_find, range(6)))


def test_a_file_that_cannot_be_used_is_named_and_stops_nothing(stocked):
    (stocked.path / "knowledge/lessons/binary.md").write_bytes(b"\xff\xfa proxy")
    write_lesson(stocked, "merge", "<<<<<<< ours\nproxy one\n=======\nproxy two\n>>>>>>> theirs")
    result = soul("recall", "proxy", "--json")
    assert len(result.json["results"]) == 1
    assert "binary.md" in result.err and "merge.md" in result.err


def test_the_quick_path_answers_as_the_full_one_or_not_at_all(stocked, project, capsys):
    def quickly():
        return search_if_fresh(stocked.workspace, stocked.name, "proxy", Project.at(project), 2)

    arguments = ["recall", "proxy", "--lexical", "--json", "-k", "2"]
    assert quickly() is None
    for _ in range(100):  # Files that are milliseconds old are not yet vouched for.
        full = soul(*arguments).out
        if quickly():
            break
    assert [hit.path for hit in quickly()] == ["knowledge/lessons/proxy.md"]
    assert try_recall(arguments) == 0 and capsys.readouterr().out == full
    assert try_recall([*arguments, "--help"]) is None
    write_lesson(stocked, "more", "Another proxy lesson.")
    assert quickly() is None
    assert try_recall(arguments) == 0 and "more.md" in capsys.readouterr().out


def test_reindex_counts_concepts_and_skills(stocked):
    write_skill(stocked, "release", "Cut a release.")
    assert soul("reindex", "--json").json["entries"] == len(LESSONS) + 1


def test_a_new_entry_is_found_by_meaning(stocked, embedder):
    with Index(stocked) as index:
        assert index.same_wording(PROXY.upper(), None) == ["knowledge/lessons/proxy.md"]
        path = write_lesson(stocked, "fleet", "Vehicles must be refuelled before they are returned.")
        index.refresh()
        note = "fill up the rental car with petrol"
        assert index.search(note, None, lexical=True) == []
        assert index.neighbours(note, None, 3)[0].path == path


def test_a_detail_deep_in_a_long_entry_is_found_by_meaning(stocked, embedder):
    routine = "The office opens at nine and the post is sorted by noon. " * 22
    path = write_lesson(stocked, "office", routine + "Vehicles must be refuelled before they are returned. " * 8)
    with Index(stocked) as index:
        assert index.search("fill up the rental car with petrol", None)[0].path == path


def test_only_a_change_of_wording_costs_new_vectors(stocked, embedder):
    file = stocked.path / "knowledge/lessons/proxy.md"
    with Index(stocked) as index:
        index.embed()
        for before, after, backlog in (("---\n", "---\ncategory: style\n", 0), ("hangs", "stalls", 1)):
            file.write_text(file.read_text().replace(before, after, 1))
            index.refresh()
            assert index.backlog() == backlog


def test_an_entry_that_becomes_a_symlink_is_no_longer_served(stocked, tmp_path):
    assert found("proxy") == ["proxy"]
    file = stocked.path / "knowledge/lessons/proxy.md"
    file.symlink_to(file.rename(tmp_path / "outside.md"))
    assert found("proxy") == []


def test_words_serve_until_a_large_backlog_is_embedded(stocked, embedder):
    for number in range(SMALL_BACKLOG):
        write_lesson(stocked, f"filler-{number}", f"Filler {number}.")
    with Index(stocked) as index:
        assert index.search("proxy", None)[0].meaning is None
        embed_in_background(stocked)
        _threads[stocked.path].join()
        assert index.backlog() == 0
        assert index.search("proxy", None)[0].meaning > 0.2


def test_a_pool_finds_the_closest_loose_text():
    pool = Pool()
    for key, text in LESSONS.items():
        pool.add(key, text)
    (match,) = pool.closest("Tests hung until the proxy was unset", 3)
    assert (match.key, match.meaning) == ("proxy", None) and 0.5 < match.words < 1
    assert content_words("the E_STALE_LOCK errors") >= {"e_stale_lock", "lock", "error"}
