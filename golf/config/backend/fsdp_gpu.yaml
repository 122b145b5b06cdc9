# @package _global_
actor_rollout_ref:
  model:
    use_fused_kernels: true # verl's chunked log-probs, in plain torch
  actor:
    strategy: fsdp2
    fsdp_config:
      seed: ${seed}
      param_offload: true # the plan turns these two off where the run fits without them
      optimizer_offload: true

critic:
  strategy: fsdp2
