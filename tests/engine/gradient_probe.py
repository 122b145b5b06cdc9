"""Starts the real trainer once, and takes one SGD step from the same weights under each of many settings.

usage: python -m tests.engine.gradient_probe MODEL FOLDER [key=value ...]. Leaves a checkpoint for each case in FOLDER.
"""

import contextlib
import json
import random
import sys
from dataclasses import replace
from pathlib import Path

import torch
from omegaconf import OmegaConf

from golf.method.records import Row

A = "actor_rollout_ref.actor"
PROMPTS, N, MAX_TOKENS, TEMPERATURE = 2, 4, 12, 0.8
BOUND = 1e-3
FIXED = {f"{A}.use_dynamic_bsz": False, "actor_rollout_ref.rollout.log_prob_micro_batch_size_per_gpu": 3}
PLAIN = {"speedups.shared_prefix": False}

# Each case names the groups that keep their advantages, and its settings. A model cannot go back from sharing
# prefixes, so the plain cases come first.
CASES = {
    "no_speedups": ((0, 1), PLAIN | {"speedups.drop_zero_advantage": False, "speedups.reuse_log_probs": False}),
    "plain_small_budget": ((0, 1), PLAIN | {f"{A}.ppo_max_token_len_per_gpu": 40}),
    "plain_rows_of_3": ((0, 1), PLAIN | FIXED | {f"{A}.ppo_micro_batch_size_per_gpu": 3}),
    "plain_one_group": ((1,), PLAIN),
    "tuned": ((0, 1), {}),
    "small_budget": ((0, 1), {f"{A}.ppo_max_token_len_per_gpu": 30}),
    "rows_of_1": ((0, 1), FIXED | {f"{A}.ppo_micro_batch_size_per_gpu": 1}),
    "old_pass": ((0, 1), {"speedups.reuse_log_probs": False}),
    "nothing_dropped": ((0, 1), {"speedups.drop_zero_advantage": False}),
    "importance": ((0, 1), {}),
    "weighted": ((0, 1), {}),
    "scaffold_under_ppo": ((0, 1), {}),
    "weighted_likelihood": ((1,), {}),
    "own_prompts": ((0, 1), {}),
    "half_rate": ((0, 1), {}),
    "corrected": ((0, 1), {"algorithm.rollout_correction.rollout_is": "token"}),
    "two_updates": ((0, 1), {f"{A}.ppo_mini_batch_size": 1}),
    "one_group": ((1,), {}),
    "no_group": ((), {}),
    "not_finite": ((0, 1), {}),
}
PLAIN_CASES = [name for name, (_, settings) in CASES.items() if PLAIN.items() <= settings.items()]


def rows_by_group(case):
    """Group 0 has a scaffold, a row without advantage and a round of refinements. Group 1 has attempts only."""
    rng = random.Random(0)

    def tokens(longest):
        return [rng.randrange(16) for _ in range(rng.randint(1, longest))]

    def rows(number, prompt, advantages):
        answers = [tokens(MAX_TOKENS) for _ in advantages]
        return [
            Row(prompt, answer, 0.0, value, [-2.5] * len(answer), weight=2 if case == "weighted" else 1, round=number)
            for answer, value in zip(answers, advantages, strict=True)
        ]

    first, refinement, second = tokens(8), tokens(8) + [3] * 12, tokens(8)
    changes = {
        "importance": {"contexts": {"behaviour": refinement}},
        "weighted": {"weight": 0.5},
        "scaffold_under_ppo": {"loss": "policy", "weight": 0.5},
        "weighted_likelihood": {"loss": "likelihood", "weight": 0.25},
        "own_prompts": {"prompt": second},  # unlike the rest of its round
    }
    scaffold = replace(Row(first, tokens(MAX_TOKENS), 1.0, 0.75, loss="saturating"), **changes.get(case, {}))
    groups = [
        [scaffold, *rows(0, first, [-0.25, -0.5, 0.0]), *rows(1, refinement, [0.5, 0.5, -0.5, -0.5])],
        rows(0, second, [0.25, 0.25, 0.25, -0.75]),
    ]
    return [
        [replace(row, advantage=row.advantage * (index in CASES[case][0])) for row in group]
        for index, group in enumerate(groups)
    ]


