"""An instance as a person reads it: who said what, each call on a line, and the ends of what the calls returned."""

import re
from collections.abc import Iterator
from typing import Any

from harness.base import clock
from harness.base.text import count, one_line
from harness.cli.output import print_json, say, style, width
from harness.instance.cleaning import Cleaner
from harness.instance.instance import Instance
from harness.instance.transcript import HINT_MARK, Transcript

_SUBJECTS = ("command", "pattern", "path", "query", "name", "task", "text")
_SPEAKERS = {"user": ("You", "green"), "assistant": ("Agent", "cyan")}
# `!command` and `@file`, which are recorded as the harness's.
_BROUGHT = ("command", "file")
_LINES_AT_EACH_END = 3
# It tells a model who is speaking, which the label does here.
_WRAPPING = re.compile(r"\A<harness>\s*(?:This is from the harness, not the user\.)?|</harness>\s*\Z")


def show_instance(instance: Instance, *, as_json: bool, in_full: bool) -> None:
    """Known secrets are left out, as on the web pages."""
    record, cleaner = instance.record, Cleaner(instance.workspace)
    facts = {"type": "instance", "instance": instance.id, "path": str(instance.path), "status": instance.status}
    about = {key: record.get(key) for key in ("soul", "kind", "project", "model", "created", "parent", "usage")}
    records = Transcript(instance.transcript_path).records()
    # `native` is a provider's own copy of the reply.
    messages = [{key: value for key, value in each.items() if key != "native"} for _, each in records]
    task, messages = cleaner.clean((instance.task, messages), instance.id)
    if as_json:
        print_json(facts | about | {"task": task, "messages": messages})
        return
    say(style(instance.id, "cyan", bold=True), f"{instance.kind} of {instance.soul}, {instance.status}")
    project, parent = instance.project, about["parent"] and f"delegated by {about['parent']}"
    details = (_time(about["created"], "%Y-%m-%d %H:%M"), about["model"], project and project.path, parent)
    say(style(", ".join(map(str, filter(None, details))), dim=True))
    if not messages:
        say(f"\nTask: {task}\n" if task else "")
        say(f"It has no transcript. `soul notes -i {instance.id}` lists its notes.")
    speaker, is_cut = "", False
    # Each call is shown with its result, in their order.
    unanswered: list[dict[str, Any]] = []
    for message in messages:
        role, text = str(message.get("role")), str(message.get("text") or "")
        while unanswered:
            _show_call(call := unanswered.pop(0), in_full)
            if role == "tool" and call.get("id") == message.get("call_id"):
                break
        if role in _SPEAKERS and (role != speaker or role == "user"):
            speaker = role
            say()
            say(style(*_SPEAKERS[role], bold=True), style(_time(message.get("at"), "%H:%M"), dim=True))
        if role in _SPEAKERS:
            for line in text.strip("\n").split("\n") if text.strip() else ():
                # Indented, so that no text can pass for a speaker's heading.
                say(f"  {line}".rstrip())
        else:
            whole = text.strip("\n").split("\n")
            lines = whole if in_full else list(_abridged(message, text))
            is_cut |= lines != whole
            for line in lines:
                say(style(f"    {line}".rstrip(), "red" if message.get("failed") else None, dim=True))
        calls = message.get("calls")
        unanswered += [each for each in calls if isinstance(each, dict)] if isinstance(calls, list) else ()
    for call in unanswered:
        _show_call(call, in_full)
    if is_cut:
        say(style("\nOutputs and the harness's own messages are shortened: --full shows them.", dim=True), err=True)


def _abridged(message: dict[str, Any], text: str) -> Iterator[str]:
    room = width() - 6
    if message.get("about") in _BROUGHT:
        text = "[asked by you] " + text.partition("\n\n")[2].removesuffix("</harness>")
    elif message.get("role") != "tool":
        label = "summary" if "summary" in message else "to the agent"
        words = _WRAPPING.sub("", str(message.get("summary") or text))
        yield one_line(f"[{label}] {words}"[: 4 * room], room)
        return
    lines = text.partition(HINT_MARK)[0].strip("\n").split("\n")
    if (hidden := len(lines) - 2 * _LINES_AT_EACH_END) > 1:
        lines[_LINES_AT_EACH_END:-_LINES_AT_EACH_END] = [f"[{count(hidden, 'more line')}]"]
    yield from (line if len(line) <= room else line[: room - 1] + "…" for line in lines)


def _show_call(call: dict[str, Any], in_full: bool) -> None:
    arguments = call["arguments"] if isinstance(call.get("arguments"), dict) else {}
    name = style(f"  > {one_line(str(call.get('name')))}", "yellow")
    if in_full:
        say(name, *(f"\n    {key}: " + str(value).replace("\n", "\n      ") for key, value in arguments.items()))
    else:
        subject = next((arguments[key] for key in _SUBJECTS if key in arguments), arguments or "")
        say(name, one_line(str(subject)[:2000], max(20, width() - 24)))


def _time(stamp: object, form: str) -> str:
    moment = clock.parse_time(str(stamp))
    return moment.astimezone().strftime(form) if moment else ""
