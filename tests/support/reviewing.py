"""Looking at a soul as a reviewer does."""

from harness.formats.listings import is_generated
from tests.support.cli import soul


def inbox_items(*options):
    return soul("review", "--json", *options).json["items"]


def decide(*arguments, code=0):
    """`soul accept` or `soul reject`, with one decision."""
    (decision,) = soul(*arguments, "--json", code=code).json["decisions"]
    return decision


def entry_bytes(the_soul):
    return {path: (the_soul.path / path).read_bytes() for path, _ in the_soul.entry_files() if not is_generated(path)}


def served_claims(the_soul):
    return sorted(entry.body for entry in the_soul.entries() if entry.active)


def rejection_files(the_soul):
    return sorted((the_soul.path / "review" / "rejected").glob("*.md"))
