# @package _global_
# Ours: pays for feedback only while passes are rare, and only where it becomes a scaffold.
method:
  name: golf_lean
  refine_when: injecting
  refine_below: 0.03125 # one attempt in 32
  first_attempts: 2
  wave: 4
  train_refinements: false
