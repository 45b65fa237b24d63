import pytest

from tests.support.teams import Team


@pytest.fixture
def team(tmp_path, project):
    return Team(tmp_path)


@pytest.fixture
def pair(team):
    return team.first, team.clone("second")
