"""Calls the user's own reward on a few rows with made-up answers, so that a dry run finds its mistakes."""

import asyncio
import logging
from collections.abc import Iterable, Mapping, Sequence

from golf.core.errors import UserError
from golf.core.types import Grade, NotApplicable, NoVerdict, Problem, Sample, Verdict
from golf.logs.hindsight import Hindsight
from golf.method.algorithm import Algorithm
from golf.method.algorithms import GolfPlus, Sdpo
from golf.method.refinement import Refining
from golf.plan.hardware_plan import as_lines
from golf.plan.logs import SAMPLED
from golf.plan.plan import Plan
from golf.tasks.rewards import has_critique
from golf.tasks.settings import TaskSettings

logger = logging.getLogger(__name__)
_FIRST_ROWS, _MOST_ROWS = 3, 8


def try_reward(plan: Plan) -> str:
    """Returns a line for the plan, or nothing if the run has no reward of the user's own.

    A row on which no answer can be graded is refused.
    """
    splits = [plan.train.problems, plan.validation.problems]
    if plan.tasks.reads_a_log:
        splits = [split[:SAMPLED] for split in splits]
    own = [[problem for problem in split if _is_users(problem, plan.run.tasks)] for split in splits]
    if not (problems := [problem for split in own for problem in _few(split)]):
        return ""
    by_problem = asyncio.run(_grades(plan, problems))
    errors = []
    for problem, grades in zip(problems, by_problem, strict=True):
        failed = [one for one in grades if isinstance(one, NoVerdict) and not isinstance(one, NotApplicable)]
        if len(failed) == len(grades):
            raise UserError(
                f"{problem.row.origin}: the reward failed on every trial answer. {failed[0].error.rstrip('.')}. "
                f"The row has the columns {', '.join(problem.row.fields)}."
            )
        errors += [f"{problem.row.origin}: {one.error}" for one in failed]
    if errors:
        logger.warning("the reward failed on some trial answers, which training would leave out. %s", errors[0])
    grades = [grade for grades in by_problem for grade in grades]
    if not (scores := [grade.score for grade in grades if isinstance(grade, Verdict)]):
        logger.warning("the reward returned None for every trial answer. Training leaves such answers out.")
    warn_of_missing_critiques(plan.run.algorithm, grades)
    found = f"{min(scores):.3g} to {max(scores):.3g}" if scores else "nothing"
    return as_lines({"reward": f"gave {found} for {len(grades)} made-up answers to {len(problems)} rows"})


def warn_of_missing_critiques(algorithm: Algorithm, grades: Iterable[Grade]) -> bool:
    """Returns whether any answer failed, since only then can it tell."""
    failures = [grade for grade in grades if isinstance(grade, Verdict) and not grade.passed]
    reads_them = isinstance(algorithm, Sdpo | GolfPlus) or (
        isinstance(algorithm, Refining) and algorithm.show_critiques
    )
    reads_them &= not isinstance(algorithm, Hindsight)  # its critiques are the log's
    locates = isinstance(algorithm, GolfPlus) and any(one.correction or one.fault_at is not None for one in failures)
    if failures and reads_them and not locates and not any(map(has_critique, failures)):
        logger.warning(
            "method=%s learns from critiques, and the reward gives none, so the model is told only its scores. "
            "Return (score, critique), set tasks.judge.add_critique=true, or use method=grpo.",
            algorithm.name,
        )
    return bool(failures)


def _is_users(problem: Problem, settings: TaskSettings) -> bool:
    """An episode of several turns cannot be made up, so its rewards are left to the run."""
    built_in = {
        f"env:{name}" for name, use in zip(settings.env.names, settings.env.use, strict=True) if ".py" not in use
    }
    is_own = problem.task == "custom" or (problem.task.startswith("env:") and problem.task not in built_in)
    return is_own and not problem.multi_turn


def _few(problems: Sequence[Problem]) -> list[Problem]:
    """The first rows, and one of each other kind: another data source, or another set of filled columns."""
    kinds: dict[object, int] = {}
    for index, problem in enumerate(problems):
        kinds.setdefault((problem.task, problem.data_source, _filled(problem.row.fields)), index)
    chosen = sorted({*range(min(_FIRST_ROWS, len(problems))), *kinds.values()})
    return [problems[index] for index in chosen[:_MOST_ROWS]]


def _filled(fields: Mapping[str, object]) -> frozenset[object]:
    filled = ((name, value) for name, value in fields.items() if value is not None)
    return frozenset((name, _filled(value) if isinstance(value, Mapping) else None) for name, value in filled)


async def _grades(plan: Plan, problems: Sequence[Problem]) -> list[list[Grade]]:
    end = plan.chat.end_of_turn()
    found: list[list[Grade]] = []
    try:
        for problem in problems:
            truth = problem.ground_truth if isinstance(problem.ground_truth, str | int | float) else 1
            found.append([])
            # In two calls, so that a function which can read only one kind of answer is not taken for broken.
            for texts in (("I do not know.", "That is hard to say, sorry."), (str(truth), "0")):
                samples = [Sample(text, tokens=[*plan.chat.answer_tokens(text), end]) for text in texts]
                found[-1] += await plan.tasks.task_of(problem).grade(problem, samples)
    finally:
        await plan.tasks.close()
    return found
