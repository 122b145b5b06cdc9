"""Compares a new model with the one in service, on the held-out feedback and on general questions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from golf.core.concurrency import work_through
from golf.core.estimates import change_interval, difference_interval
from golf.core.types import Problem, Sampling, Tone, Unjudgeable, Verdict
from golf.logs import general
from golf.sampling.base import BaseTokenSampler
from golf.tasks.base import with_prefill
from golf.tasks.task_set import TaskSet

_MOST_FORGOTTEN = 0.1  # of the general questions, even where so few leave that within the noise
_AT_ONCE = 32


@dataclass(frozen=True)
class Showing:
    """How one model did."""

    scores: Sequence[float | None]  # by held-out problem
    general: dict[str, bool]


async def examine(
    sampler: BaseTokenSampler, problems: Sequence[Problem], tasks: TaskSet, sampling: Sampling
) -> Showing:
    """A grader scores new replies. With none, the score is a good logged reply's chance, or minus a bad one's."""

    async def score(problem: Problem) -> float | None:
        if problem.task != "feedback":
            samples = await sampler.sample(problem.messages, 1, sampling)
            (grade,) = await with_prefill(tasks.task_of(problem).grade, problem, samples)
            return grade.score if isinstance(grade, Verdict) else 0.0 if isinstance(grade, Unjudgeable) else None
        assert problem.logged
        chat, prompt = sampler.chat, sampler.chat.prompt_tokens(problem.messages)
        tokens = [*chat.answer_tokens(problem.logged.correction or problem.logged.text, prompt), chat.end_of_turn()]
        (log_probs,) = await sampler.token_log_probs(prompt, [tokens[: sampling.max_tokens]])
        return math.exp(fmean(log_probs)) * (1 if _knows_a_good_reply(problem) else -1)

    scores = await work_through(problems, score, "comparing", _AT_ONCE)
    return Showing(scores, await general.quiz(sampler, sampler.chat, sampler.context_length or 2**20))


def judge(problems: Sequence[Problem], old: Showing, new: Showing) -> dict[str, Any]:
    """A model that only avoids the disliked replies may say anything, so it must also keep the good ones."""
    rows = zip(problems, old.scores, new.scores, strict=True)
    pairs = [(problem, before, after) for problem, before, after in rows if before is not None and after is not None]
    low, high = change_interval([after - before for _, before, after in pairs])
    on_good = [after - before for problem, before, after in pairs if _knows_a_good_reply(problem)]
    is_graded = any(problem.task != "feedback" for problem in problems)
    keeps_the_good = is_graded or (bool(on_good) and fmean(on_good) >= 0)

    drops = [new.general[question] - known for question, known in old.general.items()] or [0]
    has_forgotten = fmean(drops) < -_MOST_FORGOTTEN or difference_interval(drops)[1] < 0
    verdict = "worse" if high < 0 or has_forgotten else "better" if low > 0 and keeps_the_good else "no different"
    return {
        "verdict": verdict,
        "scored_by": "the grader" if is_graded else "the chance of a liked or corrected reply, less a disliked one's",
        "held_out": len(pairs),
        "before": fmean([before for _, before, _ in pairs] or [0]),
        "after": fmean([after for _, _, after in pairs] or [0]),
        "interval": [low, high],
        "general_before": fmean([*old.general.values()] or [0]),
        "general_after": fmean([*new.general.values()] or [0]),
        "forgotten": [question for question, known in old.general.items() if known and not new.general[question]],
    }


def describe(result: dict[str, Any]) -> str:
    low, high = result["interval"]
    lines = [
        f"round {result['round']}: {result['verdict']}, so it is {'' if result['promoted'] else 'not '}put in service",
        f"{result['held_out']} held-out prompts: {result['before']:.3f} before and {result['after']:.3f} after; "
        f"the change lies between {low:+.3f} and {high:+.3f}",
        f"scored by {result['scored_by']}",
        f"general questions: {result['general_before']:.0%} before and {result['general_after']:.0%} after",
    ]
    return "\n".join([*lines, *(f"  forgotten: {question}" for question in result["forgotten"])])


def _knows_a_good_reply(problem: Problem) -> bool:
    return bool(problem.logged and (problem.logged.correction or problem.logged.tone is Tone.PRAISE))
