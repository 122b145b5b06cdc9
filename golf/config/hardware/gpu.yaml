# @package _global_
hardware: gpu

data:
  train_batch_size: 128
  max_prompt_length: 8192
  max_response_length: 4096

actor_rollout_ref:
  model:
    path: Qwen/Qwen3-4B
  actor:
    ppo_mini_batch_size: 32
    ppo_max_token_len_per_gpu: null # 2 x (prompt + response)
  rollout:
    name: vllm
    gpu_memory_utilization: 0.8
    tensor_model_parallel_size: 2

trainer:
  seed_requests: false
  n_gpus_per_node: null # what Ray sees
  nnodes: null
