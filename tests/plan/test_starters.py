import pytest
import yaml
from omegaconf import OmegaConf

from golf.config.compose import compose_run
from golf.core.errors import UserError
from golf.run.folder import RunFolder
from tests.plan.card_table import PAGE, page_with_table
from tests.plan.support import GIB, A, M, R, planned

pytestmark = pytest.mark.usefixtures("machine")


def saved_run(config, released=False):
    """Leaves a checkpoint in the run's folder. A released GOLF knew no starters, memory check or keep limit."""
    stored = OmegaConf.to_container(config)
    if released:
        del stored["starter"], stored["trainer"]["check_memory"], stored["trainer"]["gpu_memory_gib"]
        stored["trainer"]["max_actor_ckpt_to_keep"] = None
    folder = RunFolder(config.trainer.default_local_dir)
    folder.checkpoint(20).mkdir(parents=True, exist_ok=True)
    folder.config.path.write_text(yaml.safe_dump(stored))


@pytest.mark.parametrize(("starter", "gib"), [("24gb", 22.5), ("80gb", 79)])
@pytest.mark.parametrize("task", ["math", "if", "code", "wildchat", "bleu", "env"])
def test_every_task_s_starter_fits_its_card_with_a_margin(task, starter, gib):
    for sampler in ("vllm", "golf"):
        plan = planned(f"task={task}", f"trainer.gpu_memory_gib={gib}", f"{R}.name={sampler}")
        assert (plan.config.starter, plan.cards.count) == (starter, 1)
        assert max(phase.total for phase in plan.phases) < 0.85 * gib * GIB
    assert plan.config.data.max_prompt_length >= 2 * plan.config.data.max_response_length + 1024


@pytest.mark.parametrize(
    ("sizes", "overrides", "starter"),
    [
        ([23028], [], "24gb"),
        ([49140], [], "24gb"),
        ([81559], [], "80gb"),
        ([143771], [], "80gb"),
        ([81559] * 8, [], "none"),
        ([81559] * 8, ["trainer.n_gpus_per_node=1"], "80gb"),
        ([81559], ["starter=24gb"], "24gb"),
        ([81559], ["starter=none"], "none"),
        ([81559], [f"{M}.path=Qwen/Qwen3-8B"], "none"),
        ([81559], ["hardware=cpu"], "none"),
        ([], ["hardware=gpu"], "none"),
        ([], ["starter=80gb"], "80gb"),
    ],
)
def test_one_card_and_no_model_choose_a_starter_and_say_so(machine, log, sizes, overrides, starter):
    machine(*sizes)
    assert compose_run(overrides).config.starter == starter
    chosen_for_the_user = starter != "none" and f"starter={starter}" not in overrides
    assert (f"uses starter={starter}" in log.text) == chosen_for_the_user


@pytest.mark.parametrize(
    "given",
    [
        {"data.max_response_length": 77, "data.train_batch_size": 12, f"{A}.optim.lr": 3e-6, f"{M}.lora_rank": 8},
        {f"{A}.ppo_mini_batch_size": 64, "trainer.experiment_name": "mine"},
    ],
)
def test_a_starter_changes_nothing_that_the_user_set(given):
    config = compose_run(["starter=24gb", *(f"{key}={value}" for key, value in given.items())]).config
    assert {key: OmegaConf.select(config, key) for key in given} == given


def test_the_docs_table_is_the_estimate_s(hub):
    assert PAGE.read_text() == page_with_table(hub), "run `python -m tests.plan.card_table`"


def test_a_starter_s_rate_goes_with_its_adapter():
    rates = [
        compose_run(["starter=80gb", *more]).config.actor_rollout_ref.actor.optim.lr
        for more in ([], [f"{M}.lora_rank=0"])
    ]
    assert rates == [1e-5, 1e-6]


@pytest.mark.parametrize("overrides", [["starter=48gb"], ["starter=24gb", "hardware=cpu"]])
def test_a_starter_that_cannot_be_had_is_refused(overrides):
    with pytest.raises(UserError, match="starter="):
        compose_run(overrides)


def test_a_released_run_on_one_card_resumes_as_it_was_and_loses_no_checkpoint(machine):
    machine(81559)
    before = compose_run(["task=if", "starter=none"]).config
    saved_run(before, released=True)
    for _ in range(2):  # each start stores its config anew
        config = planned("task=if").config
        assert config.actor_rollout_ref == before.actor_rollout_ref
        assert config.trainer.default_local_dir == before.trainer.default_local_dir
        assert config.trainer.max_actor_ckpt_to_keep is None
        saved_run(config)
    afresh = planned("task=if", "trainer.resume_mode=disable").config
    assert (afresh.starter, afresh.trainer.max_actor_ckpt_to_keep) == ("80gb", 2)


def test_a_starter_s_run_keeps_its_starter_on_another_card(machine, tmp_path):
    command = [f"trainer.default_local_dir={tmp_path}/run"]
    machine(24564)
    saved_run(compose_run(command).config)
    machine(81559)
    trainer = (config := compose_run(command).config).trainer
    assert (config.starter, trainer.check_memory, trainer.max_actor_ckpt_to_keep) == ("24gb", True, 2)
