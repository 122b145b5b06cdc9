# @package _global_
# An ablation: refinements train, but none becomes a scaffold.
method:
  name: golf_no_injection
  scaffolds_per_group: 0
