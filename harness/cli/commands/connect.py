"""connect, export and mcp."""

import os
import shlex
import sys
from pathlib import Path

import click

from harness import __version__
from harness.agent.skill_copies import Effect, SkillCopy
from harness.base.errors import UsageError
from harness.base.text import count, estimate_tokens
from harness.cli.aiming import aimed
from harness.cli.context import Context, command
from harness.cli.output import print_json, progress, say, show_diff, warn
from harness.connect import opt_out
from harness.connect.brief import SMALLEST_BUDGET, Brief, session_brief, session_warning
from harness.connect.edits import Edit
from harness.connect.hook_log import log_path, recent_failure
from harness.connect.host_setups import SETUPS
from harness.instance.instance import Instance
from harness.intake.hosts import HOSTS
from harness.judges.choice import EMBEDDED, judge_spec
from harness.operations import connections, hosts

_JUDGE_PROGRAMS = {"claude": "soul-judge-claude", "codex": "soul-judge-codex"}

dry_run_option = click.option("--dry-run", is_flag=True, help="Show the change, but do not make it.")


@command("connect")
@click.argument("agent", type=click.Choice(list(HOSTS)))
@click.option("--user", is_flag=True, help="Use the agent's own settings, which hold for all your projects.")
@click.option("--remove", is_flag=True, help="Take the server and the hooks out again.")
@click.option("--portable", is_flag=True, help="Name no path of this machine, so that the files can be committed.")
@click.option("--leave-out", is_flag=True, help="Keep the soul out of this project, in every agent. No file changes.")
@click.option("--take-back", is_flag=True, help="Undo --leave-out.")
@dry_run_option
def connect(
    context: Context,
    agent: str,
    user: bool,
    remove: bool,
    portable: bool,
    leave_out: bool,
    take_back: bool,
    dry_run: bool,
) -> None:
    """Set up the MCP server and hooks for Claude Code, Codex, Gemini CLI or OpenCode in this project.

    Each session then gets the soul's lessons as it needs them, and is harvested when it ends. Other settings stay as
    they are. Run it again to upgrade an older wiring.
    """
    if leave_out + take_back + (remove or portable) > 1:
        raise UsageError("--leave-out and --take-back go with no other change.", "Run them one at a time.")
    if leave_out or take_back:
        _set_left_out(context, leave_out, dry_run)
        return
    folder, workspace = Path(context.project.path), context.workspace
    name, edits = connections.connect(context, agent, user=user, remove=remove, portable=portable, dry_run=dry_run)
    changed = [edit for edit in edits if edit.action != Effect.UNCHANGED]
    if workspace.has_soul(name):
        brief = session_brief(context.soul, context.project)
        _warn_of_cuts(brief, session_warning(context.soul, brief))
    if not remove and (outer := opt_out.left_out_by(folder)):
        there = shlex.join(["--project", str(outer)])
        warn(f"{outer} is left out, so nothing happens here. Run: soul connect {agent} --take-back {there}")
    if context.as_json:
        files = [_facts(edit, folder) for edit in edits]
        facts = {"agent": agent, "soul": name or None, "changed": bool(changed), "dry_run": dry_run, "user": user}
        print_json(facts | {"files": files, "judge": None if remove or dry_run else judge_spec(context.settings())})
        return
    for edit in changed:
        # A whole program of ours would bury the rest.
        is_program = edit.path.suffix == ".js" and not dry_run
        shown = _short(edit.path, folder)
        say(f"{shown}: {edit.action}.") if is_program else show_diff(edit.diff(shown) + "\n")
    where, undo = ("for all your projects", "--user --remove") if user else (f"in {folder}", "--remove")
    if not changed:
        say(f"{HOSTS[agent]} is {'not connected' if remove else f'connected to {name} already'} {where}.")
    elif dry_run:
        say("This was a dry run, so nothing was changed.")
    elif remove:
        say(f"Disconnected {HOSTS[agent]} {where}. The soul and its notes stay.")
    else:
        say(aimed(f"Connected {HOSTS[agent]} to {name} {where}. To undo it: soul connect {agent} {undo}"))
        if not portable and not user:
            say("These files now name paths on this machine. Before you commit them, run this again with --portable.")
    if remove and not user and connections.is_wired_for_user(agent):
        how = aimed(f"soul connect {agent} --leave-out")
        say(f"It is still connected for all your projects. To keep it out of this one: {how}")
    if not remove and not dry_run:
        _show_next_steps(context, agent, user)
    if not remove and (failure := recent_failure(workspace)):
        warn(f"A hook failed lately: {failure} (from {log_path(workspace)})")


def _show_next_steps(context: Context, agent: str, user: bool) -> None:
    setup = SETUPS[agent]
    say(f"\nStart `{agent}`. {setup.asks_user if user else setup.asks_in_project}")
    say(aimed("Afterwards, `soul doctor` shows whether the hooks have fired."))
    project = aimed(f" For a whole project: soul connect {agent} --leave-out") if user else ""
    say(f"To keep a session out of the soul, put {opt_out.OFF_WORD} in a prompt.{project}")
    settings = context.settings()
    judge = judge_spec(settings)
    say(f"\nWhen a session ends, its notes are judged by {judge}.")
    if not (settings.text("judge") or settings.text("model")):
        say("No judge is set, so a provider's key in the agent's environment decides that, and is charged.")
    if judge == EMBEDDED:
        say("The embedded judge is free and local. A model judges better, and also reads the transcript:")
    else:
        say("To choose another:")
    if program := _JUDGE_PROGRAMS.get(agent):
        say(f"  soul config judge command:{program}   # your own {HOSTS[agent]}, on your plan")
    say("  soul config judge PROVIDER/ID   # with its key in the agent's environment, or ollama/ID")


