# @package _global_
# An ablation: refinements serve as scaffolds only.
method:
  name: golf_no_refinement_training
  train_refinements: false
