"""What verl's FSDP and Megatron engines hold on one card, and in host memory, in bytes."""

from dataclasses import dataclass, replace

from golf.config.legacy import A, R
from golf.plan.model_shape import ModelShape
from golf.plan.workload import M, Workload, bytes_of

_FUSED_CHUNK = 512  # tokens whose logits verl's fused kernel holds at once
_SHARED_PREFIX_LOGITS = 2**25  # in a chunk of the shared-prefix forward, on a CPU; eight times that on a card


@dataclass(frozen=True)
class TrainerMemory:
    idle: float  # on the card while the sampler runs
    log_probs: dict[str, float]
    update: dict[str, float]
    sync: dict[str, float]
    offloaded: float  # in host memory
    state: float  # the weights, gradients and Adam that the update must have on the card


def of(work: Workload) -> TrainerMemory:
    actor = _megatron(work) if work.megatron else _fsdp(work)
    return _with_critic(work, actor) if work.has_critic else actor


def forward_bytes_per_token(shape: ModelShape, size: int) -> float:
    """The peak inside one layer when nothing is kept for a backward pass."""
    queries = shape.heads * shape.head_size
    attention = size * (3 * shape.hidden + 5 * queries) + 6 * queries * shape.normalised_heads
    mlp = size * (4 * shape.hidden + 3 * shape.mlp_width + 3 * shape.experts_per_token * shape.hidden)
    return max(attention, mlp)


def _saved_bytes_per_token(work: Workload, size: int) -> float:
    """What one layer keeps for its backward pass. Norms keep a float32 copy of their input."""
    shape = work.shape
    queries, keys = shape.heads * shape.head_size, shape.kv_heads * shape.head_size
    norms = 2 * shape.hidden * (4 + 2 * size) + (queries + keys) * (4 + size) * shape.normalised_heads
    attention = 4 * queries * size  # under a mask, SDPA's keys and values are repeated for every head
    return norms + attention + size * (4 * shape.mlp_width + 3 * shape.experts_per_token * shape.hidden)


def _fsdp(work: Workload) -> TrainerMemory:
    shape, trained = work.shape, work.trained_parameters
    stored, size = bytes_of(work.weight_dtype), bytes_of(work.compute_dtype)
    shards = work.engine("fsdp_size") if 0 < work.engine("fsdp_size") < work.cards else work.cards
    weights = stored * (shape.parameters + work.adapter_parameters) / shards
    gradients = stored * trained / shards
    adam = 2 * gradients

    on_host = work.engine("offload_policy")  # FSDP2 then fetches a layer at a time, and Adam runs on the host
    offloads_weights, offloads_adam = (on_host or work.engine(f"{part}_offload") for part in ("param", "optimizer"))
    idle_weights, idle_adam = weights * (not offloads_weights), adam * (not offloads_adam)

    # The root unit holds the output head. On several cards, the next layer is fetched while one computes.
    gathered = size * (shape.embedding + shape.largest_layer * (3 if shards > 1 else 1))
    if not work.engine("reshard_after_forward"):
        gathered = size * shape.parameters
    embedding = size * shape.embedding * (2 if shards > 1 else 1)  # as it is gathered, beside the root unit
    forward = max(_forward_activations(work, size), embedding * (not shape.tied or shards > 1))
    log_probs = {"weights": weights * (not on_host) + gathered, "Adam": idle_adam, "activations": forward}

    state = {"weights": weights, "gradients": gradients, "Adam": adam}
    state = dict.fromkeys(state, 0.0) if on_host else state
    backward = state | {
        "weights": state["weights"] + gathered,
        "activations": _backward_activations(work, size, shards),
    }
    if work.engine("use_no_sync_for_gradient_accumulation"):
        backward["gradients"] += 4 * trained * (shards > 1)
    stepping = state | {"Adam": state["Adam"] + _adam_scratch(work, state["gradients"], stored / shards)}

    # Under LoRA verl brings the whole shard to the card to read the adapter, and it always does so to load the model.
    staged = weights if work.lora_rank or on_host else idle_weights
    sync = {"trainer": staged + idle_adam, "transfer": _transfer(work, stored)}
    reference = bytes_of(work["actor_rollout_ref.ref.fsdp_config.model_dtype"]) * shape.parameters / shards
    offloaded = weights - idle_weights + adam - idle_adam + gradients * on_host + reference * work.has_reference
    update = max(backward, stepping, key=lambda parts: sum(parts.values()))
    return TrainerMemory(idle_weights + idle_adam, log_probs, update, sync, offloaded, sum(state.values()))


