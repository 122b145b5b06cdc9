# @package _global_
speedups:
  shared_prefix: false # it needs FSDP2
  fused_optimizer: false # Megatron has its own

actor_rollout_ref:
  actor:
    optim:
      override_optimizer_config: # verl does not hand `betas` to Megatron's Adam
        adam_beta1: ${actor_rollout_ref.actor.optim.betas.0}
        adam_beta2: ${actor_rollout_ref.actor.optim.betas.1}
    megatron:
      seed: ${seed}
      param_offload: true
      optimizer_offload: true
      tensor_model_parallel_size: 4
      vanilla_mbridge: true # megatron-bridge cannot be installed at the version that verl pins
      override_transformer_config:
        attention_backend: auto # `flash` would need flash-attn
        recompute_granularity: full
        recompute_method: uniform
        recompute_num_layers: 1
  ref:
    megatron:
      param_offload: true

# verl makes the reference policy follow the actor, but not the critic, which shares its processes too.
critic:
  optim:
    override_optimizer_config:
      adam_beta1: ${critic.optim.betas.0}
      adam_beta2: ${critic.optim.betas.1}
  megatron:
    seed: ${actor_rollout_ref.actor.megatron.seed}
    vanilla_mbridge: ${actor_rollout_ref.actor.megatron.vanilla_mbridge}
    override_transformer_config: ${actor_rollout_ref.actor.megatron.override_transformer_config}
    tensor_model_parallel_size: ${actor_rollout_ref.actor.megatron.tensor_model_parallel_size}
    pipeline_model_parallel_size: ${actor_rollout_ref.actor.megatron.pipeline_model_parallel_size}
    virtual_pipeline_model_parallel_size: ${actor_rollout_ref.actor.megatron.virtual_pipeline_model_parallel_size}
    context_parallel_size: ${actor_rollout_ref.actor.megatron.context_parallel_size}
    expert_model_parallel_size: ${actor_rollout_ref.actor.megatron.expert_model_parallel_size}
    expert_tensor_parallel_size: ${actor_rollout_ref.actor.megatron.expert_tensor_parallel_size}
