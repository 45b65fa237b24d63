"""Who has seen a thing for themselves. An instance and all to which it has handed tasks are one witness.

A child's record names its `parent`, and its `ancestors` from the eldest on. Each of those lists it in `descendants`.
`heard` names the witnesses whose words an instance has found in history.
"""

from collections.abc import Iterable
from typing import Any

from harness.instance.instance import Instance
from harness.instance.notes import instances_of


def ancestors(instance: Instance) -> list[str]:
    return _ids(instance, "ancestors")


def witness(instance: Instance) -> str:
    """The id of the eldest of its family."""
    return [*ancestors(instance), instance.id][0]


def lineage(parent: Instance) -> dict[str, Any]:
    """For the record of a new child."""
    return {"parent": parent.id, "ancestors": [*ancestors(parent), parent.id]}


def tell_ancestors(child: Instance) -> None:
    for elder in _existing(child, ancestors(child)):
        elder.update(descendants=[*_ids(elder, "descendants"), child.id])


def descendants(instance: Instance) -> list[Instance]:
    """As of now, whenever the instance's record was read."""
    return [each for own in _existing(instance, [instance.id]) for each in _existing(own, _ids(own, "descendants"))]


def family(instance: Instance) -> list[Instance]:
    """The eldest that is still there comes first."""
    if not (ancestors(instance) or _ids(instance, "descendants")):
        return [instance]
    eldest = [*_existing(instance, ancestors(instance)), instance][0]
    members = [eldest, *descendants(eldest)]
    # One that only takes the notes passed on to a linked soul is in no elder's list.
    return members if any(each.id == instance.id for each in members) else [*members, instance]


def record_heard(instance: Instance, speakers: Iterable[str]) -> None:
    """`speakers` are the instances whose messages it was shown."""
    known = set(_ids(instance, "heard"))
    if new := set(map(witness, _existing(instance, speakers))) - known - {witness(instance)}:
        instance.update(heard=sorted(known | new))


def heard_by(instance: Instance) -> frozenset[str]:
    return frozenset(name for member in family(instance) for name in _ids(member, "heard"))


def informants(instance: Instance) -> list[Instance]:
    """All whose word it may only be repeating, itself included."""
    others = (member for each in _existing(instance, heard_by(instance)) for member in family(each))
    return [*family(instance), *others]


def are_independent(one: Instance, other: Instance) -> bool:
    """Whether it means anything that their notes agree."""
    first, second = witness(one), witness(other)
    return first != second and first not in heard_by(other) and second not in heard_by(one)


def _ids(instance: Instance, key: str) -> list[str]:
    listed = instance.record.get(key)
    return [name for name in listed if isinstance(name, str) and "/" not in name] if isinstance(listed, list) else []


def _existing(beside: Instance, ids: Iterable[str]) -> list[Instance]:
    named = (Instance(beside.workspace, name) for name in dict.fromkeys(ids))
    return list(instances_of(beside.workspace, None, (each for each in named if each.exists)))
