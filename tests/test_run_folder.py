import os
import shutil
import subprocess
import sys
import zipfile
from itertools import count
from pathlib import Path

import pytest

from golf.core import durable
from golf.core.errors import UserError
from golf.run.folder import RunFolder
from golf.run.manifest import Identity
from tests.support.runs import ROOT, read_lines

IDENTITY = Identity({"model": "a"})


def write_weights(checkpoint, size=1000):
    (checkpoint / "actor").mkdir(parents=True)
    with zipfile.ZipFile(checkpoint / "actor" / "model.pt", "w") as archive:
        archive.writestr("weights", bytes(size))


def save(folder, step, keep):
    with folder.new_checkpoint(step, keep) as path:
        write_weights(path)


def save_best(folder, step):
    with folder.new_best(step, step / 10) as path:
        write_weights(path)


@pytest.fixture
def folder(tmp_path):
    """Three steps logged, and the second saved."""
    folder = RunFolder(tmp_path)
    folder.start(0, IDENTITY)
    for step in (1, 2, 3):
        folder.add_metrics(step, {"loss": float("nan")})
        folder.add_groups(step, [{"step": step}])
    save(folder, 2, keep=1)
    return folder


def test_an_unfinished_save_costs_no_earlier_checkpoint(folder):
    folder.checkpoint(3).mkdir()
    assert folder.saved_steps() == [2]
    folder.commit_checkpoint(3, keep=1)
    assert folder.saved_steps() == [3]
    assert not folder.checkpoint(2).exists()


def test_resuming_cuts_the_records_back_and_keeps_what_was_cut(folder):
    with (folder.path / "metrics.jsonl").open("a") as file:
        file.write('{"step": 4, "lo')
    folder.start(2, IDENTITY)
    assert read_lines(folder.path / "metrics.jsonl") == [{"step": 1, "loss": None}, {"step": 2, "loss": None}]
    (aside,) = folder.path.glob("replaced-*")
    assert read_lines(aside / "step_3.jsonl") == [{"format_version": 1, "step": 3}]


def test_starting_afresh_sets_checkpoints_aside(folder):
    folder.start(0, IDENTITY)
    assert folder.saved_steps() == []
    assert list(folder.path.glob("replaced-*/global_step_2"))


def test_a_failed_save_of_the_best_keeps_the_last_best(folder):
    with folder.new_best(1, 0.5):
        pass
    with pytest.raises(OSError, match="full"), folder.new_best(2, 0.7):
        raise OSError("disk full")
    assert folder.best_record() == {"step": 1, "score": 0.5}


def test_another_run_s_folder_is_refused_with_the_difference(folder):
    with pytest.raises(UserError, match="model was a, is b"):
        folder.check_same_run(Identity({"model": "b"}))


def test_two_runs_cannot_share_a_folder(folder):
    with folder.locked(), pytest.raises(UserError, match="another run"), RunFolder(folder.path).locked():
        pass


def test_a_missing_step_is_named_with_those_that_exist(folder):
    with pytest.raises(UserError, match=r"no checkpoint 7\. It has 2"):
        folder.find_checkpoint("7")


def flip_a_byte(checkpoint):
    with (checkpoint / "actor/model.pt").open("r+b") as file:
        file.seek(500)
        file.write(b"x")


@pytest.mark.parametrize(
    ("harm", "reason"),
    [
        (flip_a_byte, "model.pt has changed"),
        (lambda checkpoint: os.truncate(checkpoint / "actor/model.pt", 10), "has 10 bytes"),
        (lambda checkpoint: shutil.rmtree(checkpoint / "actor"), "model.pt is missing"),
        (lambda checkpoint: os.truncate(checkpoint / "checksums.json", 10), "cannot be read"),
    ],
)
def test_a_damaged_checkpoint_costs_only_itself(folder, harm, reason, monkeypatch):
    warnings = []
    monkeypatch.setattr("golf.run.folder.logger.warning", lambda text, *values: warnings.append(text % values))
    save(folder, 3, keep=2)
    harm(folder.checkpoint(3))
    assert folder.last_whole_step() == 2
    assert reason in warnings[0]
    folder.keep_only(1, whole_step=2)
    folder.start(2, IDENTITY)
    save(folder, 4, keep=2)
    assert folder.saved_steps() == [2, 4]


