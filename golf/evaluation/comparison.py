"""The summaries that `golf eval` prints: of models, one after another, or of saved answers."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from golf.core.types import DataRow, Grade, Problem, Sample
from golf.evaluation.benchmarks import Dataset
from golf.evaluation.groups import record_of
from golf.evaluation.job import EvalJob, EvalOptions
from golf.evaluation.responses import grade_rows
from golf.evaluation.runner import EvalRunner, ProblemResult, file_name
from golf.evaluation.summary import Metrics, by_source, gain, summarise
from golf.sampling.store import FORMAT_VERSION, digest
from golf.tasks.math.settings import MathSettings
from golf.tasks.task_set import TaskSet

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class JudgedRequest:
    """The judged benchmarks that the user named, with their options."""

    folders: Mapping[str, Path | None]  # for each benchmark, the user's copy of its files
    official_prompts: Path | None
    limit: int | None
    asked: EvalOptions  # before a run's defaults, since each benchmark has its own
    protocol: str = "authors"


async def evaluate_models(jobs: Sequence[EvalJob], datasets: Sequence[Dataset], judged: JudgedRequest) -> list[Metrics]:
    summaries: list[Metrics] = []
    first: Sequence[ProblemResult] = ()
    for job in jobs:
        async with EvalRunner(job) as runner:
            results = await runner.evaluate(datasets) if datasets else []
            summary: Metrics = {"format_version": FORMAT_VERSION, "model": await runner.name()}
            if results:
                math, has_tokens = job.options.overrides.task_settings().math, not job.estimates_tokens
                summary |= await summarise(results, math, refined=job.options.refine, has_tokens=has_tokens)
                summary |= {"settings": job.settings(), "files": runner.files}
            if judged.folders:
                summary["judged"] = {name: await _judged(runner, name, judged) for name in judged.folders}
        if first:
            summary["versus_first"] = gain(first, results)
            for source, part in by_source(results).items():
                summary["sources"][source]["versus_first"] = gain(by_source(first)[source], part)
        first = first or results
        summaries.append(summary)
    return summaries


async def evaluate_responses(name: str, rows: Sequence[DataRow], tasks: TaskSet, math: MathSettings) -> Metrics:
    results = await graded_responses(rows, tasks, _problem_key)
    counts = [len(one.record["attempts"]) for one in results if one.record]
    if min(counts) < max(counts):
        logger.warning("Problems have %d to %d answers each, so pass@k stops at the fewest.", min(counts), max(counts))
    figures = await summarise(results, math, refined=False, has_tokens=False)
    return {"format_version": FORMAT_VERSION, "model": name, **figures} | _report_repeats(rows)


def _report_repeats(rows: Sequence[DataRow]) -> Metrics:
    """Counts the rows that equal an earlier one. They stay in, since a model can also give one answer twice."""
    firsts: dict[str, DataRow] = {}
    repeats = [(row, first) for row in rows if (first := firsts.setdefault(_hash(row.fields), row)) is not row]
    if not repeats:
        return {}
    logger.warning(
        "%d of %d rows repeat an earlier one in every column (%s repeats %s), and count as answers of their own. "
        "If they were saved twice, remove them. If they were sampled twice, a column that numbers the samples says so.",
        *(len(repeats), len(rows), repeats[0][0].origin, repeats[0][1].origin),
    )
    return {"repeated_rows": len(repeats)}


async def graded_responses(
    rows: Sequence[DataRow], tasks: TaskSet, key: Callable[[Problem], str]
) -> list[ProblemResult]:
    """Grades the rows' responses. Rows with the same `key` are answers to one problem."""
    groups: dict[str, tuple[Problem, list[Sample], list[Grade]]] = {}
    with tqdm(total=len(rows), unit="answer", leave=False, disable=None) as bar:
        async with aclosing(grade_rows(tasks, rows)) as graded:
            async for problem, sample, grade in graded:
                _, samples, grades = groups.setdefault(key(problem), (problem, [], []))
                samples.append(sample)
                grades.append(grade)
                bar.update()
    return [ProblemResult(problem, record_of(problem, samples, grades)) for problem, samples, grades in groups.values()]


def _problem_key(problem: Problem) -> str:
    return _hash([problem.data_source, problem.messages, problem.ground_truth])


def _hash(value: Any) -> str:
    """Hashes by content. A task's ground truth can be any object, whose own text may hold its address."""

    def plain(item: Any) -> Any:
        if isinstance(item, Mapping):
            return sorted((str(key), plain(inner)) for key, inner in item.items())
        if isinstance(item, list | tuple):
            return [plain(inner) for inner in item]
        if is_dataclass(item):
            return [plain(getattr(item, field.name)) for field in fields(item)]
        return plain(getattr(item, "__dict__", "")) if type(item).__repr__ is object.__repr__ else repr(item)

    return digest(plain(value))


async def _judged(runner: EvalRunner, name: str, request: JudgedRequest) -> Metrics:
    from golf.evaluation.judged.runner import evaluate

    job, model = runner.job, await runner.name()
    identity = digest([job.model_identity(model), job.options.system])[:12]
    folder = job.options.output_dir / file_name(model) / f"{name}-{identity}"
    summary = await evaluate(
        name,
        runner,
        request.asked.overrides.task_settings().judge,
        folder,
        model=f"{model} {identity}",
        files=request.folders[name],
        official_prompts=request.official_prompts,
        sampling={key: getattr(request.asked, key) for key in ("max_tokens", "temperature", "top_p", "top_k", "seed")},
        limit=request.limit,
        protocol=request.protocol,
        weights=job.weights_stamp(),
        reuse=job.options.reuse,
    )
    return summary | {"folder": str(folder)}
