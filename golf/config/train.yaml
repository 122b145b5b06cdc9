# What every run shares, on top of verl's own config. Later entries win, and the user's overrides come last.
defaults:
  - ppo_trainer
  - _self_
  - optional task: math
  - hardware: cpu
  - backend: fsdp_cpu
  - recipe: null # the paper's settings for the task, on GPUs
  - starter: null # settings that suit the generated starter data only
  - method: golf
  - tuning: null # what a method needs on one kind of hardware

seed: 0

# On a CPU. `mixed` multiplies in bfloat16 on float32 weights, and `auto` does so where the processor has the units.
precision: float32

# None of these changes the gradient.
speedups:
  overlap_rounds: true
  skip_solved_groups: true
  shared_prefill: true
  drop_zero_advantage: true
  reuse_log_probs: true
  shared_prefix: true
  fused_optimizer: true

data:
  train_files: null
  val_files: null
  seed: ${seed}
  filter_overlong_prompts: true
  apply_chat_template_kwargs:
    enable_thinking: false

algorithm:
  adv_estimator: grpo
  norm_adv_by_std_in_grpo: false

actor_rollout_ref:
  actor:
    use_dynamic_bsz: true
    clip_ratio_low: ${.clip_ratio}
    clip_ratio_high: ${.clip_ratio}
    clip_ratio_c: 10.0
    loss_agg_mode: seq-mean-token-sum-norm
    loss_scale_factor: ${data.max_response_length}
    data_loader_seed: ${seed}
    optim:
      weight_decay: 0.1
  rollout:
    n: 8
    seed: ${seed}
    val_kwargs:
      temperature: 0.6
      do_sample: true

critic:
  model:
    path: ${actor_rollout_ref.model.path}
    override_config: ${actor_rollout_ref.model.override_config}
    use_remove_padding: ${actor_rollout_ref.model.use_remove_padding}

reward:
  num_workers: 0 # the group workers grade

trainer:
  project_name: golf
  experiment_name: null # named after the task, method, data and seed
  default_local_dir: null # $PROJECT_ROOT/GOLF/checkpoints/<model name>/golf/<experiment>
  logger: [console]
  total_epochs: 1
  test_freq: 10
  save_freq: 20
  max_actor_ckpt_to_keep: 2
  accept_changes: false # true goes on from the folder's checkpoint although the settings, data or reward differ
  max_staleness: 0 # above 0, servers of their own sample this many steps ahead, during the update
  gpu_memory_gib: null # one card's memory, to plan for cards that are absent
  check_memory: true # false starts a run that the plan would refuse as too large
  skip_updates_without_signal: true # false steps the optimiser even on a zero gradient, as verl does
  seed_requests: true # false seeds only vLLM's engines, since it draws seeded requests one by one
  max_rollouts: null # the run ends with the step in which it has sampled this many answers
  max_step_kl: 0.5 # nats a token; a step that moves the policy further is shrunk. null for no bound
  stall_seconds: 600 # a stage that shows no progress for this long is named in a warning; null for never
