"""What we lean on in verl and Ray beyond their public interfaces, and the GPU recipes as verl sees them."""

import importlib
import inspect
from pathlib import Path
from types import SimpleNamespace

import pytest
import verl
from hydra import compose, initialize_config_module
from omegaconf import OmegaConf
from ray._private import node, services
from verl.models.transformers import monkey_patch
from verl.single_controller.ray.base import RayWorkerGroup, ResourcePoolManager
from verl.trainer.ppo.v1.trainer_base import PPOTrainer
from verl.utils import fsdp_utils
from verl.utils.config import omega_conf_to_dataclass
from verl.utils.distributed import initialize_global_process_group_ray
from verl.workers.engine import EngineRegistry
from verl.workers.engine.fsdp.transformer_impl import FSDPEngine
from verl.workers.engine_workers import ActorRolloutRefWorker
from verl.workers.rollout.base import get_rollout_class
from verl.workers.rollout.llm_server import LLMServerManager

from golf.config.compose import compose_run
from golf.config.hardware import CPUS_PER_RANK, fit_to_gpus
from golf.config.methods import PRESETS
from golf.core.errors import UserError
from golf.engine import fsdp_engine, local_rollout, verl_config
from golf.engine.trainer import GolfTrainer
from tests.support.runs import ROOT, golf
from tests.support.tiny import named_model, save


@pytest.mark.parametrize(
    ("function", "relied_on"),
    [
        (PPOTrainer._setup, ["self._init_tokenizer()", "self._init_dataloader()", "self._init_resource_pool_mgr()"]),
        (PPOTrainer._setup, ["sleep_replicas()\n        self._load_checkpoint()", "self.role_worker_mapping["]),
        (
            PPOTrainer._val_metrics_update,
            ["data_sources,", "sample_uids,", "reward_extra_infos_dict,", "sample_turns,"],
        ),
        (FSDPEngine._build_model_optimizer, ["self._build_module()", "self._build_fsdp_module(module)"]),
        (FSDPEngine._build_fsdp_module, ["self._autocast_dtype =", "or self.engine_config.forward_only"]),
        (FSDPEngine.forward_backward_batch, ["= prepare_micro_batches(\n            data=data, dp_group="]),
        (fsdp_utils.apply_fsdp2, ["= _select_fsdp2_wrap_targets(model, fsdp_transformer_layer_cls_to_wrap)"]),
        (FSDPEngine.optimizer_step, ["if not torch.isfinite(grad_norm):"]),
        (initialize_global_process_group_ray, ['init_method=os.environ.get("DIST_INIT_METHOD"', "rank=rank"]),
        (ResourcePoolManager, [f"max_colocate_count: int = {CPUS_PER_RANK}", "available_resources_per_node()"]),
        (services.start_ray_process, ["process = ConsolePopen(", "preexec_fn=preexec_fn"]),
        (FSDPEngine._build_module, ["from verl.utils.model import load_valuehead_model"]),
        (monkey_patch.apply_monkey_patch, ["patch_forward_with_backends(model, use_fused_kernels="]),
        (ActorRolloutRefWorker.init_model, ["self.loss_fn = partial(ppo_loss, config=actor_config)"]),
        (LLMServerManager._initialize_llm_servers, ["server._server_handle", "server._server_address"]),
        (LLMServerManager._init_global_load_balancer, ["import get_router_handle", "servers=dict("]),
        (RayWorkerGroup._get_master_addr_port, ["self._master_addr, self._master_port = ray.get("]),
        (node.Node.start_head_processes, ["self.start_monitor()", "self.start_api_server("]),
        (node.Node.start_api_server, ["self._webui_url, process_info ="]),
    ],
)
def test_private_names(function, relied_on):
    source = inspect.getsource(function)
    assert [text for text in relied_on if text not in source] == []


def test_our_trainer_hides_only_the_hooks_that_it_means_to():
    hidden = {
        name for name in vars(GolfTrainer) if not name.startswith("__") and callable(getattr(PPOTrainer, name, None))
    }
    hooks = {"_init_tokenizer", "_init_dataloader", "_init_resource_pool_mgr", "_load_checkpoint", "on_init_end", "fit"}
    assert hidden == hooks | {"init"}


def test_the_megatron_engine_calls_a_loss_as_our_loss_tests_do():
    source = (Path(verl.__file__).parent / "workers/engine/megatron/transformer_impl.py").read_text()
    assert "loss_function(model_output=model_output, data=data, dp_group=self.get_data_parallel_group())" in source
    assert "dp_size=" in source


def test_verl_finds_our_classes(monkeypatch):
    local_rollout.register()
    assert get_rollout_class("golf") is local_rollout.LocalAdapter
    monkeypatch.setenv("VERL_ENGINE_DEVICE", "cuda")
    monkeypatch.setenv("VERL_ENGINE_VENDOR", "nvidia")
    for strategy in ("fsdp", "fsdp2"):
        assert EngineRegistry.get_engine_cls("language_model", strategy) is fsdp_engine.PolicyEngine
        assert EngineRegistry.get_engine_cls("value_model", strategy) is fsdp_engine.ValueEngine


