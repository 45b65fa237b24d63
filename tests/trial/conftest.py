import pytest

from tests.support.cli import soul
from tests.support.trials import LESSON, write_suite


@pytest.fixture
def lesson(project):
    """Taught for this project only."""
    return soul("teach", "", LESSON, "--json").json


@pytest.fixture
def suite(tmp_path):
    return write_suite(tmp_path / "suite")
