import os
import shutil

import pytest

from harness.instance.instance import read_json_lines
from tests.support.hosts import install_programs


@pytest.fixture(autouse=True)
def stand_ins(tmp_path, monkeypatch, isolated_environment):
    """A PATH with only the stand-ins, git and sh, so that no real agent can start. Returns a reader of their calls."""
    folder, log = tmp_path / "bin", tmp_path / "calls.jsonl"
    install_programs(folder)
    for name in ("git", "sh"):
        os.symlink(shutil.which(name), folder / name)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("STAND_IN_LOG", str(log))
    return lambda: list(read_json_lines(log))