@pytest.mark.filterwarnings("ignore:Disabled critic")
@pytest.mark.parametrize("gpus", [[1], [8], [8] * 4])
@pytest.mark.parametrize("engine", ["dp", "megatron"])
@pytest.mark.parametrize(
    ("task", "optimizer_steps"), [("math", 4), ("if", 2), ("code", 8), ("wildchat", 2), ("bleu", None)]
)
def test_verl_accepts_every_gpu_recipe(task, optimizer_steps, engine, gpus, tiny_folder):
    run = compose_run(
        ["hardware=gpu", f"task={task}", f"model_engine={engine}", f"actor_rollout_ref.model.path={tiny_folder}"]
    )
    fit_to_gpus(run.config, run.user_keys, gpus)
    OmegaConf.resolve(run.config)
    verl_config.validate(run.config)
    nodes = run.config.actor_rollout_ref
    model, actor, server = (omega_conf_to_dataclass(nodes[name]) for name in ("model", "actor", "rollout"))
    assert actor.engine.strategy == {"dp": "fsdp2", "megatron": "megatron"}[engine]
    assert actor.engine.param_offload
    assert model.enable_gradient_checkpointing
    assert sum(gpus) % server.tensor_model_parallel_size == 0
    assert actor.ppo_max_token_len_per_gpu >= server.max_model_len == server.prompt_length + server.response_length
    assert optimizer_steps in (None, run.config.data.train_batch_size // actor.ppo_mini_batch_size)


@pytest.mark.filterwarnings("ignore:Disabled critic")
@pytest.mark.parametrize("engine", ["hardware=cpu", "hardware=gpu", "hardware=gpu model_engine=megatron"])
@pytest.mark.parametrize("method", PRESETS)
def test_verl_accepts_every_method_on_every_engine(method, engine, tiny_folder):
    settings = [*engine.split(), f"method={method}", f"actor_rollout_ref.model.path={tiny_folder}"]
    settings += ["task=feedback", "data.train_files=log.jsonl"] * (method == "hindsight")
    settings += ["method.targets=solution"] * (method in ("luffy", "ampo"))
    if "megatron" in engine and method == "sdpo":
        with pytest.raises(UserError, match="strategy=fsdp2"):
            compose_run(settings)
        return
    settings += ["method.against_weight=0", "method.general_share=0"] * (method == "hindsight" and "megatron" in engine)
    run = compose_run(settings)
    fit_to_gpus(run.config, run.user_keys, [8])
    verl_config.finish(SimpleNamespace(run=run, total_steps=10), has_cluster=False)
    assert omega_conf_to_dataclass(run.config.actor_rollout_ref.actor).optim.total_training_steps == 10


@pytest.mark.parametrize(
    ("name", "attention", "packs"),
    [
        ("llama", None, True),
        ("lfm2", None, False),
        ("granite4_h", None, False),
        ("qwen3_next", None, False),
        ("gpt_oss", "eager", False),
        ("long_rope", None, False),
    ],
)
def test_with_flash_attention_no_row_sees_another(name, attention, packs, tmp_path):
    model = "actor_rollout_ref.model"
    run = compose_run(
        ["hardware=gpu", f"{model}.path={save(named_model(name), tmp_path)}", f"{model}.use_remove_padding=true"]
    )
    (roles := run.config.actor_rollout_ref).model.override_config = {}  # as where flash-attn is installed
    fit_to_gpus(run.config, run.user_keys, [8])
    verl_config.finish(SimpleNamespace(run=run, total_steps=10), has_cluster=False)
    assert (roles.model.override_config.get("attn_implementation"), roles.model.use_remove_padding) == (
        attention,
        packs,
    )
    assert (run.config.speedups.shared_prefix, roles.actor.use_dynamic_bsz) == (packs, name != "long_rope")


def test_a_dry_run_has_verl_validate_the_config(tiny_folder):
    settings = [f"actor_rollout_ref.model.path={tiny_folder}", "data.train_files=starter:math/train", "hardware=gpu"]
    settings += [
        "actor_rollout_ref.actor.optim.lr_scheduler_type=wavy",
        "data.max_prompt_length=99",
        "data.max_response_length=9",
    ]
    assert "verl refuses this config" in golf("train", "--dry-run", *settings, status=2).stderr


@pytest.mark.filterwarnings("ignore:Disabled critic")
def test_verl_accepts_the_settings_of_the_gpu_benchmark(tiny_folder, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    bench = importlib.import_module("step_gpu")
    bench.write_data(data := tmp_path / "data.jsonl", 2)
    stock, ours = (bench.command_of(name, tiny_folder, data, SimpleNamespace(verl={})) for name in ("verl", "golf"))
    with initialize_config_module("verl.trainer.config", version_base=None):
        verl_config.validate(compose("ppo_trainer", stock[2:]))
    assert "vllm" in golf(*ours[2:], "--dry-run").stdout.lower()
