"""Saying what `soul learn` made of other agents' transcripts."""

from collections.abc import Sequence
from dataclasses import asdict

from harness.base.config import Settings
from harness.base.text import count
from harness.cli.output import progress
from harness.connect.hosts import HOSTS
from harness.connect.learning import TranscriptRead
from harness.harvest.judges.choice import EMBEDDED, judge_spec


def show_transcripts(transcripts: Sequence[TranscriptRead], settings: Settings) -> list[dict[str, object]]:
    """Returns the same facts, for --json."""
    for source, instance, reading in transcripts:
        skipped = f" Skipped {count(reading.unreadable_lines, 'unreadable line')}." if reading.unreadable_lines else ""
        read = f"read {count(reading.messages, 'new message')} into" if reading.messages else "nothing new for"
        progress(f"{source.path.name} ({HOSTS[source.session.host]}): {read} {instance.id}.{skipped}")
    judge = judge_spec(settings)
    if judge == EMBEDDED or judge.startswith("command:"):
        progress(
            f"No model reads a transcript for {'the embedded' if judge == EMBEDDED else 'a command'} judge, so only "
            "the user's explicit standing instructions and corrections become notes. "
            "`soul harvest --judge PROVIDER/ID` reads the rest."
        )
    return [
        {"file": str(source.path), "agent": source.session.host, "instance": instance.id} | asdict(reading)
        for source, instance, reading in transcripts
    ]
