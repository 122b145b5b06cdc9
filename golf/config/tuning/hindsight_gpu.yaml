# @package _global_
actor_rollout_ref:
  actor:
    optim:
      lr: 1.0e-5
