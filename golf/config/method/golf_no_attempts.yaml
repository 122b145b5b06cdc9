# @package _global_
# An ablation: the refinement prompt holds critiques alone.
method:
  name: golf_no_attempts
  show_attempts: false
