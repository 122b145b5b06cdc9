# @package _global_
# It imitates, so this is a rate of supervised fine-tuning for a small model.
data:
  train_batch_size: 8

actor_rollout_ref:
  actor:
    optim:
      lr: 1.0e-4
