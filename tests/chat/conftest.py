import pytest


@pytest.fixture(autouse=True)
def in_a_project(isolated_environment, project):
    """Every test starts in a git repository of its own."""
