import sys

from tests.support.harvesting import assert_sound, promote
from tests.support.reviewing import entry_bytes, inbox_items, rejection_files, served_claims
from tests.support.terminal import Terminal

PROMPT = "[q]uit [?]"


def editor(folder, code):
    program = folder / "my editor.py"
    program.write_text(f"import pathlib, sys\nfile = pathlib.Path(sys.argv[1])\n{code}\n")
    return {"EDITOR": f"{sys.executable} -S '{program}'"}


def test_accept_edit_reject_undo_and_skip(gated, tmp_path):
    made = promote("My mailer retried twice.", body="The mailer retries twice.", reason="A durable fact.")
    for text in ("Backups run at midnight.", "Invoices are rounded per line.", "Staging has a cold cache."):
        promote(text)
    env = editor(tmp_path, "file.write_text(file.read_text().replace('midnight', 'noon'))")
    with Terminal("review", env=env) as terminal:
        first = terminal.expect(PROMPT)
        assert any("My mailer retried" in line and "The mailer retries" in line for line in first.splitlines())
        for fact in ("1 of 4", "A durable fact.", "gated review", made["instance"], "+The mailer retries twice."):
            assert fact in first
        assert "soul://note/" in terminal.press("v", PROMPT)
        terminal.press("a", PROMPT)
        terminal.press("e", PROMPT)
        terminal.press("r", "Why?")
        terminal.press("A slip.\n", PROMPT)
        assert "A slip." in rejection_files(gated)[0].read_text()
        assert "3 of 4" in terminal.press("u", PROMPT)
        assert rejection_files(gated) == []
        assert "4 of 4" in terminal.press("\x1b[A\x1b[C", PROMPT)
        terminal.press("rIt is warm.\n", "That was the last.")
        assert "2 accepted, 1 rejected" in terminal.press("q", "1 proposal.")
        assert terminal.finish() == 0
        assert terminal.echoes
    assert served_claims(gated) == ["Backups run at noon.", "The mailer retries twice."]
    assert all(entry.accepted_by == ["human:tester"] for entry in gated.entries())
    assert [item["claim"] for item in inbox_items()] == ["Invoices are rounded per line."]
    assert_sound(gated)


def test_accept_all_is_one_step_to_undo_and_leaves_notes_alone(the_soul):
    old = promote("The port is 8000.")
    promote("The port is 8080.", outcome="supersede", target=old["path"])
    promote("Maybe the cache is flaky.", outcome="hold")
    before = entry_bytes(the_soul)
    with Terminal("review") as terminal:
        terminal.expect(PROMPT)
        terminal.press("A", "Accept 2 commits?")
        assert "held note" in terminal.press("y", PROMPT)
        assert [item["type"] for item in inbox_items()] == ["held"]
        assert "1 of 3" in terminal.press("u", PROMPT)
        assert entry_bytes(the_soul) == before
        terminal.press("srNever true.\n", "Take those back too?")
        terminal.press("y", PROMPT)
        assert entry_bytes(the_soul) == {}
        terminal.press("u", PROMPT)
        assert entry_bytes(the_soul) == before
        terminal.press("\x03")
        assert terminal.finish() == 130
        assert terminal.echoes


def test_escape_codes_stay_text_and_a_failed_edit_changes_nothing(the_soul, tmp_path):
    text = "Clear with \x1b[2J and \x1b]0;title\x07 <b>[red]bold[/red]</b>"
    promote(text, outcome="drop", reason="Odd \x1b[31m text.")
    with Terminal("review", "--dropped", env=editor(tmp_path, "sys.exit(1)")) as terminal:
        assert "\\x1b[2J" in terminal.expect(PROMPT)
        assert "nothing was changed" in terminal.press("e", PROMPT)
        terminal.press("r", "Why?")
        terminal.press("\x04", PROMPT)
        assert served_claims(the_soul) == []
        terminal.press("a\n", "1 accepted")
        assert terminal.finish() == 0
        assert b"\x1b" not in terminal.output
        assert b"\x07" not in terminal.output
    assert len(served_claims(the_soul)) == 1