def record_passes(_worker, path):
    """Runs in a worker, and from then on notes the shape of the tokens that enter each model pass."""

    def note(module, arguments):
        if isinstance(module, torch.nn.Embedding):
            with path.open("a") as file:
                print(*arguments[0].shape, file=file)

    torch.nn.modules.module.register_module_forward_pre_hook(note)


def main(model, folder, *overrides):
    from golf.config.compose import compose_run
    from golf.core.console import Console
    from golf.engine import launch
    from golf.plan.plan import make_plan
    from golf.run.folder import RunFolder
    from golf.sampling.local import load_model
    from golf.tasks.task_set import TaskSet

    run = compose_run(
        [
            "hardware=cpu",
            f"actor_rollout_ref.model.path={model}",
            f"data.max_response_length={MAX_TOKENS}",
            f"actor_rollout_ref.rollout.n={N}",
            f"actor_rollout_ref.rollout.temperature={TEMPERATURE}",
            f"{A}.optim={{optimizer:SGD,lr:1,weight_decay:0.01,clip_grad:1e9}}",
            *overrides,
        ]
    )
    Path(folder).mkdir(exist_ok=True)
    with launch.started_trainer(
        make_plan(run, TaskSet(run.tasks, "math", load_model)), RunFolder(folder), Console(sys.stdout, sys.stderr)
    ) as trainer:
        import ray

        from golf.engine.entries import Entry
        from golf.engine.ranks import MicroBatchLimit, Ranks
        from golf.engine.step_bound import StepBound
        from golf.engine.update import Updater

        workers = trainer.actor_rollout_wg
        workers.save_checkpoint(f"{folder}/start")
        passes = Path(folder, "passes")
        ray.get([worker.__ray_call__.remote(record_passes, passes) for worker in workers.workers])
        for name, (_, settings) in CASES.items():
            if run.config.actor_rollout_ref.model.use_fused_kernels and name not in PLAIN_CASES:
                continue
            passes.write_text("")
            config = run.config.copy()
            for key, value in settings.items():
                OmegaConf.update(config, key, value)
            policy = Ranks(workers, config.speedups.shared_prefix)
            entries = [Entry.of(row, index) for index, rows in enumerate(rows_by_group(name)) for row in rows]
            workers.load_checkpoint(f"{folder}/start")
            if name == "not_finite":  # in one row, and so on one rank
                entries[-1].columns["advantages"][0] = float("nan")
            updater = Updater(config, 2, policy, None, None, lambda _: contextlib.nullcontext())
            metrics = updater.update(entries, 1, 0.5 if name == "half_rate" else 1.0)
            workers.save_checkpoint(f"{folder}/{name}")
            Path(folder, name, "metrics.json").write_text(json.dumps(metrics))
            passes.rename(Path(folder, name, "passes"))

        # A step that goes far beyond its bound.
        workers.load_checkpoint(f"{folder}/start")
        workers.remember_weights_before_steps()
        entries = [
            Entry.of(replace(row, log_probs=()), index)
            for index, rows in enumerate(rows_by_group("tuned"))
            for row in rows
        ]
        bounded = Updater(config, 2, policy, None, None, lambda _: contextlib.nullcontext(), StepBound(BOUND))
        metrics = bounded.update(entries, 1)
        workers.save_checkpoint(f"{folder}/bounded")
        Path(folder, "bounded", "metrics.json").write_text(json.dumps(metrics))

        # A teacher that was made at the start, and has since gone a quarter of the way to the policy.
        workers.load_checkpoint(f"{folder}/start")
        workers.keep_teacher(0.75)
        entries = [Entry.of(row, index) for index, rows in enumerate(rows_by_group("tuned")) for row in rows]
        updater.update(entries, 1)
        workers.save_teacher(Path(folder))
        workers.keep_teacher(0.75)
        workers.load_teacher(Path(folder))
        first, limit = [Entry.of(entries[0].row, 0)], MicroBatchLimit(100, None)
        scored = [policy.forward(first, limit, temperature=TEMPERATURE, teacher=one)[0] for one in (True, False)]
        Path(folder, "teacher_and_policy.json").write_text(json.dumps([one.tolist() for one in scored]))


if __name__ == "__main__":
    main(*sys.argv[1:])
