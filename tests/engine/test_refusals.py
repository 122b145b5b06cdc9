"""What stops a run or is said about it, where no trainer need start to show it."""

import io
import os
import queue
import signal
import socket
from types import SimpleNamespace

import pytest

from golf.config.compose import compose_run
from golf.config.hardware import shortage
from golf.core.console import Console
from golf.core.errors import UserError
from golf.engine.launch import check_same_ranks
from golf.engine.stopping import stop_signals
from golf.plan.identity import identity_of
from golf.plan.plan import make_plan
from golf.run.folder import RunFolder
from golf.sampling.local import load_model
from golf.tasks.task_set import TaskSet
from tests.support.runs import write_lines


def on_cpu(*overrides):
    return compose_run(["hardware=cpu", *overrides])


@pytest.mark.parametrize(
    ("answer", "overrides", "difference"),
    [
        ("3", [], "ground truths"),
        ("2", ["seed=1"], "seed was 0, is 1"),
        ("2", ["data.val_max_samples=1"], "val_max_samples"),
    ],
)
def test_a_resume_names_what_changed(answer, overrides, difference, tiny_folder, tmp_path):
    def identity(answer, *overrides):
        data = write_lines(tmp_path / "data.jsonl", [{"question": text, "answer": answer} for text in "ab"])
        files = [f"data.train_files={data}", f"data.val_files={data}"]
        run = on_cpu(f"actor_rollout_ref.model.path={tiny_folder}", *files, *overrides)
        return identity_of(make_plan(run, TaskSet(run.tasks, "math", load_model)))

    folder = RunFolder(tmp_path)
    folder.start(0, identity("2"))
    with pytest.raises(UserError, match=difference):
        folder.check_same_run(identity(answer, *overrides))


def test_a_checkpoint_of_more_ranks_is_refused(tmp_path):
    (tmp_path / "actor").mkdir()
    (tmp_path / "actor/fsdp_config.json").write_text('{"world_size": 2}')
    check_same_ranks(on_cpu("trainer.nnodes=2").config, tmp_path)
    with pytest.raises(UserError, match="saved by 2 ranks, and this run has 1"):
        check_same_ranks(on_cpu().config, tmp_path)


@pytest.mark.parametrize(
    ("nodes", "fits"),
    [
        ([(2, 6), (2, 7)], True),
        ([(0, 1), (4, 12)], True),
        ([(2, 6), (2, 6)], False),
        ([(2, 5), (2, 64)], False),
        ([(1.67, 64), (2, 64)], False),
    ],
)
def test_ranks_need_their_gpus_and_cpus_on_one_node(nodes, fits):
    config = on_cpu("trainer.nnodes=2", "trainer.n_gpus_per_node=2").config
    assert (shortage(config, [{"GPU": gpus, "CPU": cpus} for gpus, cpus in nodes]) is None) == fits


def test_an_address_with_no_cluster_is_refused():
    from golf.engine.cluster import ray_cluster

    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        run = on_cpu(f"+ray_kwargs.ray_init.address='127.0.0.1:{silent.getsockname()[1]}'")
        with pytest.raises(UserError, match="no Ray cluster answers"), ray_cluster(run):
            pass


def test_a_stall_names_its_stage():
    said = queue.Queue()
    console = Console(io.StringIO(), SimpleNamespace(write=said.put, flush=lambda: None))
    console.stage("syncing weights")
    with console.naming_stalls(0.01):
        assert "while syncing weights" in said.get(timeout=60)


def test_a_request_to_stop_survives_the_death_of_the_pipe_s_reader():
    reader, writer = os.pipe()
    os.close(reader)
    with io.TextIOWrapper(io.FileIO(writer, "w"), write_through=True) as pipe:
        before = signal.getsignal(signal.SIGTERM)
        with stop_signals(Console(pipe, pipe)) as stop:
            assert not stop.requested()
            signal.raise_signal(signal.SIGTERM)
    assert stop.requested()
    assert signal.getsignal(signal.SIGTERM) == before
    with pytest.raises(SystemExit, match="143"):
        stop.end_process()
