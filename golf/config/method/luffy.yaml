# @package _global_
# LUFFY (arXiv 2504.14945): every group keeps a slot for a teacher's answer.
method:
  name: luffy
  refine: false
  targets: target
  injection: reserved
