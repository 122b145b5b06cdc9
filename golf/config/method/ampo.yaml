# @package _global_
method:
  algorithm: ampo
