# @package _global_
method:
  algorithm: grpo
