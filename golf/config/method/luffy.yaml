# @package _global_
method:
  algorithm: luffy
