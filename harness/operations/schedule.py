"""A periodic harvest, written out for cron, systemd or launchd. Nothing here installs it."""

import hashlib
import os
import plistlib
import re
import shlex
import shutil
import sys
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from harness.base import notices
from harness.base.config import environment_name, user_config_path
from harness.base.errors import ConfigError, GitError, UsageError
from harness.base.secrets import redact
from harness.judges.choice import EMBEDDED, judge_spec
from harness.operations.workspace import Selection
from harness.providers.registry import PROVIDERS

# They say where the user's config and the local model are.
_CARRIED = ("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "SOUL_EMBEDDINGS")
_MINUTES = {"m": 1, "h": 60, "d": 24 * 60}


class Scheduler(StrEnum):
    CRON = "cron"
    SYSTEMD = "systemd"
    LAUNCHD = "launchd"


@dataclass(frozen=True)
class Job:
    """Every path is absolute: a scheduler starts with next to no environment."""

    kind: Scheduler
    name: str
    judge: str
    command: list[str]
    minutes: int
    variables: dict[str, str]
    env_file: Path
    env_file_required: bool
    # The variables that belong in that file.
    needs: list[str]


@dataclass(frozen=True)
class Schedule:
    """`files` maps a path to its text. Cron has a `line` instead."""

    install: list[str]
    remove: str
    line: str = ""
    files: dict[str, str] = field(default_factory=dict)


def plan_schedule(
    selected: Selection,
    kind: Scheduler | None,
    every: str,
    judge: str | None,
    env_file: str | None,
    max_tokens: int | None,
    *,
    tend: bool = False,
) -> tuple[Job, Schedule]:
    """Gathers what the job needs from this shell."""
    kind, settings = kind or _usual_kind(), selected.settings_if_any()
    judge = (judge or judge_spec(settings)).strip()
    if redact(judge) != judge:
        raise UsageError("The judge's command line holds a secret.", "Move it to the file given by --env-file.")
    judge, folders = _located(judge)
    endpoints, needed = _judge_variables(judge)
    variables = {"PATH": _search_path(folders), **endpoints}
    variables |= {name: os.environ[name] for name in _CARRIED if os.environ.get(name)}
    if max_tokens is None and os.environ.get(environment_name("harvest_max_tokens")):
        max_tokens = settings.number("harvest_max_tokens")
    options = ([] if max_tokens is None else ["--max-tokens", str(max_tokens)]) + ["--tend"] * tend
    home = selected.workspace.root
    souls = ["--soul", selected.soul_name] if selected.soul_name else ["--all"]
    key_file = Path(os.path.abspath(os.path.expanduser(env_file or user_config_path().with_name("env"))))
    job = Job(
        kind=kind,
        name=_job_name(home, selected.soul_name),
        judge=judge,
        command=[*_program(), "harvest", *souls, "--quiet", "--home", str(home), "--judge", judge, *options],
        minutes=_minutes(every),
        variables=variables,
        env_file=key_file,
        env_file_required=bool(needed or env_file),
        needs=needed,
    )
    written = _write(job)
    if job.env_file_required:
        lines = " and ".join(f"{name}=..." for name in needed) or "the judge's variables, as NAME=value,"
        written.install.insert(0, f"Put {lines} in {key_file}, and run: chmod 600 {shlex.quote(str(key_file))}")
        if not key_file.is_file():
            notices.warn(f"{key_file} does not exist yet, and the job fails without it.")
    if not selected.workspace.exists:
        notices.warn(f"There is no workspace in {home} yet. If yours is elsewhere, name it with --home.")
    return job, written


def _usual_kind() -> Scheduler:
    if sys.platform == "darwin":
        return Scheduler.LAUNCHD
    return Scheduler.SYSTEMD if os.path.isdir("/run/systemd/system") else Scheduler.CRON


def _job_name(home: Path, soul: str | None) -> str:
    """Jobs for two workspaces must not replace each other."""
    if home == Path.home() / ".soul" and not soul:
        return "soul-harvest"
    return "soul-harvest-" + hashlib.sha256(os.fsencode(f"{home}\0{soul or ''}")).hexdigest()[:6]


def _program() -> list[str]:
    for path in (Path(os.path.abspath(sys.argv[0])), Path(sys.executable).with_name("soul")):
        if path.name == "soul" and path.is_file() and os.access(path, os.X_OK):
            return [str(path)]
    return [sys.executable, "-m", "harness"]


def _search_path(folders: list[str]) -> str:
    git = shutil.which("git")
    if not git:
        raise GitError("git is not installed, or not on PATH, and a harvest needs it.", "Install git.")
    return os.pathsep.join(dict.fromkeys([*folders, os.path.dirname(os.path.abspath(git)), "/usr/bin", "/bin"]))


def _located(judge: str) -> tuple[str, list[str]]:
    """A `command:` judge with its program and scripts spelled out, since the job starts in another folder."""
    if not judge.startswith("command:"):
        return judge, []
    line = judge.removeprefix("command:")
    try:
        program, *arguments = [line] if shutil.which(line) else shlex.split(line)
    except ValueError:
        raise UsageError(f"{judge!r} names no program.", "Write command:PROGRAM, with its quotes closed.") from None
    found = shutil.which(os.path.expanduser(program))
    if not found:
        raise ConfigError(f"The judge's program {program} is not found, or not executable.", "Give its full path.")
    found = os.path.abspath(found)
    words = [os.path.abspath(word) if re.search(r"[./]", word) and os.path.isfile(word) else word for word in arguments]
    return "command:" + shlex.join([found, *words]), [os.path.dirname(found)]


def _judge_variables(judge: str) -> tuple[dict[str, str], list[str]]:
    """The endpoint variables that the job may spell out, and the names that belong in the environment file."""
    if judge == EMBEDDED or judge.startswith("command:"):
        return {}, []
    name, _, model_id = judge.partition("/")
    if name not in PROVIDERS or not model_id:
        raise UsageError(f"{judge!r} does not name a judge.", "Give embedded, command:PROGRAM or PROVIDER/ID.")
    provider = PROVIDERS[name]
    names = (provider.url_variable, "OLLAMA_HOST") if name == "ollama" else (provider.url_variable,)
    urls = {variable: url for variable in names if (url := os.environ.get(variable, "").strip())}
    # An address with a login, a query or a long opaque part may be a key in itself.
    private = [variable for variable, url in urls.items() if re.search(r"[@?]|\w{20}", url) or redact(url) != url]
    keyless = (name == "ollama" or (name == "chat" and urls)) and not os.environ.get(provider.key_variable)
    public = {variable: url for variable, url in urls.items() if variable not in private}
    return public, private if keyless else [provider.key_variable, *private]


def _minutes(text: str) -> int:
    """The minutes in `30m`, `1h` or `1d`."""
    found = re.fullmatch(r"(\d{1,4}) ?(m|min|h|d)", text.strip().lower())
    if not found or not int(found[1]):
        raise UsageError(f"{text!r} is not an interval.", "Give minutes, hours or days, such as 30m, 1h or 1d.")
    return int(found[1]) * _MINUTES[found[2][0]]


def _write(job: Job) -> Schedule:
    for word in (*job.command, *job.variables.values(), str(job.env_file)):
        if re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", word):
            raise UsageError(f"{word!r} holds a character that a schedule cannot.", "Use a plainer name.")
    return {Scheduler.CRON: _cron, Scheduler.SYSTEMD: _systemd, Scheduler.LAUNCHD: _launchd}[job.kind](job)


def _cron(job: Job) -> Schedule:
    return Schedule(
        line=f"{_cron_times(job.minutes)} {_shell_line(job)}",
        install=["Run `crontab -e` and add the line. Cron mails you whatever a harvest prints."],
        remove="Run `crontab -e` and delete the line.",
    )


def _cron_times(minutes: int) -> str:
    hours, rest = divmod(minutes, 60)
    if not hours and 60 % minutes == 0:
        return f"*/{minutes} * * * *"
    if not rest and 24 % hours == 0:
        # Daily at noon, since cron skips whatever falls due while a laptop sleeps.
        return {1: "0 * * * *", 24: "0 12 * * *"}.get(hours, f"0 */{hours} * * *")
    if minutes == 7 * _MINUTES["d"]:
        return "0 12 * * 1"
    raise UsageError(
        f"Cron cannot repeat evenly every {minutes:,} minutes.",
        "Choose an interval that divides an hour or a day, or 7d, or use --kind systemd or launchd.",
    )


def _shell_line(job: Job) -> str:
    file = _shell_word(str(job.env_file))
    load = f". {file}" if job.env_file_required else f"[ ! -f {file} ] || . {file}"
    variables = " ".join(f"{name}={_shell_word(value)}" for name, value in job.variables.items())
    return f"set -a; {variables}; {load}; exec {' '.join(map(_shell_word, job.command))}"


def _shell_word(word: str) -> str:
    """Cron ends a command at a bare %, and may halve a doubled backslash. A shell reads this form alike either way."""
    parts = filter(None, re.split(r"(%)|(?<=\\)", word))
    return "".join(r"\%" if part == "%" else shlex.quote(part) for part in parts) or "''"


def _systemd(job: Job) -> Schedule:
    program, *arguments = job.command
    # systemd expands $NAME in arguments only, and reads the file's name as a glob.
    words = [program, *(argument.replace("$", "$$") for argument in arguments)]
    env_file = re.sub(r"[*?\[\\]", r"\\\g<0>", str(job.env_file)).replace("%", "%%")
    service = [
        "[Unit]",
        "Description=Harvest notes into souls",
        "",
        "[Service]",
        "Type=oneshot",
        *(f"Environment={_unit_word(f'{name}={value}')}" for name, value in job.variables.items()),
        f"EnvironmentFile={'' if job.env_file_required else '-'}{env_file}",
        f"ExecStart={' '.join(map(_unit_word, words))}",
    ]
    timer = [
        "[Unit]",
        "Description=Harvest notes into souls at intervals",
        "",
        "[Timer]",
        "OnActiveSec=1min",
        f"OnUnitActiveSec={job.minutes}min",
        "",
        "[Install]",
        "WantedBy=timers.target",
    ]
    stem = user_config_path().parents[1] / "systemd" / "user" / job.name
    return Schedule(
        files={f"{stem}.service": "\n".join(service) + "\n", f"{stem}.timer": "\n".join(timer) + "\n"},
        install=[
            "Save the two files under the names shown.",
            f"Run: systemctl --user daemon-reload && systemctl --user enable --now {job.name}.timer",
            "To keep it running while you are logged out, run: loginctl enable-linger",
            f"Read its output with: journalctl --user -u {job.name}",
        ],
        remove=f"Run `systemctl --user disable --now {job.name}.timer` and delete the two files.",
    )


def _unit_word(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return escaped if re.fullmatch(r"[\w/.:=+-]+", word) else f'"{escaped}"'


def _launchd(job: Job) -> Schedule:
    label = f"local.{job.name}"
    path = str(Path.home() / "Library" / "LaunchAgents" / f"{label}.plist")
    log = str(Path.home() / "Library" / "Logs" / f"{job.name}.log")
    settings = {
        "Label": label,
        # launchd reads no environment file, so a shell does.
        "ProgramArguments": ["/bin/sh", "-c", _shell_line(job)],
        "StartInterval": job.minutes * 60,
        "RunAtLoad": True,
        "ProcessType": "Background",
        "StandardOutPath": log,
        "StandardErrorPath": log,
    }
    return Schedule(
        files={path: plistlib.dumps(settings, sort_keys=False).decode()},
        install=[
            f"Save the job as {path}",
            f"Run: launchctl bootstrap gui/$(id -u) {shlex.quote(path)}",
            f"Read its output in {log}",
        ],
        remove=f"Run `launchctl bootout gui/$(id -u)/{label}` and delete the file.",
    )
