from harness.base.project import as_project
from harness.curate.tending.change import Change, TendAction
from harness.curate.tending.gate import problems
from harness.formats.entry import Entry

SAID = "The registry throttles pushes."
SHOP, BLOG = ({"scope": "project", "project": {"remote": f"example.org/{name}"}} for name in ("shop", "blog"))
MACHINE = {"scope": "machine", "project": as_project("laptop").as_dict()}
SKILL = {"title": "Push", "description": "Use when the registry throttles pushes.", "body": f"1. {SAID}"}


def remedy(new):
    return {"remedy": {"change": "option", "program": "pip", "new": new}}


def refusal(the_soul, action, *entries, **fields):
    made = [
        Entry(f"knowledge/lessons/{n}.md", each, each.pop("body", SAID)) for n, each in enumerate(map(dict, entries))
    ]
    return " ".join(problems(the_soul, Change(TendAction(action), tuple(made), "A reason.", **fields)))


REFUSED = [
    ("merge", [SHOP, BLOG], {}, "scopes differ"),
    ("merge", [SHOP, {}], {}, "scopes differ"),
    ("merge", [{}, SHOP], {"body": f"{SAID} Again."}, "scopes differ"),
    ("skill", [{}, SHOP], SKILL, "scopes differ"),
    ("widen", [SHOP, SHOP], {}, "two or more projects"),
    ("widen", [SHOP, MACHINE], {}, "two or more projects"),
    ("widen", [SHOP, BLOG | {"body": "Logs rotate daily."}], {"body": f"{SAID} Logs rotate daily."}, "is not in"),
    ("settle", [SHOP, BLOG | {"body": "It does not."}], {}, "scopes differ"),
    ("settle", [SHOP, {"body": "It does not."}], {}, "scopes differ"),
    ("settle", [{}, {}], {}, "nothing to settle"),
    ("settle", [{}, {"body": "It does not."}], {"passage": "Elsewhere."}, "exactly once"),
    ("merge", [{}, {"type": "Preference"}], {}, "is a preference"),
    ("merge", [{"type": "State"}, {}], {}, "part of a state"),
    ("merge", [remedy("--user"), remedy("--pre")], {}, "different remedies"),
    ("skill", [{}, {"pinned": True}], SKILL, "pinned"),
    ("skill", [{}, {}], SKILL | {"description": "Pushes."}, "when to use it"),
    ("merge", [{"title": "Staging registry"}, {"title": "Production registry"}], {}, "Production registry"),
    ("merge", [{}, {"body": "[The registry](mirror.md) throttles pushes."}], {}, "link to mirror.md"),
    ("merge", [{}, {}], {"body": f"{SAID} I saw that today on my branch."}, "one run"),
    ("merge", [{}], {}, "two or more"),
    ("merge", [{}, {}], {"keep": "knowledge/other.md"}, "`keep`"),
    ("move", [{}], {"section": "../outside"}, "`sections`"),
]
PASSED = [
    ("merge", [{}, SHOP], {}),
    ("widen", [SHOP, BLOG], {}),
    ("skill", [SHOP, SHOP], SKILL),
    ("settle", [{}, SHOP | {"body": "It does not."}], {}),
    ("move", [{}], {"section": "decisions"}),
]


def test_the_gate_holds_a_change_to_scope_kind_and_facts(the_soul):
    for action, entries, fields, problem in REFUSED:
        assert problem in refusal(the_soul, action, *entries, **fields), (action, entries, fields)
    for action, entries, fields in PASSED:
        assert refusal(the_soul, action, *entries, **fields) == ""


def test_a_malformed_entry_is_tended_only_where_all_of_it_was_read(the_soul):
    def merging(header):
        path = "knowledge/lessons/odd.md"
        (the_soul.path / path).write_text(f"---\n{header}\n---\n\n{SAID}\n")
        entries = (the_soul.entry(path), Entry("knowledge/lessons/twin.md", {}, SAID))
        return " ".join(problems(the_soul, Change(TendAction.MERGE, entries, "A reason.")))

    assert merging("title: Registry: throttles pushes") == ""
    assert "malformed" in merging("tags: [never closed")
