"""The search behind `recall`: the entries, and the lines of memory.md, which a prompt has whole anyway."""

from harness.base.project import Project
from harness.base.text import fold
from harness.formats.entry import Entry
from harness.formats.memory_lines import PATH, statements
from harness.search.database import Database, Progress
from harness.search.index import SMALL_BACKLOG, Index
from harness.search.lookout import Asked
from harness.search.memory_cache import LINES, lines_path, memory_of
from harness.search.reader import Hit, Reader
from harness.search.rows import replace_rows
from harness.search.shelf import text_hash
from harness.soul.soul import Soul

_EMBEDDING_SECONDS = 5


def recall(
    soul: Soul, query: str, project: Project | None, k: int, *, lexical: bool = False, progress: Progress | None = None
) -> list[Hit]:
    with _WithMemory(soul, progress, linked=True) as index:
        for member in () if lexical else index._members().values():
            if isinstance(member, _Lines) and member.backlog() > SMALL_BACKLOG // 2:
                member.embed(_EMBEDDING_SECONDS)
        return index.search(query, project, k, lexical=lexical)


class _WithMemory(Index):
    _asked = Asked.RECALL

    def _members(self) -> dict[str, Index]:
        members = super()._members()
        for name, index in list(members.items()):
            if name + LINES not in self._linked and (text := memory_of(index.soul.path)):
                self._linked[name + LINES] = _Lines(index.soul, text)
        return members | {name: index for name, index in self._linked.items() if name.endswith(LINES)}


class _Lines(Index):
    def __init__(self, soul: Soul, text: str) -> None:
        super().__init__(soul)
        self.path, self._text = lines_path(soul.workspace, soul.name), text

    def _fresh(self) -> Reader:
        self._database = self._database or Database(None if self.in_memory else self.path)
        if not self._database.reflects(self._text):
            entries = [
                Entry(f"{PATH}/{text_hash(fold(line.text))}", {"title": line.text, "tags": [line.section]}, line.text)
                for line in statements(self._text)
            ]
            with self._database.writing() as sql:
                replace_rows(sql, self.soul, [entry.changed(description=entry.body) for entry in entries])
                sql.execute("INSERT OR REPLACE INTO facts VALUES ('state', ?)", (self._text,))
        return Reader(self._database)
