"""Metrics over the results. An answer that got no verdict counts towards nothing but `grader_failures`."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from statistics import fmean
from typing import Any

from golf.core.errors import RunFailed
from golf.core.estimates import difference_interval, mean, pass_at_each_k, share_interval
from golf.core.reasoning import recorded_text
from golf.core.types import Sample, StopReason
from golf.evaluation.groups import graded
from golf.evaluation.runner import ProblemResult
from golf.evaluation.voting import vote
from golf.sampling.store import Record
from golf.tasks.math.pool import WorkerPool
from golf.tasks.math.settings import MathSettings

logger = logging.getLogger(__name__)

Metrics = dict[str, Any]
_WITH_OWN_FIGURES = ("math", "instructions")


async def summarise(
    results: Sequence[ProblemResult], math: MathSettings, *, refined: bool, has_tokens: bool
) -> Metrics:
    """Returns the metrics over all problems, and under `sources` those of each data source."""
    results = await _with_votes(results, math)
    sources = {name: _figures(part, refined, has_tokens) for name, part in by_source(results).items()}
    summary = _figures(results, refined, has_tokens) | {"sources": sources}
    if summary["grader_failures"]:
        answers = (answer for record in records_of(results) for answer in record["attempts"] + record["refinements"])
        first = next(answer["error"] for answer in answers if answer["score"] is None)
        logger.warning(
            "%d answers could not be graded. Those that caused it count as failed, and the rest are left out. %s",
            summary["grader_failures"],
            first,
        )
    return summary


def by_source(results: Sequence[ProblemResult]) -> dict[str, list[ProblemResult]]:
    sources = defaultdict(list)
    for one in results:
        sources[one.problem.data_source].append(one)
    return sources


def records_of(results: Iterable[ProblemResult]) -> list[Record]:
    return [one.record for one in results if one.record]


def require_answers(results: Iterable[ProblemResult]) -> None:
    if not records_of(results):
        raise RunFailed("The model answered none of the problems.")


def gain(first: Sequence[ProblemResult], other: Sequence[ProblemResult]) -> Metrics | None:
    """Returns the change in pass@1, paired by problem, which is far tighter than two intervals side by side."""
    pairs = [
        (_pass_rate(a.record["attempts"]), _pass_rate(b.record["attempts"]))
        for a, b in zip(first, other, strict=True)
        if a.record and b.record
    ]
    differences = [after - before for before, after in pairs if before is not None and after is not None]
    return {"pass@1": fmean(differences), "interval": difference_interval(differences)} if differences else None


def _figures(results: Sequence[ProblemResult], refined: bool, has_tokens: bool) -> Metrics:
    records = records_of(results)
    answers = [answer for record in records for answer in record["attempts"]]
    verdicts = [found for record in records if (found := graded(record["attempts"]))]
    n = min((len(record["attempts"]) for record in records), default=1)

    curves = [pass_at_each_k(len(found), sum(answer["passed"] for answer in found)) for found in verdicts]
    shares = {f"pass@{k}": [curve[k - 1] for curve in curves if len(curve) >= k] for k in range(1, n + 1)}
    if n > 1 and all(one.problem.task == "math" for one in results):
        shares[f"maj@{n}"] = [one.vote for one in results if one.vote is not None]
    if refined:
        shares["after_feedback"] = [share for share in map(_after_feedback, records) if share is not None]
    second_round = [answer for record in records for answer in record["refinements"]]
    return {
        "problems": len(results),
        "n": n,
        f"avg@{n}": mean([mean(answer["score"] for answer in found) for found in verdicts]),
        **{name: mean(values) for name, values in shares.items()},
        **(_constraint_figures(graded(answers)) if all(one.problem.task == "instructions" for one in results) else {}),
        **({"parts": parts} if (parts := _part_means(results)) else {}),
        "mean_tokens": mean([answer["tokens"] for answer in answers]) if has_tokens else None,
        "mean_characters": mean([len(answer["text"]) for answer in answers]),
        "answers": len(answers),
        "truncated": sum(answer["stop"] != StopReason.FINISHED.value for answer in answers),
        "grader_failures": sum(answer["score"] is None for answer in answers + second_round),
        "unanswered_problems": len(results) - len(records),
        **({"no_room_to_refine": sum(map(no_room_to_refine, records))} if refined else {}),
        "intervals": {name: share_interval(values) for name, values in shares.items() if values},
    }


def _part_means(results: Sequence[ProblemResult]) -> Metrics:
    """Returns the mean of each named part of the reward, over the answers that have it."""
    records = records_of(one for one in results if one.problem.task not in _WITH_OWN_FIGURES)
    answers = [answer for record in records for answer in graded(record["attempts"])]
    names = dict.fromkeys(name for answer in answers for name in answer["parts"])
    return {name: mean([answer["parts"][name] for answer in answers if name in answer["parts"]]) for name in names}


def no_room_to_refine(record: Record) -> bool:
    return not record["refinements"] and any(not answer["passed"] for answer in graded(record["attempts"]))


def _after_feedback(record: Record) -> float | None:
    """Returns the pass rate if each failed attempt is replaced by a refinement."""
    before = _pass_rate(record["attempts"])
    rescue = _pass_rate(record["refinements"]) if record["refinements"] else 0.0
    return None if before is None or rescue is None else before + (1 - before) * rescue


def _constraint_figures(answers: Sequence[Record]) -> Metrics:
    """Returns IFEval's four figures (Zhou et al. 2023, arXiv 2311.07911), which IFBench shares."""

    def total(part: str) -> float:
        return sum(answer["parts"][part] for answer in answers)

    figures = {}
    for mode in ("strict", "loose") if answers else ():
        figures[f"prompt_{mode}"] = total(f"prompt_{mode}") / len(answers)
        figures[f"instruction_{mode}"] = total(f"constraints_met_{mode}") / total("constraints")
    return figures


async def _with_votes(results: Sequence[ProblemResult], settings: MathSettings) -> list[ProblemResult]:
    pool = WorkerPool(settings)  # it starts a process only for answers that need algebra

    async def with_vote(one: ProblemResult) -> ProblemResult:
        if not one.record or one.problem.task != "math":
            return one
        answers = [
            (Sample(recorded_text(a), StopReason(a["stop"])), a["passed"]) for a in graded(one.record["attempts"])
        ]
        return replace(one, vote=await vote(one.problem, answers, settings, pool)) if answers else one

    with closing(pool):
        return await asyncio.gather(*map(with_vote, results))


def _pass_rate(answers: list[Record]) -> float | None:
    return mean([answer["passed"] for answer in graded(answers)])
