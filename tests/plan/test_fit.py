import os
import re
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from golf.config.compose import compose_run
from golf.config.hardware import fit_to_gpus, local_gpu_memory
from golf.core.errors import UserError
from golf.plan import driver
from golf.plan.hardware_plan import check_cluster, check_hardware
from tests.plan.support import GIB, A, M, R, cards, peaks, planned
from tests.support.architectures import CONFIGS, write_config, write_model_folder
from tests.support.runs import ROOT, golf

pytestmark = pytest.mark.usefixtures("machine")
QWEN_8B, LLAMA_70B = f"{M}.path=Qwen/Qwen3-8B", f"{M}.path=meta-llama/Llama-3.1-70B-Instruct"


@pytest.mark.parametrize(
    ("sizes", "visible", "expected"),
    [
        ([24576, 81920], None, [24, 80]),
        ([24576, 81920], "1", [80]),
        ([24576, 81920], "GPU-1abc, 0", [80, 24]),
        ([24576, 81920], "0,-1,1", [24]),
        ([24576, 81920], "", []),
        ([81920], "MIG-5c89", [None]),
        (["[N/A]", "81920 MiB"], None, [None, 80]),
        (["Unable to determine the device handle"], None, [None]),
    ],
)
def test_cards_are_read_from_nvidia_smi(machine, monkeypatch, sizes, visible, expected):
    machine(*sizes)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert local_gpu_memory() == expected


@pytest.mark.parametrize("recipe", ["math", "if", "code", "wildchat", "bleu", "env", "code model_engine=megatron"])
def test_every_recipe_fits_the_cards_that_it_is_sized_for(recipe):
    assert max(peaks(*f"task={recipe}".split(), *cards(8, 79)).values()) < 0.9 * 79


def test_the_plan_checks_megatron():
    with pytest.raises(UserError, match="RoPE scaling"):
        planned("hardware=gpu", "task=wildchat", "model_engine=megatron")
    unused = f"{M}.use_liger=true"
    assert "use_liger has no effect" in planned("hardware=gpu", "model_engine=megatron", unused).describe()


def test_the_plan_checks_the_driver_of_a_run_on_cards(machine, monkeypatch):
    monkeypatch.setattr(driver, "find_torch", lambda: driver.TorchBuild("2.11.0", "13.0"))
    monkeypatch.setattr(driver, "_cuda_of_driver_library", lambda: 12)
    machine(81559)
    assert "driver 580.65.06, torch 2.11.0" in planned().describe()
    machine(81559, driver="550.54.15")
    with pytest.raises(UserError, match="needs NVIDIA driver 580"):
        planned()
    assert planned("hardware=gpu", "trainer.device=cpu").driver is None


def test_whole_logits_are_counted_where_fused_kernels_will_be_off(tmp_path):
    capped = write_config("Qwen/Qwen3-8B", tmp_path, final_logit_softcapping=30.0)
    fused, unfused, off = (
        peaks(*cards(8, 80), "speedups.shared_prefix=false", *more)["update"]
        for more in ([], [f"{M}.use_fused_kernels=false"], [f"{M}.path={capped}"])
    )
    assert off == unfused > fused + 10


def test_a_refusal_has_status_2_the_figures_and_a_way_out(machine, tmp_path):
    machine(81559)
    model = write_model_folder("meta-llama/Llama-3.1-70B-Instruct", tmp_path)
    command = ["train", "--dry-run", f"{M}.path={model}", "data.train_files=starter:math/train"]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONPROFILEIMPORTTIME": "1"}
    refusal = golf(*command, status=2, env=environment).stderr
    assert "does not fit 1 x 79.6 GiB" in refusal
    assert not {line.rpartition("|")[2].strip() for line in refusal.splitlines()} & {"ray", "verl"}

    forced = golf(*command, re.search(r"trainer.check_memory=\w+", refusal)[0], env=environment)
    assert "may not fit" in forced.stderr
    for output in (refusal, forced.stdout):
        for name in ("sampling", "log-probs", "update", "host memory", "checkpoint disk"):
            assert re.search(rf"^{name} +[\d.]+ GiB", output, re.MULTILINE)
    assert re.search(r"no LoRA; learning rate 1e-06; dtype bfloat16.*thinking +off", forced.stdout, re.DOTALL)


def test_a_rehearsal_is_refused_on_cards_that_the_run_would_not_fit():
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    assert "does not fit" in golf("train", "--rehearse", QWEN_8B, *cards(1, 24), status=2, env=environment).stderr


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from([name for name in list(CONFIGS)[2:] if "llama" not in name]),  # which Megatron refuses
    st.sampled_from([(1, 24), (2, 16), (1, 40), (3, 24)]),
    st.sets(
        st.sampled_from(
            [
                *(f"{R}.name=golf", "model_engine=megatron", "task=code", f"{A}.use_kl_loss=true"),
                *(f"{R}.free_cache_engine=false", f"{R}.max_model_len=32768", f"{M}.use_fused_kernels=false"),
                *(f"{R}.log_prob_max_token_len_per_gpu=200000", f"{A}.ppo_micro_batch_size_per_gpu=8"),
                "method=grpo algorithm.adv_estimator=gae",
            ]
        ),
        max_size=3,
    ),
)
def test_each_suggested_change_passes_when_it_is_added(model, card, settings):
    command = [f"{M}.path={model}", *cards(*card), *" ".join(sorted(settings)).split()]
    with pytest.raises(UserError, match="does not fit") as refusal:
        planned(*command)
    suggestions = re.findall(r"^    (\S+=.*)$", str(refusal.value), re.MULTILINE)
    assert suggestions or "smaller model" in str(refusal.value)
    for suggestion in suggestions:
        plan = planned(*command, *suggestion.split())
        assert plan.cards.source == "stated"
        assert max(phase.total for phase in plan.phases) <= card[1] * GIB


