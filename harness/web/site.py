"""The templates, the site, one request's view of it, and one page of a long list."""

import secrets
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar
from urllib.parse import parse_qsl, quote, unquote, urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from starlette.responses import HTMLResponse, RedirectResponse, Response

from harness.base.clock import parse_time
from harness.base.errors import UsageError
from harness.base.project import Project
from harness.base.text import count, printable, shorten
from harness.formats.entry import KINDS, Scope
from harness.soul.links import split_name
from harness.soul.soul import Soul
from harness.web.markup import markdown, patch_lines, with_code, word_diff
from harness.web.tab import Draft, Notice, Tab
from harness.web.tend_job import TendJob

T = TypeVar("T")
Choice = TypeVar("Choice", bound=StrEnum)

PAGE_SIZE = 30


def _finalize(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _local(time: object, layout: str = "%-d %b %Y, %H:%M") -> str:
    moment = time if isinstance(time, datetime) else parse_time(str(time))
    try:
        return moment.astimezone().strftime(layout) if moment else ""
    except (ValueError, OverflowError):
        return str(time)


# Every value that a template prints is escaped, with its control characters spelled out.
_templates = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_finalize,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "count": count,
    "local": _local,
    "markdown": markdown,
    "patch_lines": patch_lines,
    "person": lambda actor: str(actor).removeprefix("human:"),
    "shorten": shorten,
    "with_code": with_code,
    "word_diff": word_diff,
}


@dataclass
class Site:
    soul: Soul
    project: Project | None
    token: str
    # Only those that have sent a form.
    tabs: dict[str, Tab] = field(default_factory=dict)
    deciding: threading.Lock = field(default_factory=threading.Lock)
    # The latest that a page started.
    tend_job: TendJob | None = None

    def url(self, path: str, /, **query: object) -> str:
        fields = {name: value for name, value in query.items() if value} | {"token": self.token}
        return f"{quote(path, errors='replace')}?{urlencode(fields, errors='replace')}"


@dataclass(frozen=True)
class Visit:
    site: Site
    path: str
    # The query string, the form and the parts of the path.
    fields: Mapping[str, str]
    # The page that the person is on, with its filters: a form sends it along as `back`.
    place: str = ""

    @property
    def soul(self) -> Soul:
        return self.site.soul

    @cached_property
    def tab_id(self) -> str:
        """It travels in each URL, since tabs share their cookies. A page opened without one starts a new tab."""
        return self.get("tab") or secrets.token_hex(6)

    @cached_property
    def tab(self) -> Tab:
        return self.site.tabs.get(self.tab_id) or Tab()

    def url(self, path: str, /, **query: object) -> str:
        return self.site.url(path, **query, tab=self.tab_id)

    def get(self, name: str) -> str:
        return self.fields.get(name, "").strip()

    def required(self, name: str) -> str:
        if not self.get(name):
            raise UsageError(f"The form has no `{name}`.", "Load the page again.")
        return self.get(name)

    def choice(self, name: str, choices: type[Choice]) -> Choice | None:
        try:
            return choices(self.get(name)) if self.get(name) else None
        except ValueError:
            raise UsageError(f"{self.get(name)!r} is no {name}.", f"Give one of: {', '.join(choices)}.") from None

    def versions(self, prefix: str) -> dict[str, str]:
        """Of a form about several things, whose fields are `PREFIX:NAME=VERSION`."""
        named = ((name.partition(":"), version) for name, version in self.fields.items())
        return {name: version for (start, _, name), version in named if start == prefix and name}

    @property
    def page_number(self) -> int:
        given = self.get("page")
        return max(1, int(given)) if given.isdecimal() and len(given) < 9 else 1

    def show(self, template: str, /, *, code: int = 200, **values: Any) -> Response:
        shared = {"site": self.site, "url": self.url, "visit": self, "news": self.tab.take_news()}
        return HTMLResponse(_templates.get_template(template).render(shared | values), code)

    def go_to(self, path: str, /, **query: object) -> Response:
        return RedirectResponse(self.url(path, **query), 303)

    def go_back(self, place: str = "", row: str = "") -> Response:
        """To the page that held the form, and never off this server."""
        path, _, query = (place or self.place).partition("?")
        address = self.site.url(f"/{unquote(path).lstrip('/')}", **dict(parse_qsl(query), tab=self.tab_id))
        return RedirectResponse(address + (f"#{quote(row)}" if row else ""), 303)

    def refuse(self, reason: str, item: str = "") -> None:
        """The next page shows the reason beside the item, and the form as it was filled in."""
        self.tab.draft = Draft(item := self.get("about") or item, self.fields)
        self.tab.notices.append(Notice(reason, True, item))


def place_of(path: str, query: Mapping[str, object]) -> str:
    kept = {name: value for name, value in query.items() if value and name not in ("token", "tab")}
    return f"{quote(path, errors='replace')}?{urlencode(kept, errors='replace')}"


_templates.globals |= {"place_of": place_of, "split_name": split_name, "KINDS": KINDS, "SCOPES": list(Scope)}


@dataclass(frozen=True)
class Page(Generic[T]):
    rows: Sequence[T]
    number: int
    has_more: bool
    # None where counting would mean reading everything.
    last: int | None = None


def page_of(rows: Sequence[T], number: int, size: int = PAGE_SIZE) -> Page[T]:
    """A number past the end gives the last page."""
    last = max(1, -(-len(rows) // size))
    number = min(number, last)
    return Page(rows[(number - 1) * size : number * size], number, number < last, last)
