import functools
import re
import sys

import pytest
from omegaconf import OmegaConf
from transformers import AutoConfig

from golf.config.compose import compose_run
from golf.core.errors import UserError
from golf.plan import megatron
from golf.plan.megatron import check_megatron, require_megatron
from tests.support.nvidia import prepend_to_path, put_distribution, put_nvidia_smi
from tests.support.runs import ROOT

MODEL, ENGINE = "actor_rollout_ref.model", "actor_rollout_ref.actor.megatron"
SIZES = {"num_attention_heads": 32, "num_key_value_heads": 8, "num_hidden_layers": 36, "vocab_size": 151936}
QWEN3 = {"model_type": "qwen3", "rope_scaling": None, "sliding_window": None, **SIZES}
MOE = {**QWEN3, "model_type": "qwen3_moe", "num_experts": 12, "norm_topk_prob": True}
LLAMA_3_1 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 8192,
}


@functools.cache
def composed(engine):
    return compose_run(["hardware=gpu", f"model_engine={engine}", "trainer.nnodes=1", "trainer.n_gpus_per_node=8"])


def settings(changes=None, engine="megatron"):
    config = composed(engine).config.copy()
    for key, value in (changes or {}).items():
        OmegaConf.update(config, key, value, force_add=True)
    return config


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """A laptop, which has of Megatron only what a test puts into this folder."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(megatron, "find_spec", lambda name: (tmp_path / name).exists())
    prepend_to_path(tmp_path, monkeypatch)
    megatron._import_error.cache_clear()
    yield tmp_path
    megatron._import_error.cache_clear()


def put_megatron(site, engine_source=""):
    """Stands in for verl too, whose real engine takes half a minute to import."""
    sources = {"verl": "", "verl/workers/engine/megatron": engine_source, "verl/models/mcore/mbridge": ""}
    for package, source in (sources | {"megatron": "", "mbridge": "", "transformer_engine/pytorch": ""}).items():
        (site / package).mkdir(parents=True)
        (site / package / "__init__.py").write_text(source)


def test_fsdp_is_not_checked():
    assert check_megatron(settings({f"{MODEL}.lora_rank": 8}, "dp"), {"model_type": "phi3"}) == []


@pytest.mark.parametrize(
    "model",
    [
        QWEN3,
        MOE,
        AutoConfig.for_model("llama").to_dict(),
        {**QWEN3, "model_type": "qwen2", "sliding_window": 4096, "use_sliding_window": False},
    ],
)
def test_a_laptop_plans_a_sound_run_and_says_what_it_could_not_check(model):
    (note,) = check_megatron(settings(), model)
    assert "was not imported" in note and "megatron-core" in note


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"model_type": "llama", "rope_scaling": LLAMA_3_1}, "RoPE scaling (llama3)"),
        (
            AutoConfig.for_model("llama", rope_scaling=dict(LLAMA_3_1), max_position_embeddings=131072).to_dict(),
            "RoPE scaling (llama3)",
        ),
        ({"rope_parameters": {"rope_type": "default"}, "rope_scaling": {"type": "yarn"}}, "RoPE scaling (yarn)"),
        ({"model_type": "mistral"}, "model_type=mistral"),
        ({"model_type": "deepseek_v3"}, "fails under Transformers 5"),
        ({"use_sliding_window": True, "sliding_window": 4096}, "sliding window of 4096"),
        ({"model_type": "llama", "attention_bias": True, "mlp_bias": True}, "attention_bias and mlp_bias"),
        ({"hidden_act": "gelu"}, "hidden_act=gelu"),
        ({"quantization_config": {"quant_method": "fp8"}}, "quantization_config"),
        ({**MOE, "mlp_only_layers": [0]}, "dense layers"),
        ({"num_attention_heads": 14, "num_key_value_heads": 2}, "num_attention_heads, 14. Lower it to 2"),
        ({"num_attention_heads": 12, "num_key_value_heads": 2}, "num_key_value_heads, 2. Lower it to 2"),
        ({"num_key_value_heads": 2, "vocab_size": 32001}, "Lower it to 1"),
    ],
)
def test_a_model_that_megatron_would_get_wrong_is_refused(model, message):
    with pytest.raises(UserError, match=re.escape(message)):
        check_megatron(settings(), QWEN3 | model)


@pytest.mark.parametrize(
    "model",
    [{"norm_topk_prob": False}, {"model_type": "qwen2_moe", "norm_topk_prob": False}, {"model_type": "mixtral"}],
)
def test_a_router_that_differs_is_refused_until_the_advice_is_taken(model):
    with pytest.raises(UserError, match="weigh") as refusal:
        check_megatron(settings(), MOE | model)
    advice = {key: value == "true" for key, value in re.findall(r"\+(\S+)=(\w+)", str(refusal.value))}
    assert len(check_megatron(settings(advice), MOE | model)) == 1


@pytest.mark.parametrize(
    ("changes", "model", "message"),
    [
        ({f"{MODEL}.lora_rank": 8}, QWEN3, "would train every weight"),
        ({f"{MODEL}.lora_adapter_path": "adapter"}, QWEN3, "ignores actor_rollout_ref.model.lora_adapter_path"),
        ({f"{MODEL}.lora.rank": 8}, QWEN3, "has no LoRA"),
        ({f"{ENGINE}.pipeline_model_parallel_size": 8}, QWEN3, "num_hidden_layers, 36"),
        ({f"{ENGINE}.context_parallel_size": 4}, QWEN3, "the number of GPUs, 8"),
        ({f"{ENGINE}.virtual_pipeline_model_parallel_size": 2}, QWEN3, "above 1"),
        ({f"{ENGINE}.expert_model_parallel_size": 2}, QWEN3, "needs a mixture of experts"),
        ({f"{ENGINE}.expert_model_parallel_size": 8}, MOE, "num_experts, 12"),
        ({f"{ENGINE}.expert_model_parallel_size": 4}, MOE, "expert_tensor_parallel_size=4 x expert_model"),
        ({"actor_rollout_ref.ref.megatron.tensor_model_parallel_size": 2}, QWEN3, "differs from the actor's 4"),
        ({f"{ENGINE}.pipeline_model_parallel_size": 2}, {"model_type": "llama", "tie_word_embeddings": True}, "tied"),
    ],
)
def test_a_setting_that_megatron_would_not_honour_is_refused(changes, model, message):
    with pytest.raises(UserError, match=re.escape(message)):
        check_megatron(settings(changes), model)


def test_uneven_stages_need_not_divide_the_layers():
    first_stage = f"{ENGINE}.override_transformer_config.num_layers_in_first_pipeline_stage"
    config = settings({f"{ENGINE}.pipeline_model_parallel_size": 2, first_stage: 17})
    assert len(check_megatron(config, QWEN3 | {"num_hidden_layers": 35})) == 1


def test_what_has_no_effect_or_was_not_compared_is_noted():
    notes = check_megatron(settings({f"{MODEL}.use_liger": True}), QWEN3 | {"model_type": "mimo"})
    assert "not been compared" in notes[0] and "use_liger has no effect" in notes[1]


def test_a_critic_follows_the_actor_and_the_betas_reach_adam():
    config = settings({"critic.enable": True, "actor_rollout_ref.actor.optim.betas": [0.8, 0.95]})
    check_megatron(config, QWEN3)
    OmegaConf.resolve(config)
    assert config.critic.megatron.vanilla_mbridge
    assert config.actor_rollout_ref.actor.optim.override_optimizer_config == {"adam_beta1": 0.8, "adam_beta2": 0.95}


def test_a_missing_megatron_is_refused_where_there_are_gpus(site, monkeypatch):
    put_nvidia_smi(site / "bin", monkeypatch)
    with pytest.raises(UserError, match=r"needs megatron-core, mbridge, transformer-engine.*install\.py megatron"):
        check_megatron(settings(), QWEN3)


def test_a_release_that_does_not_register_is_named(site):
    put_distribution(site, "megatron-core", "0.21.0")
    with pytest.raises(UserError, match=r"has megatron-core 0\.21\.0.*<0\.19"):
        check_megatron(settings(), QWEN3)


def test_the_import_error_that_verl_swallows_is_shown_without_torch(site, monkeypatch):
    config = settings()
    put_megatron(site, "import megatron.async_utils")
    monkeypatch.setitem(sys.modules, "torch", None)
    for check in (require_megatron, lambda: check_megatron(config, QWEN3)):
        with pytest.raises(UserError, match=r"import: ModuleNotFoundError: No module named 'megatron\.async_utils'\."):
            check()


def test_a_sound_install_needs_no_note(site):
    config = settings()
    put_megatron(site)
    assert check_megatron(config, QWEN3) == []


def test_only_a_machine_with_gpus_needs_the_driver_s_library(site, monkeypatch):
    put_megatron(site, "raise OSError('libcuda.so.1: cannot open shared object file')")
    require_megatron()
    put_nvidia_smi(site / "bin", monkeypatch)
    with pytest.raises(UserError, match="libcuda"):
        require_megatron()


def test_the_extra_pins_the_versions_that_the_plan_accepts():
    for package, versions in megatron.VERSIONS.items():
        assert f'"{package}{versions}"' in (ROOT / "pyproject.toml").read_text()