@pytest.mark.parametrize(
    ("overrides", "named", "unnamed"),
    [
        ([QWEN_8B, *cards(1, 80)], ["lora_rank=32", "optim.lr=1e-05", "trainer.n_gpus_per_node="], "max_response"),
        ([QWEN_8B, *cards(8, 80), f"{A}.ppo_max_token_len_per_gpu=200000"], ["gpu=14336"], "lora_rank"),
        ([f"{M}.path=Qwen/Qwen3-0.6B", *cards(1, 16), "data.max_response_length=32000"], ["lora_rank=32"], "bf16"),
        ([f"{M}.path=Qwen/Qwen3-0.6B", *cards(1, 11), "data.max_response_length=32000"], ["length=8000"], "=4000"),
        (["trainer.gpu_memory_gib=24", f"{M}.lora_rank=0"], ["starter=24gb", "lora_rank=32"], "bf16"),
    ],
)
def test_the_suggestion_is_no_larger_than_it_must_be(overrides, named, unnamed, log):
    planned(*overrides, "trainer.check_memory=false")
    advice = log.text.partition("smallest changes")[2]
    assert [text for text in named if text not in advice] == []
    assert unnamed not in advice


def test_offload_helps_every_phase_but_the_update():
    resident = [f"{A}.fsdp_config.{part}_offload=false" for part in ("param", "optimizer")]
    offloaded, kept = (peaks(QWEN_8B, *cards(1, 80), *changes) for changes in ([], resident))
    assert offloaded["update"] == kept["update"] > 122  # 16 bytes a parameter
    assert all(kept[name] > offloaded[name] + 60 for name in ("sampling", "log-probs", "weight sync"))


def test_vllm_s_share_must_hold_its_weights_and_a_row():
    with pytest.raises(UserError, match=r"(?s)vLLM needs .*gpu_memory_utilization=0.85"):
        planned(f"{M}.path=Qwen/Qwen3-0.6B", *cards(1, 80), f"{R}.gpu_memory_utilization=0.02")


def test_with_no_card_known_nothing_is_refused(log):
    assert "8 x 79 GiB, assumed" in planned("hardware=gpu", LLAMA_70B).describe()
    assert "may not fit" in log.text


def test_the_gpu_configuration_on_a_cpu_plans_no_card(machine):
    machine(24564)
    plan = planned("hardware=gpu", "trainer.device=cpu", f"{R}.name=golf")
    assert (plan.cards, plan.phases, plan.config.starter) == (None, [], "none")


def test_a_cluster_is_checked_once_its_size_is_known(machine, monkeypatch):
    machine(24564)  # the head's own card says nothing about the others
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:1")
    run = compose_run([QWEN_8B])
    assert check_hardware(run).cards.source == "assumed"
    fit_to_gpus(run.config, run.user_keys, [0, 2, 2])
    assert check_cluster(run, 79.6).cards.count == 4
    with pytest.raises(UserError, match="does not fit 4 x 24 GiB"):
        check_cluster(run, 24)


ON_A_CLUSTER = """
import os, sys
from golf.config.compose import compose_run
from golf.engine.environment import process_environment

run = compose_run(sys.argv[1:])
os.environ.update(process_environment(run.config))
from golf.engine.cluster import check_cluster_memory, ray_cluster

with ray_cluster(run):
    run.config.ray_kwargs.ray_init.address = "auto"  # as if this Ray had been joined
    check_cluster_memory(run)
"""


def test_a_cluster_s_nodes_are_asked_for_their_cards(machine):
    machine(24576, 24576)
    command = [sys.executable, "-c", ON_A_CLUSTER, QWEN_8B, "+ray_kwargs.ray_init.address=local"]
    command.append("+ray_kwargs.ray_init.num_gpus=2")
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)
    assert "2 x 24 GiB, as the cluster reports" in done.stderr


@pytest.mark.parametrize("name", ["golf"])
def test_our_sampler_takes_as_many_samples_as_fit_unless_told(log, name):
    small, large, told = (
        planned(f"{R}.name={name}", "starter=24gb", f"{R}.dtype=bfloat16", *more).config.actor_rollout_ref.rollout
        for more in (cards(1, 24), cards(2, 80), [*cards(1, 80), f"{R}.max_num_seqs=5"])
    )
    assert told.max_num_seqs == 5 < small.n <= small.max_num_seqs < large.max_num_seqs
    assert large.tensor_model_parallel_size == 1
    assert "no effect" not in log.text


@pytest.mark.parametrize("value", ["0", "-1", "big", "81920", "true"])
def test_a_card_s_memory_is_in_gib(value):
    with pytest.raises(UserError, match="one card's memory in GiB"):
        planned(f"trainer.gpu_memory_gib={value}")
