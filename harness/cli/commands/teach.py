"""teach."""

import click

from harness.cli.context import Context, command
from harness.cli.options import takes_free_text
from harness.operations import decisions as operations


@takes_free_text
@command("teach")
@click.argument("observation")
@click.argument("lesson")
@click.option("--global", "everywhere", is_flag=True, help="For every project, not only this one.")
def teach(context: Context, observation: str, lesson: str, everywhere: bool) -> None:
    """Commit LESSON in your own words, with OBSERVATION as its reason. No harvest changes it without asking you."""
    taught = operations.teach(context.soul, observation, lesson, None if everywhere else context.project)
    where = "every project" if everywhere else f"the project {context.project.name}"
    said = f"The soul knows that already: {taught.path}."
    if taught.is_new:
        said = f"Learned for {where}: {taught.path} ({taught.commit[:8]})."
    context.answer({"path": taught.path, "commit": taught.commit, "new": taught.is_new}, said)
