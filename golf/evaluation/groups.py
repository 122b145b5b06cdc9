"""Runs one problem through the trainer's own group logic. All of evaluation's calls to `golf.method` are here."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from golf.core.chat_format import ChatFormat
from golf.core.seeds import derive_seed
from golf.core.settings import build_settings, unknown_setting
from golf.core.types import Grade, Problem, Sample, Sampler, Sampling
from golf.method.algorithm import run_group
from golf.method.algorithms import Golf, Grpo
from golf.method.recording import group_record
from golf.method.records import Group, Round
from golf.method.rollouts import Rollouts, RolloutSettings
from golf.sampling.store import Record
from golf.tasks.base import Task

ROUNDS = ("attempts", "refinements", "second_try")
SHARED_DEFAULTS = (
    vars(Golf())
    | dict.fromkeys(["refine_below", "first_attempts", "wave", "targets"])
    | {"name": "golf", "refine": True}
)
_LATER = ("show_reasoning", "accept_copies", "max_repairs", "repair_temperature")


@dataclass(frozen=True)
class GroupRunner:
    """Samples and grades `n` answers to a problem. With a `refinement` method, the failed ones get a second round."""

    n: int
    sampling: Sampling
    max_prompt_tokens: int  # of a refinement prompt
    refinement: Golf | None
    second_try: bool  # a group whose attempts all fail is also sampled again without feedback

    def identity(self) -> dict[str, Any]:
        """Returns what decides the rounds after the first. Saved answers are found by it, so it must not change."""
        method = SHARED_DEFAULTS | asdict(self.refinement) if self.refinement else {}
        # Answers that were saved before these settings existed are still found.
        method = {key: value for key, value in method.items() if key not in _LATER or value != SHARED_DEFAULTS[key]}
        refinement = [method, self.max_prompt_tokens] if method else False
        return {"refinement": refinement, "second_try": self.second_try}

    async def run(self, problem: Problem, index: int, task: Task, sampler: Sampler, chat: ChatFormat) -> Record:
        """Returns the group as a training run records it. `index` is the problem's position, and seeds it."""
        settings = RolloutSettings(self.n, self.sampling, self.max_prompt_tokens)
        seed = derive_seed(self.sampling.seed, problem.data_source, index)
        rollouts = Rollouts(problem, task, sampler, chat, settings, seed)
        group = await run_group(self.refinement or Grpo(), rollouts)
        record = group_record(group)
        record["prompt_tokens"] = dict(zip(ROUNDS, (len(one.prompt) for one in group.rounds), strict=False))
        if self.refinement and self.second_try and group.all_failed:
            again = await replace(rollouts, seed=derive_seed(seed, "second try")).attempt()
            # It too must be whole and hold no fault.
            usable = await self.refinement.usable_scaffolds(Group(problem, group.attempts, targets=again), rollouts)
            record["second_try"] = group_record(Group(problem, again))["attempts"]
            record["second_try_rescues"] = bool(usable)
            record["prompt_tokens"]["second_try"] = len(again.prompt)
        return record


def refinement_method(values: Mapping[str, Any], wanted: bool) -> Golf | None:
    """Builds GOLF from the settings under `method`, changed to run a whole second round wherever an attempt failed."""
    if unknown := values.keys() - SHARED_DEFAULTS.keys():
        raise unknown_setting(f"method.{min(unknown)}", (f"method.{name}" for name in SHARED_DEFAULTS))
    if not wanted:
        return None
    values = {**values, "injection": "always"} if values.get("injection") == "reserved" else values
    method = build_settings(Golf, {key: (SHARED_DEFAULTS | dict(values))[key] for key in asdict(Golf())}, "method")
    injection = method.injection
    whole: Any = {"refine_when": "any_failed", "max_refinements": None, "selection": "random", "injection": injection}
    return replace(method, **whole, scaffolds_per_group=max(method.scaffolds_per_group, 1))


def record_of(problem: Problem, samples: Sequence[Sample], grades: Sequence[Grade]) -> Record:
    """Returns the record of a group whose answers were sampled elsewhere."""
    return group_record(Group(problem, Round(problem.messages, (), samples, grades)))


def graded(answers: list[Record]) -> list[Record]:
    """An answer that made its grader fail counts as failed, or a model could gain by that."""
    failed = {"score": 0.0, "passed": False, "parts": {}}
    counted = (answer | failed if answer.get("unjudgeable") else answer for answer in answers)
    return [answer for answer in counted if answer["score"] is not None]
