"""Proposals in the form that `soul tend` gives them, made with no judge."""

from dataclasses import replace

from harness.harvester.authorship import retired, signed
from harness.soul.message import Message
from harness.store.ledger import open_ledger

KEY = "0123456789abcdef"


def propose_merge(soul, kept, *others, body=None, action="merge", **trailers):
    """Returns the proposal's id."""
    with open_ledger(soul) as ledger:
        entry, gone = ledger.entry(kept), [ledger.entry(path) for path in others]
        sources = [source for each in (entry, *(gone if action == "merge" else ())) for source in each.items("sources")]
        entry = signed(entry.changed(body, sources=sources, supersedes=list(others)), "memory-harvest/test")
        files = {each.path: ledger.render(each) for each in (entry, *map(retired, gone))}
        return _propose(ledger, files, action, entry, others, **trailers)


def propose_move(soul, path, section):
    """Returns the proposal's id, and the new path."""
    with open_ledger(soul) as ledger:
        entry = replace(ledger.entry(path), path=f"knowledge/{section}/{path.rpartition('/')[2]}")
        files = {path: None, entry.path: ledger.tx.read_bytes(path)}
        return _propose(ledger, files, "move", entry, [path]), entry.path


def _propose(ledger, files, action, entry, replaced, **more):
    trailers = {"Outcome": "tend", "Tend": action, "Kind": entry.kind, "Entry": entry.path, "Replaces": replaced}
    message = Message(f"{action.capitalize()}: {entry.title}", "The test says so.")
    return ledger.propose(files, message.adding(**trailers, Tended=KEY, Waits="it is a tending", **more)).id
