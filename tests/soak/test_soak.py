import random
import subprocess
import sys
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from tests.soak.world import check, judge, make_machines, new_claim, settle

sides = st.integers(0, 1)


def test_a_short_storm():
    command = [sys.executable, "-m", "tests.soak.storm", "--kills", "15", "--workers", "3"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "accounted for exactly once" in done.stdout


class TwoClones(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.machines = make_machines(Path(self.folder.name))
        self.acknowledged = {machine: [] for machine in self.machines}
        self.chance = random.Random(0)
        self.claims = []

    @rule(side=sides, related=st.booleans(), harvesting=st.booleans())
    def capture(self, side, related, harvesting):
        words = new_claim(self.chance).split()
        if related and self.claims:
            words[:4] = self.chance.choice(self.claims).split()[:4]
        self.claims.append(" ".join(words))
        machine = self.machines[side]
        self.acknowledged[machine].append(machine.run("capture", self.claims[-1]).json["note"])
        if harvesting:
            self.harvest(side)

    @precondition(lambda self: self.claims)
    @rule(side=sides)
    def harvest(self, side):
        self.machines[side].run("harvest", "--judge", judge(honest=True))

    @precondition(lambda self: self.claims)
    @rule(side=sides, action=st.sampled_from(["accept", "reject", "revert"]), which=st.integers(0, 5))
    def review(self, side, action, which):
        machine = self.machines[side]
        choices = (machine.proposals() if action != "revert" else []) or machine.recent_commits()
        assert machine.run(action, choices[which % len(choices)], code=None).code in (0, 1, 3)

    @rule(side=sides, corrupting=st.booleans())
    def sync(self, side, corrupting):
        if corrupting:
            self.machines[side].corrupt_caches(self.chance)
        assert self.machines[side].run("sync", code=None).code in (0, 3)

    def teardown(self):
        with self.folder:
            settle(self.machines)
            for machine, notes in self.acknowledged.items():
                check(machine, notes)


def test_any_order_of_operations_accounts_for_every_note():
    quick = settings(max_examples=5, stateful_step_count=20, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(TwoClones, settings=quick)
