# @package _global_
# AMPO (arXiv 2510.02227): where every attempt fails, takes the teacher's answer that the policy finds likeliest.
method:
  name: ampo
  refine: false
  targets: target_lst
  selection: likeliest
  success_threshold: 0.001 # met by one pass
