"""Runs in a peer's own environment: does the [action, text] pairs on stdin, and prints how long each took."""

import asyncio
import json
import os
import sys
import time
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from pathlib import Path
from uuid import uuid4

Action = Callable[[str, str], Awaitable[object]]


def mem0() -> Action:
    from mem0 import Memory

    # The very model and code that we use.
    sys.path.append(str(Path(__file__).parents[1]))
    from harness.search.embedding import load_embedder, unavailable_reason

    embedder = load_embedder() or sys.exit(f"There are no vectors, because {unavailable_reason()}.")
    # Never contacted: nothing is inferred, and the embedder is replaced below.
    unused = {"provider": "openai", "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:1"}}
    store = {"path": str(Path.home() / "store"), "on_disk": True, "embedding_model_dims": 384}
    memory = Memory.from_config(
        {"llm": unused, "embedder": unused, "vector_store": {"provider": "qdrant", "config": store}}
    )
    memory.embedding_model.embed = lambda text, *rest, **options: embedder.embed([text])[0].tolist()

    async def act(action: str, text: str) -> object:
        if action == "add":
            return memory.add(text, user_id="bench", infer=False)
        return memory.search(text, filters={"user_id": "bench"})

    return act


def basic_memory() -> Action:
    from basic_memory.config import ConfigManager
    from basic_memory.mcp.tools import search_notes, write_note
    from basic_memory.services.initialization import ensure_initialization

    ensure_initialization(ConfigManager().config)

    async def act(action: str, text: str) -> object:
        return await (write_note(f"Note {uuid4().hex}", text, "notes") if action == "add" else search_notes(text))

    return act


async def measure(act: Action, package: str) -> None:
    times: dict[str, list[float]] = {}
    for action, text in json.load(sys.stdin):
        start = time.perf_counter()
        await act(action, text)
        times.setdefault(action, []).append(time.perf_counter() - start)
    print(json.dumps({"version": version(package), **times}), flush=True)
    os._exit(0)  # Shutting down is not counted against them.


if __name__ == "__main__":
    asyncio.run(measure(mem0(), "mem0ai") if sys.argv[1] == "mem0" else measure(basic_memory(), "basic-memory"))