def test_checkpoints_without_checksums_resume_unless_they_are_cut_off(folder):
    save(folder, 3, keep=2)
    for step in (2, 3):
        (folder.checkpoint(step) / "checksums.json").unlink()
    assert folder.last_whole_step() == 3
    os.truncate(folder.checkpoint(3) / "actor/model.pt", 900)
    assert folder.last_whole_step() == 2


def test_a_lost_pointer_and_a_damaged_line_do_not_stop_a_resume(folder):
    (folder.path / "latest_checkpointed_iteration.txt").write_bytes(b"\0")
    metrics = folder.path / "metrics.jsonl"
    metrics.write_bytes(b"\0\xff\n" + metrics.read_bytes())
    folder.start(folder.last_whole_step(), IDENTITY)
    assert [line["step"] for line in read_lines(metrics)] == [1, 2]


def test_a_best_from_after_the_checkpoint_outlives_a_resume_but_not_a_rewind(folder):
    save_best(folder, 3)
    folder.start(2, IDENTITY)
    assert folder.best_record()["step"] == 3
    folder.start(2, IDENTITY, "resume_path")
    assert not folder.best.exists()


def resume_and_finish(folder):
    done = folder.last_whole_step()
    folder.start(done, IDENTITY)
    folder.keep_only(1, done)
    for step in range(done + 1, 5):
        folder.add_groups(step, [{"step": step}])
        if step / 10 > folder.best_record()["score"]:
            save_best(folder, step)
        folder.add_metrics(step, {})
        save(folder, step, keep=1)


class Killed(BaseException):
    pass


def test_a_kill_before_any_change_to_the_disk_loses_nothing(folder, tmp_path_factory, monkeypatch):
    save_best(folder, 1)
    for point in count():
        broken = RunFolder(shutil.copytree(folder.path, tmp_path_factory.mktemp("broken") / "run"))
        changes = count()

        def fatal(change, changes=changes, point=point):
            def call(*args, **kwargs):
                if next(changes) >= point:
                    raise Killed
                return change(*args, **kwargs)

            return call

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", lambda _: None)
            for owner, name in [(Path, "rename"), (Path, "replace"), (os, "unlink"), (os, "rmdir"), (os, "fsync")]:
                patch.setattr(owner, name, fatal(getattr(owner, name)))
            try:
                resume_and_finish(broken)
                break
            except Killed:
                pass
        assert broken.last_whole_step() == broken.saved_steps()[-1] >= 2
        assert durable.damage(broken.find_checkpoint("best")) is None
        resume_and_finish(broken)
        assert [line["step"] for line in read_lines(broken.path / "metrics.jsonl")] == [1, 2, 3, 4]
        assert (broken.saved_steps(), broken.best_record()["step"]) == ([4], 4)
        assert not [*broken.path.glob("*.partial"), *broken.path.glob("groups/*.partial"), *broken.path.glob("best.*")]
    assert point > 50


@pytest.mark.parametrize(("mebibytes", "message"), [(134, "is full, with 134 MiB left"), (5000, "unexpected pos")])
def test_torch_s_failed_write_is_blamed_on_the_disk_if_little_is_left(tmp_path, monkeypatch, mebibytes, message):
    folder = RunFolder(tmp_path)
    folder.start(0, IDENTITY)
    usage = shutil.disk_usage(tmp_path)._replace(free=mebibytes * 2**20)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(Exception, match=message), folder.new_checkpoint(1, keep=1):
        raise RuntimeError("[enforce fail at inline_container.cc:672] . unexpected pos 1052993280 vs 1052993168")


FILL_THE_DISK = """
import sys
import pytest
from golf.core.errors import RunFailed
from tests.test_run_folder import IDENTITY, RunFolder, durable, save, write_weights
folder = RunFolder(sys.argv[1])
folder.start(0, IDENTITY)
save(folder, 1, keep=1)
with pytest.raises(RunFailed, match="is full"), folder.new_checkpoint(2, keep=1) as path:
    write_weights(path, size=2**23)
assert folder.last_whole_step() == 1
durable.check_space(folder.path)
"""


def test_a_full_disk_is_named_and_costs_only_the_new_checkpoint(tmp_path):
    mount = 'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"'
    on_a_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path]
    if not shutil.which("unshare") or subprocess.run([*on_a_small_disk, "true"]).returncode:
        pytest.skip("this machine has no mount namespaces")
    subprocess.run([*on_a_small_disk, sys.executable, "-c", FILL_THE_DISK, tmp_path], cwd=ROOT, check=True)
