"""The docs' examples run, their links lead somewhere, and the generated pages are current."""

import json
import re
import shlex
import subprocess
from itertools import count
from pathlib import Path

import click
import pytest

from harness.cli import app
from tests.docs.generate import DOCS, pages
from tests.support.cli import SOUL, git, soul
from tests.support.harvesting import promote, spawn
from tests.support.pages import blocks
from tests.support.servers import ModelServer
from tests.support.trials import write_suite

PAGES = [DOCS.parent / "README.md", DOCS.parent / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
# These start a vendor's agent or a server, or take long. Here they are only parsed; their own tests run them.
ONLY_PARSED = re.compile(r"--runtime|soul-judge-|--web|/\.(claude|codex)/|examples/trial|soul eval")


def examples(page):
    return [line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("soul ")]


class Reader:
    """Has the things that the examples name: an id in the docs stands for a fresh one of its kind."""

    def __init__(self, folder):
        self.folder = folder
        self.numbers = count(1000)

    def word(self, word):
        if re.fullmatch(r"[pc][0-9a-f]{7}", word):
            path = soul("teach", "Seen.", self.claim(), "--json").json["path"]
            return promote(self.claim(), outcome="supersede", target=path)["proposal"]
        if re.fullmatch(r"[0-9a-f]{8}", word):
            return promote(self.claim())["commit"]
        if re.fullmatch(r"[0-9a-f]{6}", word):
            return spawn("A task")
        if re.fullmatch(r"\d{8}-\d{6}-\w+", word):
            return promote(self.claim(), outcome="hold")["note"]
        if word.startswith("knowledge/"):
            return promote(self.claim())["path"]
        if word.startswith("git@") or word == "$SOUL_URL":
            return self.remote(word)
        if word.startswith(("~/", "./")):
            return self.skills(word)
        if word == "suite.yaml":
            promote(self.claim(), scope="global")
            return write_suite(self.folder / "suite")
        return DOCS.parent / word if word.startswith("examples/") else word

    def claim(self):
        return f"Flag f{next(self.numbers)}."

    def remote(self, word):
        remote = self.folder / "reviewer.git"
        if not remote.exists():
            git(self.folder, "init", "-q", "--bare", "-b", "main", remote)
        if word != "$SOUL_URL":
            return remote
        git(self.folder, "clone", "-q", "--bare", remote, "fleet.git")
        return self.folder / "fleet.git"

    def skills(self, word):
        source, name = self.folder / "sources" / Path(word).name, f"skill-{next(self.numbers)}"
        (source / name).mkdir(parents=True)
        (source / name / "SKILL.md").write_text(f"---\nname: {name}\ndescription: Use when asked.\n---\nDo {name}.\n")
        return source


def agreeable_model(seen):
    if seen.schema and "verdicts" in seen.schema["properties"]:
        notes = json.loads(seen.user_texts[0])["notes"]
        return {"verdicts": [{"note": note["id"], "outcome": "hold", "reason": "Unsure."} for note in notes]}
    return {"observations": []} if seen.schema else "Done."


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_commands_run(page, project, tmp_path, monkeypatch):
    reader, root = Reader(tmp_path), click.Context(app.soul, **app.soul.context_settings)
    soul("new", "default")
    with ModelServer("chat", agreeable_model) as server:
        server.export(monkeypatch)
        for line in examples(page):
            words = shlex.split(line, comments=True)[1:]
            if ONLY_PARSED.search(line):
                name, *rest = words[2:] if words[0] == "-s" else words
                app.soul.get_command(root, name).make_context(name, rest, root)
            else:
                soul(*map(reader.word, words))


def test_the_python_examples_run(project, capsys):
    names = {}
    exec("\n".join(blocks(DOCS / "api.md", "python")), names)
    assert [verdict.outcome for verdict in names["report"].verdicts] == ["hold"]
    assert capsys.readouterr().out.startswith("promote knowledge/")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_readme_lists_every_page():
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_the_help_names_every_command_within_two_screens(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    shown = soul("--help").out
    assert len(shown.splitlines()) <= 48 and max(map(len, shown.splitlines())) <= 80
    assert re.findall(r"(?m)^  ([a-z]+)  ", shown) == list(app.COMMANDS[app.DAILY])
    assert {name for group in app.COMMANDS.values() for name in group} <= set(re.findall(r"\w+", shown))


def test_the_generated_pages_are_current():
    assert [path.name for path, text in pages().items() if path.read_text() != text] == [], "run `make docs`"


def test_completion_works_in_bash():
    soul("new", "developer")
    script = f"""
        PATH={Path(SOUL).parent}:$PATH; eval "$(soul completion bash)"
        try() {{ COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); COMPREPLY=()
            _soul_completion soul; echo "${{COMPREPLY[*]}}"; }}
        try soul harv; try soul harvest --dry; try soul status -s dev
    """
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == ["harvest", "--dry-run", "developer"]
