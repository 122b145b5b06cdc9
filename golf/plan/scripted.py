"""Scripted answers and verdicts, by which dry runs and rehearsals reach every part of an algorithm."""

import asyncio
import copy
import json
from collections.abc import Sequence
from dataclasses import replace

from golf.compute.losses import LOSSES, LossInputs
from golf.config.rollouts import training_settings
from golf.core.errors import UserError
from golf.core.types import (
    DataRow,
    Grade,
    LoggedReply,
    Message,
    Problem,
    Sample,
    Sampler,
    Sampling,
    StopReason,
    Tone,
    Verdict,
)
from golf.core.user_code import describe_error
from golf.method.algorithm import Algorithm, run_group
from golf.method.records import Row
from golf.method.rollouts import Rollouts
from golf.plan.plan import Plan
from golf.sampling.base import BaseTokenSampler, Generated
from golf.tasks.base import Task
from golf.tasks.task_set import TaskSet


class ScriptedTask(Task):
    """Serves one group. Its first answers all fail, with unequal scores, and every other later one passes."""

    refinement_request = "Answer again."

    def __init__(self) -> None:
        self._attempts_graded = False

    def problem(self, row: DataRow) -> Problem:
        messages, logged = (
            [{"role": "user", "content": row.fields["prompt"]}],
            LoggedReply("no", "", Tone.COMPLAINT, "yes"),
        )
        return Problem("rehearsal", "rehearsal", messages, None, row, logged=logged)

    async def rollout(
        self, problem: Problem, sampler: Sampler, messages: Sequence[Message], n: int, sampling: Sampling
    ) -> list[Sample]:
        # A random model never stops. Cut to unequal lengths, its samples need padding, and may be scaffolds.
        samples = await sampler.sample(messages, n, sampling)
        lengths = [sampling.max_tokens - 3 * (index % 3) for index in range(n)]
        return [
            replace(
                sample,
                text=f"answer {index}",
                stop=StopReason.FINISHED,
                tokens=sample.tokens[:length],
                log_probs=sample.log_probs[:length],
            )
            for index, (sample, length) in enumerate(zip(samples, lengths, strict=True))
        ]

    async def grade(self, problem: Problem, samples: Sequence[Sample]) -> list[Grade]:
        may_pass, self._attempts_graded = self._attempts_graded, True
        return [
            Verdict(1.0, True, "") if may_pass and index % 2 == 0 else Verdict(index % 2 / 100, False, "Try again.")
            for index in range(len(samples))
        ]


class ScriptedTasks(TaskSet):
    """Stands in for a run's tasks, so that no grader, judge or environment is needed."""

    def __init__(self) -> None:
        pass

    has_environments = reads_a_log = False
    built_environments = ()

    def problem(self, row: DataRow) -> Problem:
        return ScriptedTask().problem(row)

    def task_of(self, problem: Problem) -> Task:
        return ScriptedTask()

    async def check(self, problems: Sequence[Problem]) -> None:
        pass

    async def close(self) -> None:
        pass


class ScriptedSampler(BaseTokenSampler):
    """Needs no model: it repeats the prompt's last token."""

    async def _generate(self, prompt: list[int], n: int, sampling: Sampling, affinity: str) -> list[Generated]:
        return [(prompt[-1:] * sampling.max_tokens, [-1.0] * sampling.max_tokens)] * n

    async def token_log_probs(self, prompt: list[int], forced: Sequence[list[int]]) -> list[Sequence[float]]:
        return [[-1.0] * len(tokens) for tokens in forced]


class _Unanimous(ScriptedTask):
    def __init__(self, passes: bool) -> None:
        self._verdict = Verdict(float(passes), passes, "Right." if passes else "Try again.")

    async def grade(self, problem: Problem, samples: Sequence[Sample]) -> list[Grade]:
        return [self._verdict] * len(samples)


def try_algorithm(plan: Plan) -> None:
    """Takes the first problem through the algorithm and its losses, so that a dry run finds their mistakes."""
    algorithm, settings = copy.deepcopy(plan.run.algorithm), training_settings(plan.run.config, 1)
    settings = replace(settings, sampling=replace(settings.sampling, max_tokens=12))
    tasks = {"only later answers pass": ScriptedTask(), "all fail": _Unanimous(False), "all pass": _Unanimous(True)}
    for case, task in tasks.items():
        rollouts = Rollouts(plan.train.problems[0], task, ScriptedSampler(plan.chat), plan.chat, settings, 0)
        try:
            algorithm.after_step([group := asyncio.run(run_group(algorithm, rollouts))])
            json.dumps(algorithm.state)
            for row in group.rows:
                if row.loss in LOSSES:
                    _try_loss(row, algorithm)
        except UserError:
            raise
        except Exception as error:
            cause = describe_error(error)
            raise UserError(f"{algorithm.name} failed on a scripted group in which {case}: {cause}") from None


def _try_loss(row: Row, algorithm: Algorithm) -> None:
    import torch

    assert row.loss
    old = torch.full((2, len(row.tokens)), -1.0)
    log_probs, contexts = old.clone().requires_grad_(), dict.fromkeys(row.contexts, old / 2)
    inputs = LossInputs(log_probs, old, torch.full_like(old, row.advantage), contexts, torch.ones_like(old).long())
    values = LOSSES[row.loss](inputs, algorithm)
    if getattr(values, "shape", None) != old.shape or not values.requires_grad:
        raise UserError(f"the loss `{row.loss}` must return a value for each token, which depends on `log_probs`.")
    values.sum().backward()
    if not (values.isfinite().all() and log_probs.grad is not None and log_probs.grad.isfinite().all()):
        raise UserError(f"the loss `{row.loss}` or its gradient is not finite, on tokens with a log-prob of -1.")
