# @package _global_
# Ours: pays for feedback only where it becomes a scaffold.
method:
  name: golf_lean
  refine_when: injecting
  wave: 2
  train_refinements: false
