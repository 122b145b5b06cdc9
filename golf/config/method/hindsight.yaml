# @package _global_
method:
  algorithm: hindsight

actor_rollout_ref:
  actor:
    optim:
      lr_scheduler_type: cosine

trainer:
  total_epochs: 3 # most of a log's rows teach little, so one pass leaves too few steps for the others
