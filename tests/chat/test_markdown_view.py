import io
import threading

from rich.console import Console

from harness.cli.chat.markdown_view import MarkdownView
from harness.providers.model import TextDelta


def test_no_redraw_comes_in_the_middle_of_printing_a_finished_block(monkeypatch):
    console, was_kept_out = Console(file=io.StringIO(), force_terminal=True), []
    view, really_print = MarkdownView(console), console.print
    view.expect_reply()

    def print_while_redrawing(*things):
        if threading.current_thread() is threading.main_thread() and not was_kept_out:
            redraw = threading.Thread(target=view._live.refresh)
            redraw.start()
            redraw.join(0.1)
            was_kept_out.append(redraw.is_alive())
        really_print(*things)

    monkeypatch.setattr(console, "print", print_while_redrawing)
    view(TextDelta("One.\n\nTwo.\n"))
    view.end_line()
    assert was_kept_out == [True] and "One." in console.file.getvalue()
