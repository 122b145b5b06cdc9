import shutil
from types import SimpleNamespace

import pytest

from golf.config.compose import compose_run
from tests.plan.support import GIB, M, planned

pytestmark = pytest.mark.usefixtures("machine")
WEIGHTS = 4 * 8_190_735_360  # Qwen3-8B's, in float32


@pytest.mark.parametrize("task", ["math", "if", "code", "wildchat", "bleu", "env"])
def test_every_gpu_recipe_limits_its_checkpoints(task):
    assert compose_run(["hardware=gpu", f"task={task}"]).config.trainer.max_actor_ckpt_to_keep == 2


@pytest.mark.parametrize(
    ("overrides", "copies"),
    [
        ([], 2 * 3 + 1 + 3),  # two kept with Adam's moments, the best model, and the one being written
        (["trainer.test_freq=-1"], 3 * 3),
        (["trainer.test_freq=-1", "trainer.total_training_steps=20"], 3),
        (["trainer.test_freq=-1", "trainer.save_freq=-1"], 0),
        (["trainer.max_actor_ckpt_to_keep=null"], 10 * 3 + 1 + 3),
        ([f"{M}.lora_rank=1"], 4),
    ],
)
def test_the_disk_is_counted_at_its_fullest(overrides, copies):
    assert planned("hardware=gpu", *overrides).disk.peak == pytest.approx(copies * WEIGHTS, rel=0.01)


@pytest.mark.parametrize(("free", "warned"), [(300, True), (310, False)])
def test_a_disk_that_will_fill_is_named(machine, monkeypatch, log, free, warned):
    machine(*[81559] * 8)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=free * GIB))
    planned().with_data(200, validates=True)
    assert ("checkpoints will take up to 305.1 GiB" in log.text) == warned
