"""The reader's commands say what a linked soul holds."""

from tests.support.cli import soul
from tests.support.harvesting import capture

VPN = "Deploys need the VPN to be switched on first."


def test_memory_and_forget_name_the_linked_soul(dev):
    soul("remember", "I prefer British spelling.", "-s", "dev")
    said = soul("memory").out
    assert "soul memory -s dev" in said and "Nothing is remembered" not in said
    assert "soul forget British -s dev" in soul("forget", "British", code=1).err
    soul("remember", "British ports come first.")
    assert "soul forget British -s dev" in soul("forget", "British").out


def test_a_repeat_of_a_linked_entry_is_said_to_be_held_there(dev):
    path = soul("teach", "Seen.", VPN, "-s", "dev", "--json").json["path"]
    assert f"soul forget {path} -s dev" in soul("forget", f"dev:{path}", code=1).err
    capture(VPN)
    said = soul("harvest").out
    assert "holds it already" in said and "(empty)" not in said
    assert f"soul show {path} -s dev" in soul("teach", "Seen.", VPN).out
