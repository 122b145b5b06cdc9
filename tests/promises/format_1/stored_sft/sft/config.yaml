model:
  _target_: verl.workers.config.HFModelConfig
  path: @FOLDER@/model
  hf_config_path: null
  tokenizer_path: null
  use_shm: false
  trust_remote_code: false
  custom_chat_template: null
  external_lib: null
  override_config:
    attn_implementation: sdpa
  enable_gradient_checkpointing: false
  enable_activation_offload: false
  use_remove_padding: false
  lora_rank: 0
  lora_alpha: 16
  target_modules: all-linear
  exclude_modules: null
  lora_adapter_path: null
  use_liger: false
  use_fused_kernels: false
  fused_kernel_options:
    impl_backend: torch
  tiled_mlp:
    enabled: false
    num_shards: 4
  mtp:
    _target_: verl.workers.config.MtpConfig
    enable: false
    enable_train: false
    enable_rollout: false
    detach_encoder: false
    mtp_loss_scaling_factor: 0.1
    speculative_algorithm: EAGLE
    speculative_num_steps: 3
    speculative_eagle_topk: 1
    speculative_num_draft_tokens: 4
    method: mtp
    num_speculative_tokens: 1
  lora:
    type: lora
    merge: false
    rank: 0
    alpha: 32
    dropout: 0.0
    target_modules:
    - linear_qkv
    - linear_proj
    - linear_fc1
    - linear_fc2
    exclude_modules: []
    dropout_position: pre
    lora_A_init_method: xavier
    lora_B_init_method: zero
    a2a_experimental: false
    dtype: null
    adapter_path: null
    freeze_vision_model: true
    freeze_vision_projection: true
    freeze_language_model: true
engine:
  _target_: verl.workers.config.FSDPEngineConfig
  wrap_policy:
    min_num_params: 0
  param_offload: false
  optimizer_offload: false
  offload_policy: false
  reshard_after_forward: true
  fsdp_size: -1
  forward_prefetch: false
  model_dtype: fp32
  use_orig_params: false
  seed: 0
  full_determinism: false
  ulysses_sequence_parallel_size: 1
  entropy_from_logits_with_chunking: false
  entropy_from_logits_chunk_size: 2048
  use_torch_compile: false
  entropy_checkpointing: false
  use_no_sync_for_gradient_accumulation: false
  pad_to_length: false
  pad_to_length_bucket: 1024
  forward_only: false
  strategy: fsdp2
  dtype: bfloat16
  qat:
    _target_: verl.workers.config.QATEngineConfig
    enable: false
    mode: w4a16
    group_size: 16
    ignore_patterns:
    - lm_head
    - embed_tokens
    - re:.*mlp.gate$
    activation_observer: static_minmax
    quantization_config_path: null
  turbo_config:
    distributed:
      fully_shard_parallel_size: 16
      tensor_parallel_size: 1
      expert_parallel_size: 1
      expert_fully_shard_parallel_size: 1
      ulysses_parallel_size: 1
      fsdp_plan:
        param_dtype: bf16
        reduce_dtype: fp32
        output_dtype: bf16
        fsdp_implementation: native
        num_to_forward_prefetch: 1
        num_to_backward_prefetch: 1
  mixed_precision:
    param_dtype: fp32
    reduce_dtype: fp32
    buffer_dtype: fp32
optim:
  _target_: verl.workers.config.FSDPOptimizerConfig
  optimizer: AdamW
  optimizer_impl: torch.optim
  lr: 0.001
  lr_warmup_steps_ratio: 0.0
  total_training_steps: -1
  weight_decay: 0.0
  lr_warmup_steps: -1
  betas:
  - 0.9
  - 0.999
  clip_grad: 1.0
  min_lr_ratio: 0.0
  num_cycles: 0.5
  lr_scheduler_type: constant
  zero_indexed_step: true
  warmup_style: null
  override_optimizer_config: null