def _adam_scratch(work: Workload, trained_bytes: float, bytes_per_parameter: float) -> float:
    """On CUDA, torch's default AdamW takes the root of every second moment at once."""
    options = work[f"{A}.optim.override_optimizer_config"] or {}
    if options.get("fused", work["speedups.fused_optimizer"] and work[f"{A}.strategy"] == "fsdp2"):
        return 0
    if options.get("foreach", work["trainer.device"] != "cpu"):
        return trained_bytes
    return min(trained_bytes, 2 * bytes_per_parameter * work.shape.largest_tensor)


def _logit_rows(work: Workload, tokens: int) -> float:
    if work.shares_prefixes:
        return min(
            tokens, _SHARED_PREFIX_LOGITS * (1 if work["trainer.device"] == "cpu" else 8) / work.shape.vocabulary
        )
    return min(tokens, _FUSED_CHUNK) if work.fused_kernels else tokens


def _mask_elements(work: Workload, tokens: int) -> float:
    """SDPA takes a dense mask: over each padded row, or over a whole micro-batch of packed rows."""
    attention = work[f"{M}.override_config.attn_implementation"] or "flash"
    if "flash" in attention or work.shares_prefixes:
        return 0
    return tokens * (tokens if work[f"{M}.use_remove_padding"] else work.longest_row)


def _attention_scratch(work: Workload, tokens: int, size: int) -> float:
    """The mask as numbers; and for eager attention, every head's scores."""
    eager = work[f"{M}.override_config.attn_implementation"] == "eager"
    return _mask_elements(work, tokens) * (size + eager * work.shape.heads * (4 + 2 * size))


def _forward_activations(work: Workload, size: int) -> float:
    shape, tokens = work.shape, work.log_prob_tokens
    layer = tokens * forward_bytes_per_token(shape, size) + _mask_elements(work, tokens)
    layer += _attention_scratch(work, tokens, size)
    chunked = (rows := _logit_rows(work, tokens)) < tokens or work.fused_kernels
    return max(layer, rows * shape.vocabulary * (12 if chunked else 2 * size) + tokens * shape.hidden * size)


def _backward_activations(work: Workload, size: int, shards: int) -> float:
    """The largest of three moments: in the output head, in a layer, and as the embedding's gradient is reduced."""
    shape, tokens = work.shape, work.update_tokens
    layer = tokens * _saved_bytes_per_token(work, size) + _attention_scratch(work, tokens, size)
    checkpointed = work[f"{M}.enable_gradient_checkpointing"]
    kept_layers = 2 if work[f"{M}.enable_activation_offload"] else shape.layers
    kept = kept_layers * (tokens * shape.hidden * size if checkpointed else layer) + _mask_elements(work, tokens)

    head = shape.embedding * (not work.lora_rank)  # parameters that get a gradient
    chunked = (rows := _logit_rows(work, tokens)) < tokens or work.fused_kernels
    logits = rows * shape.vocabulary * (20 if chunked else 4 * size)
    # Two chunks' gradients of the head meet in verl's kernel, which computes them even for a frozen head.
    head_gradients = size * (head + 2 * shape.embedding * chunked)
    in_head = kept + tokens * shape.hidden * (4 + 4 * size) + logits + head_gradients
    layer_gradient = shape.largest_layer * (size + 4) * (not work.lora_rank)
    in_layer = kept + layer * checkpointed + 2 * tokens * shape.mlp_width * size + head * size + layer_gradient
    reducing = head * (size + 4 + 4 / shards)
    return max(in_head, in_layer, reducing)


