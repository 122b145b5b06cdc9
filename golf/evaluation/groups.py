"""Runs one problem through the trainer's own group logic, and sets plain sampling beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import takewhile
from typing import Any

from golf.config.methods import PRESETS, build_algorithm, method_section
from golf.core.chat_format import ChatFormat
from golf.core.errors import UserError
from golf.core.seeds import derive_seed
from golf.core.settings import build_settings, unknown_setting
from golf.core.types import Grade, Problem, Sample, Sampler, Sampling
from golf.method.algorithm import Algorithm, run_group
from golf.method.algorithms import Golf, Grpo
from golf.method.injection import Injecting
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
    refinement: Algorithm | None
    second_try: bool  # a group whose attempts all fail is also sampled again without feedback

    def identity(self) -> dict[str, Any]:
        """Returns what decides the rounds after the first. Saved answers are found by it, so it must not change."""
        if self.refinement and type(self.refinement) is not Golf:
            own = [type(self.refinement).__name__, asdict(self.refinement), self.max_prompt_tokens]
            return {"refinement": own, "second_try": self.second_try}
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
        record = compared_record(group)
        return (
            record | await second_try(group, self.refinement, rollouts)
            if self.refinement and self.second_try
            else record
        )


def compared_record(group: Group) -> Record:
    later = {tuple(one.prompt) for one in group.later_rounds}
    tokens = {"attempts": len(group.attempts.prompt)} | ({"refinements": sum(map(len, later))} if later else {})
    return group_record(group) | {"prompt_tokens": tokens}


async def second_try(group: Group, algorithm: Algorithm, rollouts: Rollouts) -> Record:
    """Where no attempt had passed before any feedback, samples as many answers again without it as were with it."""
    later = group.later_rounds
    first = [*takewhile(lambda one: not any(one is other for other in later), group.drawn)]
    first = first[:1] if group.targets and not later else first
    if any(one.passed for one in first) or not any(one.failed for one in first):
        return {}
    count = sum(len(one.samples) for one in later or first)
    again = await replace(rollouts, seed=derive_seed(rollouts.seed, "second try"), drawn=[]).attempt(count)
    if isinstance(algorithm, Injecting):  # which may go by a margin, where there is no pass mark
        rescues = bool(await algorithm.usable_scaffolds(Group(group.problem, group.attempts, targets=again), rollouts))
    else:
        rescues = any(not again.samples[at].truncated and again.verdicts[at].fault_at is None for at in again.passed)
    return {
        "second_try": group_record(Group(group.problem, again))["attempts"],
        "second_try_rescues": rescues,
        "feedback_rescues": bool(group.scaffolds) or (not algorithm.injects and any(one.passed for one in later)),
        "prompt_tokens": compared_record(group)["prompt_tokens"] | {"second_try": len(again.prompt)},
    }


def probed_method(values: Mapping[str, Any]) -> Algorithm | None:
    """Builds the algorithm that `method` names. Where that is GOLF, or none, it is changed to refine every failure."""
    if (name := values.get("algorithm", "golf")) == "golf":
        return refinement_method({key: value for key, value in values.items() if key != "algorithm"}, wanted=True)
    if name in ("hindsight", "sft"):
        raise UserError(
            f"method={name} samples no attempts to probe. `golf train --preview` shows what it would train."
        )
    defaults = method_section({"method": name} if name in PRESETS else {"method.algorithm": name}, {})
    if unknown := values.keys() - defaults.keys() - SHARED_DEFAULTS.keys():
        raise unknown_setting(f"method.{min(unknown)}", (f"method.{key}" for key in defaults))
    return build_algorithm({**defaults, **values, "algorithm": defaults["algorithm"]})


def later_answers(record: Record) -> list[Record]:
    """The answers that were sampled with feedback in view."""
    others = [answer for one in record.get("other_rounds", ()) for answer in one["answers"]]
    return [*record["refinements"], *record.get("repairs", ()), *others]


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