profiler:
  _target_: verl.utils.profiler.ProfilerConfig
  tool: torch
  enable: false
  all_ranks: false
  ranks: []
  save_path: outputs/profile
  relocate_results: false
  finish_hook_cmd: null
  finish_hook_all_ranks: false
  finish_hook_ranks: []
  tool_config:
    npu:
      _target_: verl.utils.profiler.config.NPUToolConfig
      contents: []
      level: level0
      analysis: true
      discrete: false
      profile_token_start: null
      profile_token_end: null
      name: npu
    nsys:
      _target_: verl.utils.profiler.config.NsightToolConfig
      discrete: null
      name: nsight
    torch:
      _target_: verl.utils.profiler.config.TorchProfilerToolConfig
      contents: []
      discrete: false
      profile_token_start: null
      profile_token_end: null
      schedule:
        _target_: verl.utils.profiler.config.TorchProfilerScheduleConfig
        skip_first: 0
        wait: 0
        warmup: 0
        active: 0
        repeat: 0
      name: torch
    torch_memory:
      _target_: verl.utils.profiler.config.TorchMemoryToolConfig
      trace_alloc_max_entries: 100000
      stack_depth: 32
      memory_snapshot_num_steps: 1
      name: torch_memory
    precision_debugger:
      _target_: verl.utils.profiler.config.PrecisionDebuggerToolConfig
      config_path: null
      steps: null
      stages: null
      name: precision_debugger
data:
  train_batch_size: 4
  micro_batch_size_per_gpu: 4
  max_token_len_per_gpu: 1024
  use_dynamic_bsz: true
  train_files: references.jsonl
  val_files: null
  train_max_samples: -1
  val_max_samples: -1
  messages_key: messages
  tools_key: tools
  enable_thinking_key: enable_thinking
  enable_thinking_default: none
  pad_mode: no_padding
  max_length: 1024
  truncation: right
  balance_dp_token: false
  custom_cls:
    path: null
    name: null
  use_shm: false
  apply_chat_template_kwargs:
    enable_thinking: false
  num_workers: 8
  ignore_input_ids_mismatch: false
  seed: 0
  shuffle: true
  prompt_key: prompt
  reward_fn_key: data_source
  max_prompt_length: null
  max_response_length: null
checkpoint:
  _target_: verl.trainer.config.CheckpointConfig
  save_contents:
  - model
  - optimizer
  - extra
  load_contents:
  - model
  - optimizer
  - extra
trainer:
  default_local_dir: @FOLDER@/sft
  default_hdfs_dir: null
  project_name: golf
  experiment_name: sft_references_seed0
  total_epochs: 1
  total_training_steps: 2
  logger:
  - console
  seed: 1
  save_freq: 20
  test_freq: 10
  max_ckpt_to_keep: 2
  balance_batch: true
  resume_mode: auto
  resume_from_path: null
  device: cpu
  nnodes: 1
  n_gpus_per_node: 1
  profile_interval:
  - -1
  - -1
seed: 0
hardware: cpu
tasks:
  math:
    critique: answer
    require_box: false
    instruction: Put your final answer in \boxed{}.
    cpu_seconds: 5.0
    memory_mb: 1024
    workers: 2
  instructions:
    mode: strict
    partial_credit: false
  code:
    sandbox: bubblewrap
    time_limit: 6.0
    memory_mb: 1024
    workers: null
  chat:
    order: random
    pass_rating: 7
  reference:
    rewards:
    - bleu
    weights: []
    ref_models: []
    pass_mark: 0.9
    format_instruction: Think inside <think></think> tags, then give your answer inside
      <answer></answer> tags.
    bleu:
      variant: bleuberi
      order: 4
      tokenizer: 13a
      smoothing: null
      brevity: null
    bertscore:
      model: distilbert/distilbert-base-uncased
      layer: 5
      device: cpu
    rm:
      model: Skywork/Skywork-Reward-Llama-3.1-8B-v0.2
      device: cpu
    collect:
      temperature: 0.0
      omit: []
      concurrency: 32
      timeout: 120.0
      retries: 4
      patience: 600.0
      cache_dir: ~/.cache/golf/replies
      enable: false
      max_tokens: 2048
  custom:
    function: null
    data_sources: []
    kwargs: {}
    timeout: 60.0
    load_timeout: 600.0
    concurrency: 8
    pass_mark: 1.0
    weights: []
    prompt_template: null
    system_prompt: null
    tokenizer: null
  feedback:
    grader: null
    rating_scale: null
    choices: null
    held_out: 64
  judge:
    temperature: 0.0
    omit: []
    concurrency: 64
    timeout: 300.0
    retries: 4
    patience: 600.0
    cache_dir: ~/.cache/golf/replies
    model: null
    local_model: null
    add_critique: false
    max_tokens: null
  env:
    use: []
    kwargs: {}
  sources: {}
