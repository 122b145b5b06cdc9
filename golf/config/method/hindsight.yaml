# @package _global_
method:
  algorithm: hindsight

actor_rollout_ref:
  actor:
    optim:
      lr_scheduler_type: cosine
