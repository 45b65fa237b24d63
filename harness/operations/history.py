"""The tool `search_history`: what was said in a project's earlier runs and chats, to this soul."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import log
from typing import TYPE_CHECKING

from harness.agent.session import Session
from harness.agent.tool_specs import sections, spec_of
from harness.base.bundled import load_prompt
from harness.base.text import count, printable
from harness.instance.evidence import excerpt
from harness.instance.witnesses import record_heard
from harness.loop.agent import Tool, ToolError
from harness.search.words import terms

if TYPE_CHECKING:
    from harness.chat.memory_db import Said

WORDS = "agents/instance/reach.md"

_MOST_HITS = 6
_SHOWN_OF_A_HIT, _SHOWN_BESIDE = 1000, 400


def search_history_tool(session: Session) -> Tool:
    def search_history(query: str) -> str:
        return _search(session, query)

    words = sections(load_prompt(WORDS, session.soul.workspace.root, souls=""))
    return Tool(spec_of(search_history, words), search_history)


def _search(session: Session, query: str) -> str:
    if not terms(query):
        raise ToolError("The query has no word to search for.", "Give a name, a term or a piece of an error.")
    talks = _talks(session)
    hits = _ranked(talks, query)
    if not hits:
        return f"Nothing matches, in {count(len(talks), 'earlier conversation')} of this project."
    chosen: dict[str, set[int]] = defaultdict(set)
    for instance, place in hits[:_MOST_HITS]:
        chosen[instance].add(place)
    if not session.is_incognito:
        record_heard(session.instance, chosen)
    passages = [_passage(talks[instance], places, query) for instance, places in chosen.items()]
    if len(hits) > _MOST_HITS:
        passages.append(f"These are the best {_MOST_HITS} of {len(hits):,} messages. More words narrow the search.")
    return printable("\n\n".join(passages))


def _talks(session: Session) -> dict[str, list["Said"]]:
    """Of its own conversation, only what a summary has replaced: the model has the rest before it."""
    from harness.chat.memory_db import MemoryDb

    instance, project = session.instance, session.instance.project
    talks: dict[str, list[Said]] = defaultdict(list)
    for said in MemoryDb(instance.workspace).history(instance.soul, project.with_root(), 0) if project else ():
        talks[said.session_id].append(said)
    own = talks.pop(instance.id, [])
    in_view = {message.text for message in session.conversation.messages}
    if session.conversation.summary and (folded := [said for said in own if said.content not in in_view]):
        talks[instance.id] = folded
    return talks


def _ranked(talks: dict[str, list["Said"]], query: str) -> list[tuple[str, int]]:
    """Rare words count most, and of equal hits the newest comes first. A hit is at least half as good as the best."""
    wanted = set(terms(query))
    held = {
        (instance, place): wanted.intersection(terms(said.content, characters=True))
        for instance, talk in talks.items()
        for place, said in enumerate(talk)
    }
    holders = Counter(word for words in held.values() for word in words)
    scores = {key: sum(log(1 + len(held) / holders[word]) for word in sorted(words)) for key, words in held.items()}
    best = max(scores.values(), default=0)
    hits = (key for key, score in scores.items() if score and score >= best / 2)
    return sorted(hits, key=lambda key: (scores[key], talks[key[0]][key[1]].timestamp or "", key), reverse=True)


def _passage(talk: Sequence["Said"], hits: set[int], query: str) -> str:
    shown = sorted({near for place in hits for near in (place - 1, place, place + 1) if 0 <= near < len(talk)})
    lines = [f"Instance {talk[0].session_id}"]
    for place in shown:
        said, is_hit = talk[place], place in hits
        if place > shown[0] and place - 1 not in shown:
            lines.append("  …")
        # Indented, so that no line of a message can pass for another message.
        text = "\n    ".join(excerpt(said.content, query, _SHOWN_OF_A_HIT if is_hit else _SHOWN_BESIDE).splitlines())
        lines.append(f"{'>' if is_hit else ' '} {(said.timestamp or 'undated')[:10]} {said.role}: {text}")
    return "\n".join(lines)
