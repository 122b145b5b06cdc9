"""Turns a checkpoint into a folder that Transformers loads."""

import json
import logging
import shutil
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
from torch.distributed.tensor import DTensor, Shard
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, AutoTokenizer

from golf.core.errors import RunFailed, UserError
from golf.core.settings import select
from golf.run.folder import RunFolder

_CHECKED_TOKENS = 8
_TOLERANCE = 1e-3  # of the largest logit; float32's rounding is far below it


def write_model(actor: Path, target: Path, dtype: str) -> None:
    """`actor` is a checkpoint's `actor` folder, or an adapter's."""
    if (actor / "fsdp_config.json").exists():
        model = load_fsdp_checkpoint(actor).to(getattr(torch, dtype))
        _copy_files(actor / "huggingface", target, without_weights=True)  # the tokenizer
        model.save_pretrained(target)
    elif (actor / "adapter_config.json").exists():
        from peft import AutoPeftModelForCausalLM

        model = merged(AutoPeftModelForCausalLM.from_pretrained(actor, dtype=torch.float32).eval())
        model.to(getattr(torch, dtype)).save_pretrained(target)
        has_own = (actor / "tokenizer_config.json").exists()
        AutoTokenizer.from_pretrained(actor if has_own else model.name_or_path).save_pretrained(target)
    elif any((actor / "model" / "huggingface").glob("*.safetensors")):
        _copy_files(actor / "model" / "huggingface", target)  # Megatron's bridge has converted them already
    elif (actor / "model" / "dist_ckpt").is_dir():
        _merge_megatron_shards(actor, target)
    else:
        raise UserError(f"{actor} holds neither FSDP nor Megatron weights")


def write_adapter(actor: Path, target: Path, dtype: str) -> None:
    """Writes the adapter alone, as peft and vLLM load it onto the model that the run began with."""
    if not (actor / "lora_train_meta.json").exists():
        raise UserError(f"{actor.parent} has no adapter, since its run trained all weights. Leave out --adapter.")
    model = _trained_model(actor).to(getattr(torch, dtype))
    model.peft_config["default"].base_model_name_or_path = _model_settings(actor).get("path")
    model.save_pretrained(target, save_embedding_layers=False)
    _copy_files(actor / "huggingface", target, without_weights=True)
    (target / "config.json").unlink(missing_ok=True)  # with it, Transformers would look for whole weights


def load_fsdp_checkpoint(actor: Path) -> Any:
    """Returns the trained model in float32, with any adapter merged in.

    verl's own merger rounds to bfloat16, which erases most of what a short float32 run has learnt.
    """
    model = _trained_model(actor)
    model = merged(model) if hasattr(model, "peft_config") else model
    if (actor / "huggingface" / "generation_config.json").exists():
        model.generation_config = model.generation_config.from_pretrained(actor / "huggingface")
    return model


@torch.no_grad()
def merged(adapted: Any) -> Any:
    """Has peft merge its adapter, and checks that the result gives the same logits."""
    head, embedding = adapted.get_output_embeddings(), adapted.get_input_embeddings()
    tokens = torch.randint(len(embedding.weight), (1, _CHECKED_TOKENS), generator=torch.Generator().manual_seed(0))
    trained = adapted(input_ids=tokens).logits
    if head.weight is embedding.weight and any(hasattr(layer, "base_layer") for layer in (head, embedding)):
        # An adapter on one of two tied layers would be merged into both.
        getattr(head, "base_layer", head).weight = torch.nn.Parameter(head.weight.clone())
        adapted.config.tie_word_embeddings = adapted.config.get_text_config().tie_word_embeddings = False
    model = adapted.merge_and_unload()
    if not (gap := (model(input_ids=tokens).logits - trained).abs().max()) <= _TOLERANCE * trained.abs().max():
        raise RunFailed(f"merging would move the trained model's logits by {gap:.3g}. Use `golf merge --adapter`.")
    return model


