"""The messages that the model sees next, kept in step with the transcript so that a kill at any moment loses none."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from harness.base import notices
from harness.base.bundled import load_prompt
from harness.base.files import MIB
from harness.base.text import estimate_tokens, keep_ends, one_line
from harness.instance.instance import Instance
from harness.instance.transcript import Transcript, spell_call
from harness.loop.agent import Event, Replied, ToolFinished, repair
from harness.providers.messages import Message, Request, Stop, ToolResult, Usage
from harness.providers.model import ContextOverflowError, Model, ModelError

# More than any model's context. Only a transcript that was never summarised gets near it.
_MOST_RESUMED = 8 * MIB

_SHOWN_OF_A_TOOL = 2_000
_SHOWN_OF_A_MESSAGE = 12_000
_LARGEST_REQUEST = 240_000
_SMALLEST_REQUEST = 1_000


class Conversation:
    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        # The running summary. Where there is one, the first message is the harness handing it over.
        self.summary = ""
        # What the person said in a turn that the summary has cut in two.
        self._requests: list[str] = []
        self.messages: list[Message] = []
        self.is_partial = False
        self._load()

    @property
    def start(self) -> int:
        """Where the messages that stand word for word begin."""
        return 1 if self.summary else 0

    def spoken(self) -> list[int]:
        """The places of what the person said and the assistant answered. Work with tools is neither."""
        places = range(self.start, len(self.messages))
        return [place for place in places if _is_request(self.messages[place]) or _is_answer(self.messages[place])]

    def turn_at(self, place: int) -> int:
        """Where the turn that holds this message began. Only an answer ends a turn, so "go on" begins none."""
        while place > self.start and not (self.messages[place].role == "user" and _is_answer(self.messages[place - 1])):
            place -= 1
        return max(place, self.start)

    def requests_before(self, cut: int) -> list[str]:
        """The person's words that a cut here would take from the turn in progress."""
        turn = self.turn_at(len(self.messages) - 1)
        requests = self._requests if turn == self.start else []
        requests = requests + [message.text for message in self.messages[turn:cut] if _is_request(message)]
        # Only the latest is whole at any length, or a paste that never fitted would block every later message.
        whole = len(requests) - (not any(map(_is_request, self.messages[cut:])))
        return [keep_ends(text, _SHOWN_OF_A_MESSAGE) for text in requests[:whole]] + requests[whole:]

    def add(self, role: Literal["user", "harness", "assistant"], text: str, **marks: object) -> None:
        """To a provider the harness is the user. The transcript tells them apart, and the harvest relies on it."""
        self.transcript.append({"role": role, "text": text, **marks})
        self.messages.append(
            Message("assistant" if role == "assistant" else "user", text, is_harness=role == "harness")
        )

    def save(self, event: Event) -> None:
        """The loop appends its own messages. Each result is saved as it comes, not when all calls have finished."""
        if isinstance(event, Replied):
            self.transcript.append(event.reply.message.as_dict() | {"usage": event.reply.usage.as_dict()})
        elif isinstance(event, ToolFinished):
            call, result = event.call, event.result
            about = {"call_id": call.id, "name": call.name, "failed": result.is_error}
            self.transcript.append({"role": "tool", "text": result.text, **about})

    def replace_before(self, cut: int, summary: str, handover: str) -> None:
        kept, requests = self.messages[cut:], self.requests_before(cut)
        about = {"summary": summary, "kept": sum(map(_counts, kept)), "requests": requests}
        self.transcript.append({"role": "harness", "text": handover, **about})
        self.summary, self._requests = summary, requests
        self.messages[:] = [Message("user", handover, is_harness=True), *kept]

    def _load(self) -> None:
        newest_first: list[Message] = []
        handover: list[Message] = []
        wanted, end = -1, self.transcript.size
        for offset, record in self.transcript.records_backwards():
            if end - offset > _MOST_RESUMED:
                self.is_partial = True
                break
            if "summary" in record:
                if not handover and isinstance(record.get("kept"), int) and record["summary"] and record.get("text"):
                    self.summary, wanted = str(record["summary"]), record["kept"]
                    handover = [Message("user", str(record["text"]), is_harness=True)]
                    requests = record.get("requests")
                    self._requests = list(map(str, requests)) if isinstance(requests, list) else []
            elif message := self._message(offset, record):
                newest_first.append(message)
                wanted -= _counts(message)
            if wanted == 0:
                break
        self.messages = repair([*handover, *reversed(newest_first)])
        self.is_partial = not handover and (self.is_partial or any(m.role != "user" for m in self.messages[:1]))

    def _message(self, offset: int, record: dict[str, Any]) -> Message | None:
        role, text = record.get("role"), record.get("text")
        try:
            if not isinstance(text, str):
                return None
            if role == "tool":
                return Message("tool", results=(ToolResult(str(record["call_id"]), text, bool(record.get("failed"))),))
            if role == "assistant":
                return Message.from_dict(record)
        except (KeyError, TypeError, AttributeError):
            notices.warn(f"{self.transcript.path} has a damaged record at byte {offset}, which is left out.")
            return None
        return Message("user", text, is_harness=role == "harness") if role in ("user", "harness") else None


