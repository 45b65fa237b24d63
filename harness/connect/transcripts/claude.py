"""Claude Code's transcript. Its format is internal, so whatever is not known is passed over."""

from harness.connect.transcripts import records
from harness.connect.transcripts.records import Record

_NOT_TYPED = ("isMeta", "isSidechain", "isCompactSummary", "isVisibleInTranscriptOnly", "isSynthetic", "toolUseResult")


def describe(line: Record) -> Record | None:
    """What this line says of its session, if it is recognisably one of Claude Code's."""
    is_message = line.get("type") in ("user", "assistant") and isinstance(line.get("message"), dict)
    if not is_message and not ("sessionId" in line and "type" in line):
        return None
    return {"id": line.get("sessionId"), "cwd": line.get("cwd"), "complete": is_message}


def convert(line: Record) -> list[Record]:
    kind, message, attachment = line.get("type"), line.get("message"), line.get("attachment")
    if kind == "attachment" and isinstance(attachment, dict):
        # What the user types while the agent is at work is stored like this.
        is_prompt = attachment.get("type") == "queued_command" and attachment.get("commandMode", "prompt") == "prompt"
        is_typed = is_prompt and _is_typed(line) and _is_typed(attachment)
        return records.user(records.texts(attachment.get("prompt"))) if is_typed else []
    if kind not in ("user", "assistant") or not isinstance(message, dict):
        return []
    content = records.blocks(message.get("content"))
    if kind == "assistant":
        uses = (block for block in content if block.get("type") == "tool_use")
        calls = [records.call(use.get("id"), str(use.get("name")), use.get("input")) for use in uses]
        return [] if line.get("isApiErrorMessage") else records.assistant("\n".join(records.texts(content)), calls)
    results = [
        records.result(
            each.get("tool_use_id"), "\n".join(records.texts(each.get("content"))), bool(each.get("is_error"))
        )
        for each in content
        if each.get("type") == "tool_result"
    ]
    return results or (records.user(records.texts(content)) if _is_typed(line) else [])


def _is_typed(line: Record) -> bool:
    origin = line.get("origin")
    sender = origin.get("kind") if isinstance(origin, dict) else origin
    return sender in (None, "human") and not any(line.get(flag) for flag in _NOT_TYPED)
