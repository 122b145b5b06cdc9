import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from torch.nn.utils import parameters_to_vector
from transformers import AutoModelForCausalLM

from golf.cli import main
from golf.config.compose import compose_run
from golf.plan.model_shape import model_shape
from tests.safety.conftest import save_actor
from tests.support import tiny
from tests.support.runs import write_lines

TOKENS = torch.tensor([[1, 2, 14, 15, 0, 3]])
EXPERTS = {"model_type": "qwen3_moe", "num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}


def test_a_checkpoint_in_megatron_s_layout_merges_at_its_latest_step(tmp_path, capsys):
    for step in (9, 10):
        tiny.save(tiny.tiny_model(seed=step), tmp_path / f"global_step_{step}/actor/model/huggingface")
    assert main(["merge", str(tmp_path)]) == 0
    merged = AutoModelForCausalLM.from_pretrained(capsys.readouterr().out.strip())
    expected = tiny.tiny_model(seed=10)
    assert torch.equal(parameters_to_vector(merged.parameters()), parameters_to_vector(expected.parameters()))


@pytest.mark.parametrize(("ranks", "message"), [(None, "neither FSDP nor Megatron"), (2, "rank_0.pt is missing")])
def test_an_incomplete_checkpoint_is_named(tmp_path, capsys, ranks, message):
    actor = tmp_path / "global_step_1" / "actor"
    actor.mkdir(parents=True)
    if ranks:
        (actor / "fsdp_config.json").write_text(json.dumps({"world_size": ranks}))
    assert main(["merge", str(tmp_path)]) == 2
    assert message in capsys.readouterr().err


def adapted(shape, **options):
    settings = {"r": 16, "lora_alpha": 16, "target_modules": "all-linear"} | options
    model = get_peft_model(tiny.tiny_model(**shape), LoraConfig(task_type="CAUSAL_LM", **settings)).eval()
    for weight in (weight for weight in model.parameters() if weight.requires_grad):
        weight.data += 0.05 * torch.randn_like(weight)
    return model


@pytest.mark.filterwarnings("ignore:.*tie_word_embeddings")
@pytest.mark.parametrize(
    ("shape", "options"),
    [({}, {"use_rslora": True}), ({}, {"use_dora": True}), (EXPERTS, {}), ({}, {"target_modules": ["lm_head"]})],
    ids=["rsLoRA", "DoRA", "experts", "tied head"],
)
@pytest.mark.parametrize("by_an_earlier_release", [False, True])
def test_the_merged_model_and_the_adapter_give_the_trained_logits(
    golf, tmp_path, shape, options, by_an_earlier_release
):
    base, trained = tiny.save(tiny.tiny_model(**shape), tmp_path / "base"), adapted(shape, **options)
    save_actor(trained, actor := tmp_path / "run/global_step_1/actor")
    settings = {"path": str(base), "target_modules": options.get("target_modules", "all-linear")}
    if not by_an_earlier_release:
        trained.peft_config["default"].save_pretrained(actor)
    elif options:
        trained.peft_config["default"].save_pretrained(tmp_path / "start")
        settings["lora_adapter_path"] = str(tmp_path / "start")
    (tmp_path / "run/config.yaml").write_text(json.dumps({"hardware": "cpu", "actor_rollout_ref": {"model": settings}}))

    merged, adapter = (golf("merge", "run", *flag).out.strip() for flag in ([], ["--adapter"]))
    on_base = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(base), adapter)
    for model in (AutoModelForCausalLM.from_pretrained(merged), on_base):
        torch.testing.assert_close(model(TOKENS).logits, trained(TOKENS).logits, atol=1e-4, rtol=0)
    if shape:
        golf("eval", adapter, "--data", "starter:math/val", "--limit", 1, "--max-tokens", 1)


def test_the_plan_counts_the_experts_adapters():
    model = adapted(EXPERTS)
    trained = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    assert model_shape(model.config.to_dict()).lora_parameters(16, "all-linear") == pytest.approx(trained, rel=0.15)


def test_a_merge_that_changes_the_logits_writes_nothing(golf, tmp_path, monkeypatch):
    save_actor(adapted({}), tmp_path / "run/global_step_1/actor")
    monkeypatch.setattr("peft.tuners.lora.Linear.merge", lambda *_, **__: None)
    assert "would move the trained model's logits" in golf("merge", "run", status=1).err
    assert not list((tmp_path / "run/merged_hf_model").iterdir())


def test_a_run_s_folder_is_a_model_and_a_best_below_the_base_says_so(golf, store):
    folder = store()
    config = compose_run(["hardware=cpu", "actor_rollout_ref.model.path=run"]).config
    loaded = AutoModelForCausalLM.from_pretrained(config.actor_rollout_ref.model.path)
    assert torch.equal(loaded(TOKENS).logits, tiny.tiny_model(seed=2)(TOKENS).logits)
    assert "worse than the model before training" in golf("merge", folder.best).err
    assert "trained all weights" in golf("merge", "run", "--adapter", status=2).err


def test_a_full_disk_is_one_message(store, tmp_path):
    store()
    write_lines("rows.jsonl", [{"question": "1 + 1?", "answer": 2, "response": "2"}])
    (tmp_path / "small").mkdir()
    mount = 'mount -t tmpfs -o size=64k tmpfs small && exec "$@"'
    on_a_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if subprocess.run([*on_a_small_disk, "true"]).returncode:
        pytest.skip("this machine has no mount namespaces")
    for command in (["merge", "run", "--output-dir", "small"], ["score", "rows.jsonl"]):
        with Path("/dev/full").open("w") as full:
            done = subprocess.run(
                [*on_a_small_disk, sys.executable, "-m", "golf", *command],
                stdout=full,
                stderr=subprocess.PIPE,
                text=True,
            )
        assert done.returncode == 1 and "Free some space" in done.stderr and "Traceback" not in done.stderr, done.stderr
