"""When and where our own agent works: the date, the system, the shell and the branch."""

import json
import platform
import re
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path

from harness.base import clock
from harness.base.errors import SoulError
from harness.base.files import read_bytes
from harness.base.git import Git
from harness.base.project import Project, common_dir
from harness.base.text import one_line
from harness.search import excerpts
from harness.soul.soul import Soul

# What HEAD holds where the refs are in a reftable, which only git reads.
_IN_A_REFTABLE = "refs/heads/.invalid"


def surroundings(soul: Soul, project: Project | None) -> str:
    today = clock.today()
    branch = _branch(Path(project.path)) if project and project.path else "none"
    return excerpts.wording(soul, "surroundings", date=today, system=_system(), shell=shell(), branch=branch)


def shell() -> str:
    """What commands run in, whatever the user's own $SHELL is."""
    return shutil.which("bash") or "/bin/sh"


@cache
def _system() -> str:
    name = f"macOS {platform.mac_ver()[0]}" if platform.system() == "Darwin" else platform.system()
    with suppress(OSError):
        name += f", {platform.freedesktop_os_release()['PRETTY_NAME']}"
    return one_line(f"{name}, {platform.machine()}", 100)


def _branch(top: Path) -> str:
    git_dir = top / ".git"
    try:
        if git_dir.is_file():
            git_dir = top / _text(git_dir).removeprefix("gitdir:").strip()
        elif not git_dir.exists():
            return "none, since this is no git repository"
        head = _text(git_dir / "HEAD")
        ref = head.removeprefix("ref:").strip()
        if ref == _IN_A_REFTABLE:
            git = Git(top)
            head = git.text("rev-parse", "--quiet", "--verify", "HEAD", check=False)
            ref, is_born = git.text("symbolic-ref", "--quiet", "HEAD", check=False), bool(head)
        else:
            is_born = _exists(common_dir(top), ref)
    except (OSError, ValueError, SoulError):
        return "unknown"
    if ref.startswith("refs/heads/"):
        # Whoever made the repository chose the name.
        name = json.dumps(one_line(ref.removeprefix("refs/heads/"), 100), ensure_ascii=False)
        return name if is_born else f"{name}, with no commits yet"
    return f"none, HEAD is detached at {head[:12]}" if re.fullmatch(r"[0-9a-f]{40,64}", head) else "unknown"


def _exists(git_dir: Path, ref: str) -> bool:
    packed = git_dir / "packed-refs"
    return (git_dir / ref).is_file() or (packed.is_file() and f" {ref}\n".encode() in packed.read_bytes())


def _text(file: Path) -> str:
    return read_bytes(file, 4096).decode(errors="replace").strip()
