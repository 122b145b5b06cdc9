# @package _global_
data:
  train_files: starter:math/train
  val_files: starter:math/val
  max_prompt_length: 176
  max_response_length: 16

actor_rollout_ref:
  actor:
    optim:
      lr: 4.0e-5
      # Held at this rate, steps of two prompts go on to damage the model's arithmetic.
      lr_scheduler_type: cosine

trainer:
  total_training_steps: 30

tasks:
  math:
    last_number: true # a model of this size boxes nothing
    critique: hint # a model of this size only copies a stated answer

method:
  # A 135M model cannot derive anything in 16 tokens, but it does follow a short request.
  request: What is the equation? Be brief.
