"""Real souls and bundles. $SOUL_SAMPLES names the folder that holds their two archives."""

import os
import tarfile
from pathlib import Path

import pytest

from harness.search.index import Index
from harness.soul.soul import Soul
from tests.support.cli import soul
from tests.support.harvesting import assert_sound, promote

SAMPLES = os.environ.get("SOUL_SAMPLES")

pytestmark = pytest.mark.skipif(not SAMPLES, reason="Set SOUL_SAMPLES to the folder with the sample archives.")


@pytest.mark.parametrize(
    ("archive", "pattern", "expected"),
    [pytest.param("oas-souls", "agents/*/soul", 7, marks=pytest.mark.slow), ("okf-bundles", "bundles/*", 4)],
)
def test_nothing_is_lost_and_all_can_be_recalled_and_added_to(tmp_path, workspace, project, archive, pattern, expected):
    with tarfile.open(Path(SAMPLES) / f"{archive}.tar.gz") as packed:
        packed.extractall(tmp_path / "samples", filter="data")
    sources = sorted((tmp_path / "samples").glob(pattern))
    assert len(sources) == expected
    for source in sources:
        report = soul("import", source, "--json").json
        made = Soul(workspace, report["soul"])
        files = {str(file.relative_to(source)) for file in source.rglob("*") if file.is_file()}
        assert {line["source"] for line in report["files"]} == files
        for path in files - {"soul.yaml", "AGENTS.md", "CLAUDE.md"}:
            here = made.path / path if archive == "oas-souls" else made.path / "knowledge" / path
            assert here.read_bytes() == (source / path).read_bytes()
        with Index(made) as index:
            for entry in made.entries():
                found = [hit.path for hit in index.search(f"{entry.title} {entry.description}", None, 5, lexical=True)]
                assert (entry.path in found) == entry.active, entry.path
        added = promote("The zeppelin hangar opens only with the brass key.", "-s", made.name)
        assert soul("recall", "zeppelin hangar", "-s", made.name, "--json").json["results"][0]["path"] == added["path"]
        assert soul("import", source, "--json").json["commit"] is None
        assert_sound(made)
