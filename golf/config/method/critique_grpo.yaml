# @package _global_
# Critique-GRPO (arXiv 2506.03106): refines one attempt with its critique, and always injects.
method:
  name: critique_grpo
  max_shown: 1
  injection: always
  train_refinements: false
