# @package _global_
method:
  algorithm: sft

data:
  max_prompt_length: null # whatever method.max_length leaves
  max_response_length: null
  truncation: right

actor_rollout_ref:
  actor:
    ppo_mini_batch_size: ${data.train_batch_size}
    ppo_micro_batch_size_per_gpu: 4 # read only with use_dynamic_bsz=false
    loss_agg_mode: token-mean
    use_kl_loss: false
    optim:
      weight_decay: 0.0
  rollout:
    name: golf # it loads no model unless it is asked to sample
    temperature: 1.0

trainer:
  total_training_steps: null
  max_step_kl: null
