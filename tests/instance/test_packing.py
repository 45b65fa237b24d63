import gzip
import json
import os
import time

import pytest

from harness.base.project import Project
from harness.chat.memory_db import MemoryDb
from harness.harvester.miner import mine
from harness.instance import packed
from harness.instance.capture import capture
from harness.instance.instance import Instance, InstanceKind, InstanceStatus
from harness.instance.snapshots_store import DAY, Store
from harness.instance.transcript import Transcript
from harness.operations.purges import find_secret
from tests.instance.test_roster import judge
from tests.support.cli import soul, soul_process

SECRET = "walnut-harbour-4471"


@pytest.fixture
def old(the_soul, project):
    fields = {"kind": InstanceKind.RUN, "status": InstanceStatus.DONE}
    instance = Instance.create(the_soul.workspace, the_soul.name, Project.at(project), "Mend the build", **fields)
    for number in range(60):
        Transcript(instance.transcript_path).append({"role": "user", "text": f"Step {number} of the café. " * 5})
    Transcript(instance.transcript_path).append({"role": "assistant", "text": f"I used password={SECRET} there."})
    (instance.path / "outputs").mkdir()
    (instance.path / "outputs/0a.txt").write_bytes(b"\xff line\r\n" * 900)
    (instance.path / "outputs/0a.txt").chmod(0o600)
    capture(instance, f"The login takes {SECRET} today.", durable=False)
    judge(instance, "drop")
    long_ago = time.time() - 100 * DAY
    for file in (instance.transcript_path, instance.task_path, instance.notes_dir):
        os.utime(file, (long_ago, long_ago))
    mine(instance)
    return instance


def files(instance):
    found = (file for file in instance.path.rglob("[!.]*") if file.is_file())
    return {file: (file.read_bytes(), file.stat().st_mtime_ns, file.stat().st_mode) for file in found}


def test_a_packed_instance_reads_the_same_and_comes_back_byte_for_byte(old, workspace, project):
    def seen():
        (workspace.root / "memory.db").unlink(missing_ok=True)
        commands = (["show", old.id], ["notes"], ["ls", "--all"], ["repeats"], ["harvest"])
        said = MemoryDb(workspace).history("default", Project.at(project), 0)
        backwards = list(Transcript(old.transcript_path).records_backwards())
        return [soul(*each).out for each in commands], said, backwards, old.last_worked

    before, answers = files(old), seen()
    assert SECRET not in answers[0][1] and len(answers[1]) == 61
    assert soul("pack", "--dry-run").out == "Would pack 1 instance.\n" and files(old) == before
    assert soul("pack", "--json").json["packed"] == [old.id]
    assert seen() == answers and not old.transcript_path.exists()
    assert gzip.decompress((old.path / "transcript.jsonl.gz").read_bytes()) == before[old.transcript_path][0]
    soul("unpack", old.id)
    assert files(old) == before
    assert soul("pack", "--json").json["packed"] == []


def test_it_is_left_while_anything_is_open(old):
    def why():
        return soul("pack", old.id, code=3).out

    with old.running():
        assert "at work" in why()
    Store(old).create()
    assert "can still be undone" in why()
    judge(old, "hold")
    assert "1 held note" in why()
    capture(old, "Deploys need the VPN.")
    assert "1 pending note" in why() and not packed.packed_files(old.path)


def test_a_note_that_has_left_the_inbox_keeps_nothing_from_being_packed(old, monkeypatch):
    judge(old, "hold")
    monkeypatch.setattr("harness.instance.receipts.LAPSE_DAYS", -1)
    assert len(soul("pack", old.id, "--json").json["packed"]) == 1


def test_a_scheduled_harvest_packs_once_a_day_and_work_unpacks(old):
    soul("config", "pack_days", "0")
    soul("harvest", "--all")
    assert old.transcript_path.exists()
    soul("config", "pack_days", "60")
    assert soul_process("harvest", "--all").out == "" and not old.transcript_path.exists()
    with old.running():
        assert not packed.packed_files(old.path)
    (old.path / packed.UNPACKED).unlink()
    soul("harvest", "--all")
    assert old.transcript_path.exists()


def test_purge_finds_and_erases_a_secret_that_is_only_in_a_packed_file(old, the_soul):
    next(old.notes_dir.iterdir()).unlink()
    soul("pack", old.id)
    assert find_secret(the_soul, [SECRET]) == [f"{old.transcript_path}.gz"]
    assert soul("purge", "--yes", "--json", stdin=SECRET).json["remaining"] == []
    assert SECRET not in old.transcript_path.read_text() and not packed.packed_files(old.path)


class Killed(BaseException):
    pass


@pytest.mark.parametrize("step", [packed.pack, packed.unpack])
def test_a_kill_at_any_step_loses_nothing(old, monkeypatch, step):
    before, lines = files(old), list(Transcript(old.transcript_path).records())
    for fatal in range(4):
        if step is packed.unpack:
            packed.pack(old.path)
        syncs = iter(range(9))

        def sync(descriptor, syncs=syncs, fatal=fatal):
            if next(syncs) == fatal:
                raise Killed

        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(os, "fsync", sync)
            step(old.path)
        assert list(Transcript(old.transcript_path).records()) == lines
        packed.unpack(old.path)
        assert files(old) == before


def test_lines_that_an_older_release_added_are_kept_and_a_damaged_file_is_named(old):
    before = old.transcript_path.read_bytes()
    packed.pack(old.path)
    old.transcript_path.write_bytes(b'{"role": "user", "text": "More."}\n')
    soul("unpack", "--all")
    assert old.transcript_path.read_bytes() == before + b'{"role": "user", "text": "More."}\n'
    packed.pack(old.path)
    os.truncate(packed.packed_form(old.transcript_path), 90)
    assert "damaged" in soul("unpack", old.id, code=1).err and packed.packed_form(old.transcript_path).exists()


def test_doctor_says_what_each_part_takes_and_counts_a_shared_file_once(old, monkeypatch):
    monkeypatch.setattr("harness.operations.doctor._LARGE", 2**20)
    Store(old).create()
    (Store(old).base / "a").write_bytes(os.urandom(2**20))
    os.link(Store(old).base / "a", Store(old).base / "b")
    (disk,) = (each for each in soul("doctor", "--json", code=None).json["checks"] if each["name"] == "disk")
    assert "snapshots 1 MiB" in disk["detail"] and [each.split(":")[0] for each in disk["items"]] == ["snapshots"]


@pytest.mark.slow
def test_learn_reads_only_what_is_new_of_a_session_that_was_packed(the_soul, project, tmp_path):
    def go_on(*numbers):
        with open(tmp_path / "one.jsonl", "a") as session:
            for number in numbers:
                message = {"role": "user", "content": f"What is in file {number}? " * 20}
                line = {"type": "user", "sessionId": "one", "uuid": str(number), "cwd": str(project)}
                print(json.dumps(line | {"message": message}), file=session)
        soul("learn", tmp_path / "one.jsonl")
        (instance,) = Instance.all(the_soul.workspace)
        return instance, len(list(Transcript(instance.transcript_path).records()))

    instance, lines = go_on(*range(20))
    soul("pack", instance.id)
    assert go_on()[1] == lines == 20 and not instance.transcript_path.exists()
    assert go_on(20)[1] == 21 and not packed.packed_files(instance.path)
