"""What a user's own algorithm can rely on, and how its mistakes are named."""

import asyncio
import subprocess
import sys
from dataclasses import dataclass, replace

import pytest

import golf
from golf.cli import main
from golf.config.compose import compose_run
from golf.config.methods import ALGORITHMS
from golf.core.errors import UserError
from golf.method.algorithm import run_group
from golf.method.metrics import group_metrics
from golf.method.recording import group_record
from golf.method.rollouts import RolloutSettings
from tests.method.test_group import CHAT, FirstWord
from tests.method.test_presets import Counting, problem
from tests.support.runs import ROOT

FILE = """
from dataclasses import dataclass
import golf

@dataclass
class MyGolf(golf.Golf):
    patience: int = 3
    success_threshold = 0.5

class Undecorated(golf.Grpo):
    patience: int = 3

class Blocking(golf.Algorithm):
    def run(self, problem, rollouts): ...

class Unrelated: ...

@golf.register_loss("strong")
def strong(rows, strength): ...

class Unset(golf.Algorithm):
    async def run(self, problem, rollouts):
        attempts = await rollouts.attempt()
        return golf.Group(problem, attempts, rows=[golf.Row(attempts.prompt, [1], loss="strong")])

class Raising(golf.Algorithm):
    async def run(self, problem, rollouts):
        return (await rollouts.attempt()).best

class NeedsAFailure(golf.Algorithm):
    async def run(self, problem, rollouts):
        attempts = await rollouts.attempt()
        return golf.Group(problem, attempts, rows=[attempts.row(attempts.failed[0])])

class NeedsAPass(golf.Algorithm):
    async def run(self, problem, rollouts):
        attempts = (await rollouts.attempt()).joined(await rollouts.attempt())
        return golf.Group(problem, attempts, rows=[attempts.row(attempts.passed[0])])

golf.register_loss("summed")(lambda rows: rows.log_probs.sum())

class Summed(golf.Algorithm):
    async def run(self, problem, rollouts):
        attempts = await rollouts.attempt()
        return golf.Group(problem, attempts, rows=[golf.Row(attempts.prompt, [1], loss="summed")])
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine.py").write_text(FILE)
    return tmp_path


def compose(*overrides):
    return compose_run(["hardware=cpu", *overrides])


def test_its_fields_are_settings_and_its_own_defaults_beat_the_task_s(folder):
    run = compose("task=if", f"method={folder}/mine.py:MyGolf", "method.patience=5")
    assert (run.algorithm.patience, run.algorithm.success_threshold) == (5, 0.5)
    assert run.config.trainer.experiment_name.startswith("if_my_golf_")
    assert compose(f"method={folder}/mine.py:MyGolf").algorithm.request == compose().algorithm.request is not None


@pytest.mark.parametrize(
    "text",
    [
        "algorithm: mine.py:MyGolf\npatience: 5\n",
        "\ufeff# @package _global_\r\nmethod:\r\n  algorithm: mine.py:MyGolf\r\n  patience: 5\r\n",
    ],
)
def test_a_yaml_file_names_a_class_beside_it(folder, text):
    (folder / "patient.yaml").write_bytes(text.encode())
    algorithm = compose(f"method={folder}/patient.yaml").algorithm
    assert (algorithm.name, algorithm.patience) == ("patient", 5)


def test_a_yaml_file_starts_from_a_preset_sets_any_key_and_yields_to_the_command_line(tmp_path):
    (tmp_path / "a.yaml").write_text("method: {algorithm: golf_lean_hints, wave: 2}\nseed: 4\n")
    run = compose("method.wave=3", f"method={tmp_path}/a.yaml")
    assert (run.algorithm.layout, run.algorithm.wave, run.config.seed) == ("dialogue", 3, 4)
    (tmp_path / "b.yaml").write_text("method: {name: plain, algorithm: grpo}\n")
    assert compose(f"method={tmp_path}/b.yaml").algorithm == golf.Grpo("plain")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("mine.py:MyGolf method.patiense=1", "Did you mean method.patience"),
        ("mine.py:MyGolf method.patience=1.5", "method.patience"),
        ("mine.py:MyGolf method.layout=wide", "method.layout=wide is not one of"),
        ("mine.py:Undecorated", "needs @dataclass"),
        ("mine.py:Blocking", "async def run"),
        ("mine.py:Unrelated", "subclass of golf.Algorithm"),
        ("mine.py:Missing", "It has: Blocking, MyGolf, "),
        ("absent.py:MyGolf", "does not exist"),
        ("absent.yaml", "Cannot read"),
    ],
)
def test_a_mistake_is_named(folder, overrides, message):
    with pytest.raises(UserError, match=message):
        compose(*f"method={folder}/{overrides}".split())


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Unset", "takes `strength`"),
        ("Raising", "'best' (mine.py, line"),
        ("NeedsAFailure", "in which all pass"),
        ("NeedsAPass", "in which all fail"),
        ("Summed", "a value for each token"),
    ],
)
def test_a_dry_run_tries_it_on_a_group(folder, tiny_folder, capsys, name, message):
    arguments = ["train", "hardware=cpu", f"actor_rollout_ref.model.path={tiny_folder}", "--dry-run"]
    assert main([*arguments, f"method={folder}/mine.py:{name}"]) == 2
    assert message in capsys.readouterr().err
    assert main([*arguments, f"method={folder}/mine.py:MyGolf"]) == 0


@dataclass
class TwoRounds(golf.Algorithm):
    change: object = None

    async def run(self, problem, rollouts):
        await rollouts.attempt(2)
        attempts = await rollouts.attempt()
        rows = [replace(row, **self.change or {}) for row in attempts.rows()]
        return golf.Group(problem, attempts, rows=rows, metrics={"kept": len(rows)})


def run(algorithm):
    sampler, settings = Counting("ababab"), RolloutSettings(4, golf.Sampling(16), 200, step=1)
    rollouts = golf.Rollouts(problem(), FirstWord(), sampler, CHAT, settings, 0)
    return asyncio.run(run_group(algorithm, rollouts)), sampler.requests


def test_every_draw_has_a_seed_of_its_own_and_is_counted_though_it_is_not_kept():
    group, requests = run(TwoRounds(sample_weight=0.5))
    assert len({seed for _, seed in requests}) == 2
    assert group_metrics([group])["golf/rollouts"] == 6
    assert group_metrics([group])["method/kept"] == 4
    assert [[one["text"] for one in other["answers"]] for other in group_record(group)["other_rounds"]] == [["a", "b"]]
    assert all(row.log_probs == () for row in run(TwoRounds(change={"log_probs": None}))[0].rows)
    assert {row.weight for row in group.rows} == {0.5}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"loss": "mien"}, "`mien`, and there are policy"),
        ({"tokens": []}, "no tokens"),
        ({"contexts": {"a": [{"role": "user"}]}}, "no tokens"),
        ({"mask": [1]}, "not as long"),
    ],
)
def test_a_row_that_cannot_be_trained_is_named(change, message):
    with pytest.raises(UserError, match=message):
        run(TwoRounds(change=change))


def test_an_algorithm_is_a_short_file():
    for kind in ALGORITHMS.values():
        assert len((ROOT / f"{kind.__module__.replace('.', '/')}.py").read_text().splitlines()) <= 100
    assert len((ROOT / "examples/own_algorithm.py").read_text().splitlines()) < 40


def test_writing_an_algorithm_and_its_loss_needs_no_torch():
    code = "import runpy, sys; runpy.run_path('examples/own_algorithm.py'); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
