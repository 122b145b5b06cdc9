# @package _global_
method:
  algorithm: critique_grpo