def _trained_model(actor: Path) -> Any:
    weights = _fsdp_weights(actor)
    config = AutoConfig.from_pretrained(actor / "huggingface", trust_remote_code=False)
    only_adapter = all("lora_" in name for name in weights)  # as verl's `save_lora_only` leaves it
    if only_adapter:
        model = auto_class(config).from_pretrained(_model_settings(actor)["path"], config=config, dtype=torch.float32)
    else:
        model = auto_class(config).from_config(config, dtype=torch.float32)
    if any(".lora_" in name for name in weights):
        from peft import get_peft_model

        model = get_peft_model(model, _adapter_config(actor, weights))
    if model.load_state_dict(weights, strict=not only_adapter).unexpected_keys:
        raise RunFailed(f"{actor} holds adapters that its model has no place for")
    return model.eval()


def _adapter_config(actor: Path, weights: Collection[str]) -> Any:
    """verl keeps only the rank and alpha. Where we have not added the rest, the run's config or the names tell."""
    from peft import LoraConfig

    settings = _model_settings(actor)
    if (actor / "adapter_config.json").exists():
        return LoraConfig.from_pretrained(str(actor))
    if started_from := settings.get("lora_adapter_path"):
        try:
            return LoraConfig.from_pretrained(started_from)
        except ValueError:
            raise UserError(f"Copy the adapter_config.json of {started_from}, which is gone, into {actor}.") from None
    layers = {name.partition(".lora_")[0].rpartition(".")[2] for name in weights if ".lora_" in name}
    named = {key: settings.get(key) for key in ("target_modules", "target_parameters", "exclude_modules")}
    lora = json.loads((actor / "lora_train_meta.json").read_text())
    chosen = named if settings else {"target_modules": sorted(layers), "use_dora": "magnitude" in "".join(weights)}
    return LoraConfig(task_type="CAUSAL_LM", r=lora["r"], lora_alpha=lora["lora_alpha"], **chosen)


def _model_settings(actor: Path) -> dict[str, Any]:
    config = RunFolder(actor.parents[1]).config.read()
    return select(config, "actor_rollout_ref.model") or config.get("model") or {}  # the latter in older SFT runs


def _copy_files(source: Path, target: Path, without_weights: bool = False) -> None:
    """Leaves their modes behind, so that the umask decides who reads the copies."""
    for file in filter(Path.is_file, source.rglob("*")):
        if not (without_weights and file.name.endswith((".safetensors", ".index.json"))):
            (copy := target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)


def auto_class(config: Any) -> Any:
    """Returns the class by which verl loads such a model. One that can see keeps its vision tower."""
    sees = type(config) in AutoModelForImageTextToText._model_mapping
    return AutoModelForImageTextToText if sees else AutoModelForCausalLM


def _fsdp_weights(actor: Path) -> dict[str, torch.Tensor]:
    ranks = json.loads((actor / "fsdp_config.json").read_text())["world_size"]
    files = [actor / f"model_world_size_{ranks}_rank_{rank}.pt" for rank in range(ranks)]
    if missing := [file for file in files if not file.exists()]:
        raise UserError(f"{missing[0]} is missing. Every rank's shard must be in one folder.")
    logging.getLogger("torch.distributed.device_mesh").setLevel(logging.ERROR)  # it warns of a mesh that we never use
    shards = [torch.load(file, map_location="cpu", mmap=True, weights_only=True) for file in files]
    return {name: _joined([shard[name] for shard in shards]) for name in shards[0]}


def _joined(pieces: list[Any]) -> torch.Tensor:
    first = pieces[0]
    if not isinstance(first, DTensor):
        return first
    # The mesh's last axis shards; any axis before it holds copies.
    placement = first.placements[-1]
    if not isinstance(placement, Shard):
        return first._local_tensor
    return torch.cat([piece._local_tensor for piece in pieces[: first.device_mesh.shape[-1]]], placement.dim)


def _merge_megatron_shards(actor: Path, target: Path) -> None:
    command = [sys.executable, "-m", "verl.model_merger", "merge", "--backend", "megatron"]
    command += ["--local_dir", str(actor), "--target_dir", str(target)]
    if AutoConfig.from_pretrained(actor / "model" / "huggingface").tie_word_embeddings:
        command.append("--tie-word-embedding")
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
        raise RunFailed("verl's Megatron merger failed. It needs a GPU and the `megatron` extra.")
