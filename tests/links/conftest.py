import pytest

from harness.operations.links import link
from harness.store.creation import create_soul


@pytest.fixture
def dev(workspace, the_soul, project):
    """A soul that the default one is linked to."""
    made = create_soul(workspace, "dev")
    link(the_soul, "dev")
    return made
