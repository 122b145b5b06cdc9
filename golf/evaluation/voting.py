"""Majority vote (Wang et al. 2022, arXiv 2203.11171). Only math can tell when two answers are the same."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from golf.core.types import Problem, Sample
from golf.tasks.math.comparison import Reference, is_right
from golf.tasks.math.final_answer import FinalAnswer
from golf.tasks.math.notation import MAX_ANSWER_CHARACTERS
from golf.tasks.math.pool import WorkerLost, WorkerPool
from golf.tasks.math.settings import MathSettings

_CANDIDATES = 8  # the commonest wrong answers, with which each rarer one is compared


async def vote(
    problem: Problem, answers: Sequence[tuple[Sample, bool]], settings: MathSettings, pool: WorkerPool
) -> float | None:
    """Takes each answer with whether it passed. Returns the chance that the vote is right, a tie being drawn by lot.

    An answer that states no result abstains. None means that the grader failed.
    """
    right = sum(passed for _, passed in answers)
    if not right or 2 * right > len(answers):
        return float(right > 0)
    reference = Reference.of(problem.ground_truth, problem.messages[-1]["content"])
    wrong = Counter(
        reference.answer_in(sample.answer, sample.truncated, settings) for sample, passed in answers if not passed
    )
    try:
        counts = await _merged([(answer, count) for answer, count in wrong.most_common() if answer], pool)
    except WorkerLost:
        return None
    return 0.0 if max(counts, default=0) > right else 1 / (1 + counts.count(right))


async def _merged(commonest_first: Sequence[tuple[FinalAnswer, int]], pool: WorkerPool) -> list[int]:
    """Counts 1/2 and 0.5 together, by grading the one against the other."""
    candidates: list[Reference] = []
    votes: Counter[Reference | FinalAnswer] = Counter()
    for answer, count in commonest_first:
        text = ", ".join(answer.values)
        if len(text) > MAX_ANSWER_CHARACTERS:
            votes[answer] += count
            continue
        for same in candidates:
            if await is_right(same, replace(answer, boxed=True), pool):
                break
        else:
            same = Reference.of(text)
            if len(candidates) < _CANDIDATES and (not same.symbolic or await pool.can_read(same.latex)):
                candidates.append(same)
        votes[same] += count
    return list(votes.values())
