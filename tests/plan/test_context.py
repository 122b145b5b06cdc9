import re

import pytest

from golf.core.errors import UserError
from golf.plan.context import context_length
from golf.plan.model_config import read_model_config
from tests.plan.support import M, R, planned
from tests.support.architectures import write_config

pytestmark = pytest.mark.usefixtures("machine")
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 4096}


@pytest.fixture
def short(tmp_path):
    return f"{M}.path={write_config('Qwen/Qwen3-0.6B', tmp_path, max_position_embeddings=4096)}"


@pytest.mark.parametrize(
    ("name", "changes", "length"),
    [
        ("meta-llama/Llama-3.1-8B-Instruct", {}, 131072),
        ("Qwen/Qwen3-4B", {}, 40960),
        ("Qwen/Qwen3-4B", {"rope_scaling": YARN}, 16384),
        ("Qwen/Qwen3-4B", {"rope_scaling": {"type": "linear", "factor": 2.0}}, 81920),
        ("Qwen/Qwen3-4B", {"seq_length": 2048}, 2048),
    ],
)
def test_the_context_is_the_one_that_vllm_derives(tmp_path, name, changes, length):
    assert context_length(read_model_config(str(write_config(name, tmp_path, **changes)))) == length


@pytest.mark.parametrize(
    "overrides",
    [
        [],
        [f"{R}.name=golf"],
        ["trainer.check_memory=false"],
        [f"{R}.max_model_len=20000"],
        ["data.max_prompt_length=1024", "data.max_response_length=1024", f"{R}.max_model_len=4097"],
    ],
)
def test_too_long_a_context_is_refused_with_the_limit_and_a_fix_that_works(short, overrides):
    with pytest.raises(UserError, match="a context of 4096 tokens") as refusal:
        planned("hardware=gpu", short, *overrides)
    fix = re.findall(r"\S+=\d+", str(refusal.value))
    assert planned("hardware=gpu", short, *overrides, *fix).context == 4096


@pytest.mark.parametrize("on_cpu", [["hardware=cpu"], ["hardware=gpu", "trainer.device=cpu", f"{R}.name=golf"]])
def test_a_cpu_only_warns(short, log, on_cpu):
    planned(*on_cpu, short, "data.max_prompt_length=5000")
    assert "a context of 4096 tokens" in log.text


def test_verl_and_vllm_must_both_be_told_of_a_longer_context(short):
    for_verl = f"+{M}.override_config.max_position_embeddings=16384"
    for_vllm = f"+{R}.engine_kwargs.vllm.hf_overrides.rope_parameters={str(YARN).replace(chr(39), '')}"
    with pytest.raises(UserError, match="hf_overrides"):
        planned("hardware=gpu", short, for_verl)
    with pytest.raises(UserError, match=re.escape(for_verl)):
        planned("hardware=gpu", short, for_vllm)
    assert planned("hardware=gpu", short, for_verl, for_vllm).context == 16384
    assert planned("hardware=gpu", short, for_verl, f"{R}.name=golf").context == 16384


def test_the_trainer_s_config_may_stand_in_another_folder(short):
    with pytest.raises(UserError, match="a context of 4096 tokens"):
        planned("hardware=gpu", short.replace(".path=", ".hf_config_path="))