def _set_left_out(context: Context, is_out: bool, dry_run: bool) -> None:
    folder = Path(context.project.path)
    changed = connections.set_left_out(folder, is_out, dry_run=dry_run)
    if context.as_json:
        print_json({"project": str(folder), "left_out": is_out, "changed": changed, "dry_run": dry_run})
    elif changed and dry_run:
        say(f"{folder} would be {'left out' if is_out else 'taken back'}. This was a dry run.")
    elif is_out:
        say(f"{folder} is left out, in every agent: no lessons, tools or harvest there. --take-back undoes it.")
    else:
        say(f"{folder} is {'no longer' if changed else 'not'} left out.")


@command("export")
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--budget",
    type=click.IntRange(SMALLEST_BUDGET),
    default=2000,
    show_default=True,
    metavar="TOKENS",
    help="The most that the block may take.",
)
@click.option(
    "--skills",
    "skills_folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where skills go, if not .claude/skills and (unless FILE is CLAUDE.md) .agents/skills.",
)
@click.option("--no-skills", is_flag=True, help="Leave the skills folders alone.")
@click.option("--remove", is_flag=True, help="Take the block and the exported skills out again.")
@dry_run_option
def export(
    context: Context,
    file: Path | None,
    budget: int,
    skills_folder: Path | None,
    no_skills: bool,
    remove: bool,
    dry_run: bool,
) -> None:
    """Write what the soul knows into a marked block of FILE, and copy its skills to where agents find them.

    FILE is the project's AGENTS.md, or its CLAUDE.md if it has only that. The rest of the file, and skills that are
    your own or that you have edited, stay as they are.
    """
    soul, folder = context.soul, Path(context.project.path)
    edit, brief, copies = hosts.export(
        soul, context.project, file, budget, skills_folder, skills=not no_skills, remove=remove, dry_run=dry_run
    )
    tokens = estimate_tokens(brief.text) if brief else 0
    if brief:
        remedy = aimed("Raise --budget, or shorten memory.md, or shorten, unpin or `soul forget` some rules.")
        _warn_of_cuts(brief, brief.standing.warning(f"--budget {budget}", remedy, "--json"))
    if context.as_json:
        cuts = {"rules_cut": brief.standing.cuts if brief else []}
        block = {"tokens": tokens, "entries": brief.given if brief else [], "left_out": brief.left_out if brief else 0}
        places = [{"skills_folder": at, "skills": [copy._asdict() for copy in made]} for at, made in copies.items()]
        skills = (places[0] if places else {"skills_folder": None, "skills": []}) | {"also": places[1:]}
        print_json(_facts(edit, folder) | block | cuts | skills | {"dry_run": dry_run})
        return
    name = _short(edit.path, folder)
    if dry_run and edit.action != Effect.UNCHANGED:
        show_diff(edit.diff(name) + "\n")
    if brief:
        left_out = f" {brief.left_out:,} more did not fit --budget {budget}." if brief.left_out else ""
        entries = count(len(brief.given), "entry", "entries")
        say(f"{name}: {edit.action}, with {entries} of {soul.name} in about {tokens:,} tokens.{left_out}")
    else:
        say(f"{name}: {'it has no block of ours' if edit.action == Effect.UNCHANGED else 'block removed'}.")
    for place, made in copies.items():
        _show_copies(made, _short(place, folder))
    if dry_run:
        say("This was a dry run, so nothing was changed.")


def _warn_of_cuts(brief: Brief, of_rules: str) -> None:
    if of_rules:
        warn(of_rules)
    elif brief.is_identity_cut:
        warn("SOUL.md and the identity do not fit in full beside the rest. Put what must always hold in memory.md.")


def _show_copies(copies: list[SkillCopy], folder: str) -> None:
    for copy in copies:
        if copy.action != Effect.UNCHANGED:
            say(f"{folder}/{copy.name}: {copy.action}" + (f", because {copy.reason}." if copy.reason else "."))
    if unchanged := sum(copy.action == Effect.UNCHANGED for copy in copies):
        say(f"{folder}: {count(unchanged, 'skill')} unchanged.")


def _facts(edit: Edit, folder: Path) -> dict[str, object]:
    return {"path": str(edit.path), "action": edit.action, "diff": edit.diff(_short(edit.path, folder))}


def _short(path: Path, folder: Path) -> str:
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


@command("mcp")
def mcp(context: Context) -> None:
    """Serve the soul over stdio to any MCP client: recall, read, capture, state and feedback.

    No tool writes the soul. Notes go to -i or $SOUL_INSTANCE, else to the instance of the host's session, else to
    a new instance, and wait there for a harvest.
    """
    if named := Instance.current(context.workspace, context.instance_name):
        # A project's settings name its usual soul, which the instance that the host was started in outranks.
        context = context.within(named)
    elif not context.project_folder and os.path.isdir(os.environ.get("CLAUDE_PROJECT_DIR", "")):
        context.project_folder = os.environ["CLAUDE_PROJECT_DIR"]
    soul, project = context.soul, context.project

    from harness.mcp.server import Placement, build_server

    if sys.stdin.isatty():
        progress(f"Serving {soul.name} on stdio, for an MCP client. `soul connect` sets one up; Ctrl-D stops.")
    placement = Placement(soul, project, named)
    try:
        build_server(soul, placement, __version__).run()
    finally:
        placement.close()
