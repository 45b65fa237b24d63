"""What the shared options select, for a quick command that only reads."""

from contextlib import suppress
from typing import NamedTuple

from harness.base.errors import SoulError
from harness.base.project import Project
from harness.base.workspace import Workspace
from harness.cli.aiming import aim
from harness.instance.instance import Instance


class Place(NamedTuple):
    workspace: Workspace
    soul_name: str
    instance: Instance | None
    project: Project


def find_place(options: dict[str, str]) -> Place | None:
    """None where anything is unusual, which the full command then deals with."""
    with suppress(SoulError, OSError):
        workspace = Workspace.find(options.get("--home"))
        instance = Instance.current(workspace, options.get("--instance"))
        soul = workspace.pick_soul(options.get("--soul") or (instance.soul if instance else None))
        own = instance.project if instance and "--project" not in options else None
        if workspace.has_soul(soul) and (instance is None or instance.soul == soul):
            named = soul if options.keys() & {"--soul", "--instance"} else None
            aim(lambda: {"-s": named, "--project": options.get("--project"), "--home": options.get("--home")})
            return Place(workspace, soul, instance, own or Project.at(options.get("--project", ".")))
    return None
