"""One clone merges or moves entries while another goes on using them."""

import pytest

from harness.soul.history import Timeline
from harness.soul.rejections import rejections
from tests.support.tendings import KEY, propose_merge, propose_move
from tests.sync.test_decisions import converge, waiting

PORT = "The staging database listens on port 5433."
TLS = "Connections to staging need TLS."
BOTH = f"{PORT} {TLS}"
slow = pytest.mark.slow


@pytest.fixture
def shared(team):
    port, tls = team.first.learn(PORT), team.first.learn(TLS)
    team.first.sync()
    return team.first, team.clone("second"), port, tls


def tend(machine, action, port, tls):
    """Returns the path that now holds the claim of `tls`."""
    if action == "move":
        proposal, path = propose_move(machine.soul, tls["path"], "staging")
    else:
        proposal, path = propose_merge(machine.soul, port["path"], tls["path"], body=BOTH), port["path"]
    machine.run("accept", proposal)
    return path


def cases(*, quick=()):
    found = [(action, order) for action in ("merge", "move") for order in (1, -1)]
    marked = [pytest.param(*each, marks=() if each == quick else slow) for each in found]
    return pytest.mark.parametrize(("action", "order"), marked)


@cases(quick=("merge", 1))
def test_a_source_and_an_acceptance_follow_the_entry(shared, action, order):
    first, second, port, tls = shared
    heir = tend(first, action, port, tls)
    claims = first.claims()
    again = second.learn("TLS it is, for staging.", outcome="merge", target=tls["path"])
    second.run("accept", tls["commit"])
    assert converge(*(first, second)[::order]) == [0, 0]
    assert (first.claims(), first.proposals(), rejections(first.soul)) == (claims, [], [])
    assert again["note"] in first.soul.entry(heir).source_notes
    assert tls["path"] not in [item["path"] for item in waiting(first)]


@cases()
def test_new_wording_is_not_lost(shared, action, order):
    first, second, port, tls = shared
    tend(first, action, port, tls)
    second.run("accept", tls["commit"], "--as", "Staging needs TLS 1.3.")
    converge(*(first, second)[::order])
    if action == "move":
        assert (first.claims(), first.proposals()) == (["Staging needs TLS 1.3.", PORT], [])
    else:
        (conflict,) = first.proposals()
        if "Staging needs TLS 1.3." not in first.claims():
            first.run("accept", conflict)
        assert first.claims() == ["Staging needs TLS 1.3.", BOTH]


@cases()
def test_a_rejected_claim_does_not_live_on_in_what_it_became(shared, action, order):
    first, second, port, tls = shared
    tend(first, action, port, tls)
    second.run("reject", tls["commit"])
    converge(*(first, second)[::order])
    assert first.claims() == [PORT]
    assert first.proposals()


@slow
def test_a_rejected_tending_is_known_in_every_clone_and_withholds_nothing(shared):
    first, second, port, tls = shared
    first.run("reject", propose_merge(first.soul, port["path"], tls["path"]))
    second.run("accept", port["commit"])
    assert converge(first, second) == [0, 0]
    assert (second.claims(), Timeline(second.soul).turned_down()) == ([TLS, PORT], {KEY})


@cases()
def test_two_clones_that_tend_alike_agree(shared, action, order):
    first, second, port, tls = shared
    for machine in (first, second):
        tend(machine, action, port, tls)
    claims = first.claims()
    assert converge(*(first, second)[::order]) == [0, 0]
    assert first.claims() == claims
