# Every method of a study gets the same overrides, so the same data and critiques. --tune helps to choose `rates`.

math: &math
  overrides:
    - hardware=cpu
    - method.accept_copies=true
    - trainer.max_step_kl=null
    - task=math
    # The starter's own settings, which a run on the tuning files would not get.
    - data.max_prompt_length=176
    - data.max_response_length=16
    - "method.request='What is the correct answer? Be brief.'"
    - data.val_max_samples=32
    - trainer.total_training_steps=1000 # the rollouts end a run
    - trainer.save_freq=-1 # a run takes minutes
    - actor_rollout_ref.actor.optim.lr_scheduler_type=constant # a decay would punish the method that starts late
  target: 0.7
  rollouts: 640
  seeds: [0, 1, 2, 3, 4]
  rates: { grpo: 4.0e-5, golf: 2.0e-5, golf_lean: 4.0e-5 }
  tuning: { data: "starter:math/train", held_out: 24, seeds: [100], rates: [2.0e-5, 4.0e-5, 8.0e-5] }

# The same problems, with critiques that name the step and not the answer: "Hint: Multiply 6 by 4."
math-hints:
  <<: *math
  overrides:
    - hardware=cpu
    - method.accept_copies=true
    - trainer.max_step_kl=null
    - task=math
    - data.max_prompt_length=176
    - data.max_response_length=16
    - tasks.math.critique=hint
    - "method.request='What is the equation? Be brief.'"
    - data.val_max_samples=32
    - trainer.total_training_steps=1000
    - trainer.save_freq=-1
    - actor_rollout_ref.actor.optim.lr_scheduler_type=constant
  rates: { grpo: 4.0e-5, golf: 8.0e-5, golf_lean_hints: 4.0e-5 }

instructions:
  overrides:
    - hardware=cpu
    - method.accept_copies=true
    - trainer.max_step_kl=null
    - task=if
    - data.max_prompt_length=320
    - data.max_response_length=48
    - trainer.total_training_steps=1000
    - trainer.save_freq=-1
  target: 0.5
  rollouts: 256
  check_growth: 1.5
  seeds: [0, 1, 2]
  rates: { grpo: 2.0e-5, golf: 2.0e-5, golf_lean: 2.0e-5 }
  tuning: { data: "starter:instructions/train", held_out: 24, seeds: [100], rates: [2.0e-5, 4.0e-5], rollouts: 192 }

# For the other presets. First run `python -m tests.support.secret GOLF/secret`.
secret:
  overrides:
    - hardware=cpu
    - method.accept_copies=true
    - trainer.max_step_kl=null
    - task=GOLF/secret/reward.py:reward
    - tasks.custom.concurrency=1
    - actor_rollout_ref.model.path=GOLF/secret/model
    - actor_rollout_ref.rollout.val_kwargs.n=16
    - data.train_files=GOLF/secret/train.jsonl
    - data.val_files=GOLF/secret/val.jsonl
    - data.max_prompt_length=34
    - data.max_response_length=5
    - method.request=say
    - method.layout=quoted # the only one that this model was taught to read
    - trainer.total_training_steps=1000
    - trainer.save_freq=-1
  target: 0.7
  rollouts: 1280
  seeds: [0]
  rates: # one for all, untuned: there is one problem, so none can be held out
    grpo: 1.0e-3
    golf: 1.0e-3
    golf_lean: 1.0e-3
    golf_lean_hints: 1.0e-3
    critique_grpo: 1.0e-3
    luffy: 1.0e-3
    ampo: 1.0e-3
    golf_no_attempts: 1.0e-3
    golf_no_critiques: 1.0e-3
    golf_no_injection: 1.0e-3
    golf_no_refinement_training: 1.0e-3

# The recipes, at the paper's learning rate. These have not run, so their rates are untuned and their targets guesses.

math-gpu:
  overrides: [hardware=gpu, task=math, trainer.total_training_steps=1000, trainer.max_actor_ckpt_to_keep=2]
  target: 0.7
  rollouts: 204800 # GRPO's, in the recipe's 200 steps
  seeds: [0, 1, 2, 3, 4]
  rates: { grpo: 1.0e-6, golf: 1.0e-6, golf_lean: 1.0e-6 }
  tuning: { data: data/openr1_math_4k_train.parquet, held_out: 400, seeds: [100], rates: [5.0e-7, 1.0e-6, 2.0e-6] }

instructions-gpu:
  overrides: [hardware=gpu, task=if, trainer.total_training_steps=1000, trainer.max_actor_ckpt_to_keep=2]
  target: 0.7
  rollouts: 409600 # GRPO's, in 200 steps
  seeds: [0, 1, 2]
  rates: { grpo: 1.0e-6, golf: 1.0e-6, golf_lean: 1.0e-6 }
  tuning: { data: data/if_train.parquet, held_out: 400, seeds: [100], rates: [5.0e-7, 1.0e-6, 2.0e-6] }
