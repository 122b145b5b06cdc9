# @package _global_
hardware: cpu

data:
  train_batch_size: 2
  max_prompt_length: 1024
  max_response_length: 192

actor_rollout_ref:
  model:
    path: HuggingFaceTB/SmolLM2-135M-Instruct
    enable_gradient_checkpointing: false
  actor:
    ppo_mini_batch_size: ${data.train_batch_size}
    ppo_max_token_len_per_gpu: 1280
    optim:
      lr: 2.0e-5
  rollout:
    name: golf
    load_format: auto
    max_num_seqs: 64
    tensor_model_parallel_size: ${trainer.n_gpus_per_node} # a node's ranks share one server
    agent:
      num_workers: 0 # groups run in the driver, which spares a process that imports torch

critic:
  ppo_max_token_len_per_gpu: ${actor_rollout_ref.actor.ppo_max_token_len_per_gpu}

trainer:
  device: cpu
  n_gpus_per_node: 1 # FSDP ranks
