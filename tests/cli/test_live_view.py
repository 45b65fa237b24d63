import sys

from harness.cli.views.live import LiveView
from harness.loop.agent import ToolFinished, ToolOutput, ToolStarted
from harness.providers.messages import ToolCall, ToolResult

CALL = ToolCall("1", "run_command", {"command": "make"})


def shown(capsys, *pieces, shows_all=False):
    view = LiveView(as_json=True)
    view.shows_all = shows_all
    for piece in pieces:
        view(ToolOutput(piece))
    view(ToolFinished(CALL, ToolResult("1", "".join(pieces) + "\n[Exit code 2.]", is_error=True)))
    out, err = capsys.readouterr()
    assert not out
    return err


def test_a_flood_shows_its_start_and_its_end(capsys):
    flood = "".join(f"{n}\n" for n in range(1, 1001))
    rows = [row.strip() for row in shown(capsys, flood[:3], flood[3:], "x" * 99_999).splitlines()]
    assert rows[:15] == [*map(str, range(1, 11)), "… 986 more lines", "997", "998", "999", "1000"]
    assert len(rows[15]) < 300 and rows[16:] == ["[Exit code 2.]"]
    assert shown(capsys, flood, shows_all=True).split()[:1000] == flood.split()


def test_output_cannot_drive_the_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    err = shown(capsys, "\x1b[31mred\x1b[", "2J\n10%\r99%\r\n", "\x1b]0;title\x07\x9b\u202e")
    for ours in ("\r\x1b[K", "\x1b[?7l", "\x1b[?7h"):
        err = err.replace(ours, "")
    assert err.replace("\n", "").isprintable() and "  red\n  99%\n" in err and "\\x1b]0;title" in err


def test_each_kind_of_call_says_what_it_is_about(capsys):
    view = LiveView(as_json=False)
    for name, arguments in {
        "mcp__tracker__find_issue": {"state": "open", "labels": ["bug"]},
        "delegate": {"task": "Review\nthe diff.", "soul": "critic"},
        "run_command": {"command": "npm start", "background": True},
        "search_files": {"pattern": "", "glob": "*.ts"},
    }.items():
        view(ToolStarted(ToolCall("1", name, arguments)))
        if name == "run_command":
            view(ToolOutput("ready\n"))
            view(ToolFinished(ToolCall("1", "delegate", {}), ToolResult("1", "Fine.")))
    assert capsys.readouterr().err.splitlines() == [
        "> tracker: find_issue state=open, labels=['bug']",
        "> delegate (to critic) Review the diff.",
        "  > run_command (in the background) npm start",
        "    ready",
        "> search_files *.ts",
    ]
