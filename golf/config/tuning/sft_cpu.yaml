# @package _global_
data:
  train_batch_size: 8