def _is_request(message: Message) -> bool:
    return message.role == "user" and not message.is_harness


def _is_answer(message: Message) -> bool:
    return message.role == "assistant" and not message.calls and bool(message.text.strip())


def _counts(message: Message) -> bool:
    """Results and empty replies are not counted in `kept`: a repair changes their number."""
    return bool(message.calls or message.text.strip())


class Compactor:
    """Folds the oldest messages into a running summary. The transcript keeps them all."""

    def __init__(
        self, instance: Instance, conversation: Conversation, model: Model, spend: Callable[[Usage], None]
    ) -> None:
        self._instance, self._conversation, self._model, self._spend = instance, conversation, model, spend
        self._request_size = _LARGEST_REQUEST
        self.output_tokens: int | None = None

    def fold(self, keep: int) -> int:
        """Folds whole turns, and returns how many messages that was. A failure changes nothing.

        The last `keep` of what was spoken stay word for word, and so does the last turn with all that it read.
        """
        conversation = self._conversation
        kept = conversation.spoken()[-max(keep, 1) :]
        return self._fold_before(conversation.turn_at(kept[0])) if kept else 0

    def shrink(self) -> int:
        """Folds about three quarters by size. A message that is still to be answered always stays.

        The turn in progress is cut only where the turns before it would free too little.
        """
        conversation = self._conversation
        messages, start = conversation.messages, conversation.start
        sizes = [size_in_tokens(message) for message in messages[start:]]
        quarter = room = sum(sizes) // 4
        cut = len(messages) - (bool(sizes) and messages[-1].role == "user")
        for place in reversed(range(start, len(messages))):
            if (room := room - sizes[place - start]) < 0:
                break
            if messages[place].role != "tool":
                cut = place
        turn = conversation.turn_at(len(messages) - 1)
        return self._fold_before(min(cut, turn) if sum(sizes[: turn - start]) > quarter else cut)

    def handover(self, summary: str, requests: Sequence[str] = ()) -> str:
        task, state = self._instance.task, keep_ends(self._instance.written_state, _SHOWN_OF_A_MESSAGE) or "(empty)"
        if task and task not in requests:
            requests = [keep_ends(task, _SHOWN_OF_A_MESSAGE), *requests]
        asked = self._prompt("agents/instance/summary-task.md", task="\n\n".join(requests)) if requests else ""
        return self._prompt("agents/instance/summary.md", task=asked, summary=summary, state=state)

    def _fold_before(self, cut: int) -> int:
        conversation = self._conversation
        folded = conversation.messages[conversation.start : cut]
        if folded:
            summary = self._summarise(conversation.summary, "\n\n".join(_spell(folded)))
            conversation.replace_before(cut, summary, self.handover(summary, conversation.requests_before(cut)))
        return len(folded)

    def _summarise(self, summary: str, text: str) -> str:
        """In as many pieces as it takes: what overflowed the model once does not fit into one request."""
        system = [self._prompt("agents/summariser/AGENT.md")]
        while text:
            piece = text[: self._request_size]
            question = self._prompt("agents/summariser/request.md", summary=summary or "(none)", messages=piece)
            request = Request(system, [Message("user", question)], max_output_tokens=self.output_tokens)
            try:
                reply = self._model.complete(request)
            except ModelError as error:
                self._spend(error.usage)
                if not isinstance(error, ContextOverflowError) or len(piece) <= _SMALLEST_REQUEST:
                    raise
                self._request_size = len(piece) // 2
                continue
            self._spend(reply.usage)
            summary, text = reply.message.text.strip(), text[len(piece) :]
            if not summary or reply.stop == Stop.REFUSAL:
                why = f": {one_line(summary, 300)}" if summary else "."
                raise ModelError(f"{self._model.name} gave no summary{why}", "Try again, or choose another model.")
        return summary

    def _prompt(self, path: str, **values: str) -> str:
        return load_prompt(path, self._instance.workspace.root, **values)


def size_in_tokens(message: Message) -> int:
    texts = [message.text, *(str(call.arguments) for call in message.calls), *(each.text for each in message.results)]
    return sum(map(estimate_tokens, texts)) + 4 * len(texts)


def _spell(messages: Sequence[Message]) -> Iterator[str]:
    for message in messages:
        if message.text.strip():
            role = "harness" if message.is_harness else message.role
            text = message.text if role == "user" else keep_ends(message.text, _SHOWN_OF_A_MESSAGE)
            # The harness brings in files and output, which are indented like a result.
            yield f"[{role}] " + (text.replace("\n", "\n  ") if message.is_harness else text)
        for call in message.calls:
            yield f"[call] {keep_ends(spell_call(call.name, call.arguments), _SHOWN_OF_A_TOOL)}"
        for result in message.results:
            # Indented, so that no line of a file can pass for a message.
            output = keep_ends(result.text, _SHOWN_OF_A_TOOL).replace("\n", "\n  ")
            yield f"[{'error' if result.is_error else 'result'}] {output}"
