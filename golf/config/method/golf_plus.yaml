# @package _global_
precision: auto

method:
  algorithm: golf_plus
