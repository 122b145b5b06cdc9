"""Every GPU recipe, rehearsed with the shape of its own model: untied bfloat16 Qwen3 and Llama among them."""

import os
import re
import shutil
from pathlib import Path

import pytest

from tests.support.architectures import CONFIGS, write_model_folder
from tests.support.runs import ROOT, golf
from tests.support.tiny import named_model, save

SLOW = pytest.mark.skipif(not os.environ.get("GOLF_SLOW_TESTS"), reason="set GOLF_SLOW_TESTS=1 to run it")
RECIPES = {  # overrides, and what the verdict must say
    "math": (["task=math", "trainer.n_gpus_per_node=8"], ["Qwen3ForCausalLM", "untied", "fsdp2 on 2 x", "scaffolds"]),
    "wildchat": (["task=wildchat", "speedups.shared_prefix=false"], ["LlamaForCausalLM", "untied"]),
    "if": (["task=if", "starter=24gb"], [" tied", "LoRA of rank 32"]),
    "code": (
        ["task=code", "starter=80gb", "trainer.max_staleness=1", "method=golf_plus"],
        ["untied", "LoRA of rank 32", "asynchronous"],
    ),
    "bleu": (["task=bleu", "method=grpo"], ["Qwen2ForCausalLM", "a reference policy"]),
    "env": (
        ["env=tool", "actor_rollout_ref.model.path=Qwen/Qwen3-30B-A3B", "actor_rollout_ref.model.lora_rank=8"],
        ["Qwen3MoeForCausalLM", "LoRA"],
    ),
}
# Loaded into each worker as a plugin of verl's.
STALE_SAMPLER = """
from golf.compute.decoder import Decoder
Decoder.load_weights = Decoder.drop_weights = lambda *_: None
"""


@pytest.fixture
def rehearse(tmp_path):
    """Works in a folder where each hub name finds a config and a tokenizer, and no weights."""
    for name in CONFIGS:
        write_model_folder(name, tmp_path / "work", vocab_size=64, bos_token_id=1, eos_token_id=0)

    def run(*overrides, status=0, **variables):
        environment = os.environ | {"HF_HUB_OFFLINE": "1", "PYTHONPATH": f"{ROOT}{os.pathsep}{tmp_path}"} | variables
        before = sorted((tmp_path / "work").rglob("*"))
        done = golf(
            "train", "hardware=gpu", *overrides, "--rehearse", status=status, cwd=tmp_path / "work", env=environment
        )
        assert sorted((tmp_path / "work").rglob("*")) == before  # neither data nor a run's folder
        return done

    return run


def test_no_recipe_is_left_out():
    assert {path.stem for path in (ROOT / "golf/config/recipe").iterdir()} == set(RECIPES)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_gpu_recipe_trains_resumes_and_merges(rehearse, recipe):
    overrides, claims = RECIPES[recipe]
    proved, not_proved = rehearse(*overrides).stdout.split("not proved")
    for claim in [
        *claims,
        "bfloat16",
        "fused kernels" if recipe == "wildchat" else "shared prefixes",
        "new workers loaded a checkpoint",
    ]:
        assert claim in proved
    assert "memory" in not_proved
    assert not_proved.endswith("rehearsal passed\n")


@pytest.mark.parametrize(
    "name",
    ["qwen3.5", "gpt_oss", "gemma3", *(pytest.param(one, marks=SLOW) for one in ("granite4_h", "lfm2", "qwen3_next"))],
)
def test_todays_architectures_train_with_lora_resume_and_merge(rehearse, name, tmp_path):
    model = save(
        named_model(name, tie_word_embeddings=False, max_position_embeddings=32768).bfloat16(), tmp_path / name
    )
    lora = [f"actor_rollout_ref.model.{setting}" for setting in (f"path={model}", "lora_rank=8")]
    assert rehearse(*lora, "method=golf_plus").stdout.endswith("rehearsal passed\n")


def test_a_sampler_that_misses_the_new_weights_fails_the_rehearsal(rehearse, tmp_path):
    (tmp_path / "stale_sampler.py").write_text(STALE_SAMPLER)
    ours = "actor_rollout_ref.rollout.name=golf"
    done = rehearse(ours, status=1, VERL_USE_EXTERNAL_MODULES="stale_sampler")
    assert "does not get the trained weights" in done.stderr
    assert "passed" not in done.stdout
    log = Path(re.search(r"See (.*train\.log)", done.stderr)[1])
    assert log.exists()
    shutil.rmtree(log.parents[1])


def test_a_model_without_a_config_is_named(rehearse):
    assert "no/such-model" in rehearse("actor_rollout_ref.model.path=no/such-model", status=2).stderr
