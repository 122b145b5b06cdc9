# @package _global_
# verl's own GRPO: its defaults take the place of ours, the task's and the recipe's. See also verl_defaults.py.
method:
  algorithm: grpo

algorithm:
  norm_adv_by_std_in_grpo: true

actor_rollout_ref:
  actor:
    clip_ratio_low: 0.2
    clip_ratio_high: 0.2
    clip_ratio_c: 3.0
    loss_agg_mode: token-mean
    use_kl_loss: false
    kl_loss_coef: 0.001
    optim:
      lr: 1.0e-6
      lr_warmup_steps_ratio: 0.0
      weight_decay: 0.01
      clip_grad: 1.0
  rollout:
    temperature: 1.0
    val_kwargs:
      temperature: 0
      do_sample: false

trainer:
  skip_updates_without_signal: false
  max_step_kl: null