def _transfer(work: Workload, stored: int) -> float:
    """One whole tensor on its way to the sampler, and the bucket that carries it to vLLM."""
    bucket = 0 if work.own_sampler else work[f"{R}.checkpoint_engine.update_weights_bucket_megabytes"] * 2**20
    return bucket + 2 * stored * work.shape.largest_tensor


def _megatron(work: Workload) -> TrainerMemory:
    """From Megatron's documented layout: 16-bit weights, float32 gradients, and Adam split over the data ranks."""
    shape, sizes, size = work.shape, work.megatron_sizes, bytes_of(work.compute_dtype)
    tensor, stages = sizes["tensor_model"], sizes["pipeline_model"]
    expert_tensor = work.engine("expert_tensor_parallel_size") or tensor
    expert_split = min(work.cards, stages * sizes["expert_model"] * expert_tensor)
    held = (shape.parameters - shape.expert_parameters) / (tensor * stages) + shape.expert_parameters / expert_split
    share = work.trained_parameters / shape.parameters
    weights, gradients = size * held, 4 * held * share
    adam = 12 * share * (shape.parameters / work.cards if work.engine("use_distributed_optimizer") else held)
    on_host = adam * bool(work[f"{A}.optim.override_optimizer_config.optimizer_cpu_offload"])
    idle_weights = (weights + gradients) * (not work.engine("param_offload"))
    idle_adam = (adam - on_host) * (not work.engine("optimizer_offload"))

    def logits(tokens: int) -> float:
        return 0 if work.fused_kernels else tokens * shape.vocabulary * (2 * size + 4)

    tokens = work.update_tokens
    layer = tokens * _saved_bytes_per_token(work, size)
    recomputes = work.engine("override_transformer_config.recompute_granularity") == "full"
    # The first stage of a pipeline holds as many micro-batches as there are stages.
    kept = shape.layers * (tokens * shape.hidden * size if recomputes else layer)
    activations = (kept + max(layer, logits(tokens))) / tensor
    forward = max(work.log_prob_tokens * forward_bytes_per_token(shape, size), logits(work.log_prob_tokens)) / tensor
    return TrainerMemory(
        idle=idle_weights + idle_adam,
        log_probs={"weights": max(weights, idle_weights), "Adam": idle_adam, "activations": forward},
        update={"weights": weights, "gradients": gradients, "Adam": adam - on_host, "activations": activations},
        sync={"trainer": max(weights, idle_weights) + idle_adam, "transfer": _transfer(work, size)},
        offloaded=weights - min(weights, idle_weights) + adam - idle_adam + weights * work.has_reference,
        state=weights + gradients + adam - on_host,
    )


def _with_critic(work: Workload, actor: TrainerMemory) -> TrainerMemory:
    """The critic is taken to have the actor's shape. They train in turn, each beside what the other leaves."""
    engine, own = ("megatron", "megatron") if work.megatron else ("fsdp_config", "fsdp")
    settings = {f"{A}.{engine}.{name}": work[f"critic.{own}.{name}"] for name in ("param_offload", "optimizer_offload")}
    settings |= {
        f"{M}.lora_rank": work["critic.model.lora_rank"],
        f"{A}.ppo_max_token_len_per_gpu": work["critic.ppo_max_token_len_per_gpu"],
        f"{A}.use_kl_loss": False,
        "algorithm.use_kl_in_reward": False,
    }
    critic = (_megatron if work.megatron else _fsdp)(work.changed(settings))
    turns = actor.update | {"critic": critic.idle}, critic.update | {"actor": actor.idle}
    return replace(
        actor,
        idle=actor.idle + critic.idle,
        log_probs=actor.log_probs | {"critic": critic.idle},
        update=max(turns, key=lambda parts: sum(parts.values())),
        sync=actor.sync | {"critic": critic.idle},
        offloaded=actor.offloaded + critic.offloaded,
    )
