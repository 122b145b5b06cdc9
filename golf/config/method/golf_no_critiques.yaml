# @package _global_
# An ablation: the refinement prompt holds attempts alone.
method:
  name: golf_no_critiques
  show_critiques: false
