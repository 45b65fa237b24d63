"""The links between a soul's files: which lead nowhere, and where their targets went."""

import os
import posixpath
from collections import defaultdict
from functools import cached_property
from urllib.parse import unquote

from harness.formats.links import ELSEWHERE, link_to, resolve, retarget, signed_like, targets
from harness.soul.soul import Soul

__all__ = ["Links", "resolve", "retarget", "signed_like", "targets"]


class Links:
    def __init__(self, soul: Soul) -> None:
        self._soul = soul

    def broken(self, path: str, text: str) -> list[str]:
        """Only links to markdown count: any other may mean a file of the project."""
        ours = (target for target in targets(text) if target.endswith(".md") and not ELSEWHERE.match(target))
        return [target for target in ours if not self._leads_somewhere(path, target)]

    def moved(self, path: str, target: str) -> str:
        """The link as it should be, where exactly one entry has that file name; else empty."""
        found = self._by_name.get(posixpath.basename(unquote(target)), [])
        return link_to(found[0], path, target) if len(found) == 1 and found[0] != path else ""

    def _leads_somewhere(self, path: str, target: str) -> bool:
        place = resolve(path, target)
        spellings = (place, place.removeprefix("knowledge/")) if target.startswith("/") else (place,)
        return place.startswith("../") or any(os.path.lexists(self._soul.path / each) for each in spellings)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path, item in self._soul.entry_files():
            if path.startswith("knowledge/"):
                paths[item.name].append(path)
        return paths
