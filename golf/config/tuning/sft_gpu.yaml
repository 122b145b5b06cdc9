# @package _global_
# BLEUBERI's settings for its supervised baseline.
data:
  train_batch_size: null # 32 rows a GPU

actor_rollout_ref:
  actor:
    optim:
      lr: 5.0e-6
