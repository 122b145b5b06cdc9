import json

import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

from golf.plan.model_config import read_model_config
from golf.plan.model_shape import _COUNTED_EXACTLY, model_shape
from tests.plan.support import M, cards, planned

SIZES = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 4, "num_attention_heads": 4}
SIZES |= {"num_key_value_heads": 2, "vocab_size": 101, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}


def built(folder, loader=AutoModelForCausalLM):
    with torch.device("meta"):
        return loader.from_config(AutoConfig.from_pretrained(folder))


def shape_of(folder):
    return model_shape(read_model_config(str(folder)))


@pytest.mark.parametrize(
    ("name", "billions"),
    [("Qwen/Qwen3-1.7B", 1.72), ("Qwen/Qwen2.5-7B", 7.62), ("Qwen/Qwen3-8B", 8.19), ("Qwen/Qwen3-30B-A3B", 30.53)],
)
def test_a_published_model_has_its_published_size(hub, name, billions):
    assert shape_of(hub / name).parameters == built(hub / name).num_parameters() == pytest.approx(billions * 1e9, 3e-3)


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        *((kind, {"tie_word_embeddings": tied}) for kind in _COUNTED_EXACTLY for tied in (True, False)),
        ("llama", {"attention_bias": True, "mlp_bias": True, "head_dim": 24}),
        ("qwen3_moe", {"mlp_only_layers": [1], "decoder_sparse_step": 2, "attention_bias": True}),
    ],
)
def test_every_architecture_that_claims_to_be_exact_is(tmp_path, kind, changes):
    AutoConfig.for_model(kind, **SIZES | changes).save_pretrained(tmp_path)
    shape = shape_of(tmp_path)
    assert (shape.parameters, shape.exact) == (built(tmp_path).num_parameters(), True)


@pytest.mark.parametrize(
    ("kind", "loader"), [("gemma3", AutoModelForImageTextToText), ("gpt_oss", AutoModelForCausalLM)]
)
def test_other_architectures_are_counted_roughly_and_say_so(machine, tmp_path, kind, loader):
    AutoConfig.for_model(kind).save_pretrained(tmp_path)
    assert shape_of(tmp_path).parameters == pytest.approx(built(tmp_path, loader).num_parameters(), 0.02)
    assert "rough" in planned("hardware=gpu", f"{M}.path={tmp_path}").describe()


@pytest.mark.parametrize("text", ["{}", "[", json.dumps({"model_type": "mamba"}), json.dumps({"model_type": "new"})])
def test_a_config_that_cannot_be_counted_gives_no_estimate_and_no_refusal(machine, tmp_path, text):
    (tmp_path / "config.json").write_text(text)
    assert "no estimate" in planned(f"{M}.path={tmp_path}", *cards(1, 8)).describe()


@pytest.mark.parametrize("targets", ["all-linear", ["q_proj", "v_proj"]])
def test_an_adapter_has_as_many_parameters_as_peft_makes(hub, targets):
    model = get_peft_model(built(hub / "Qwen/Qwen3-0.6B"), LoraConfig(r=8, target_modules=targets))
    assert shape_of(hub / "Qwen/Qwen3-0.6B").lora_parameters(8, targets) == model.get_nb_trainable_parameters()[0]
