"""`golf train --preview`: the run's own algorithm on a few of its problems, with the real model and no update."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace

from golf.config.checks import longest_row
from golf.config.rollouts import training_settings
from golf.core.concurrency import work_through
from golf.core.seeds import derive_seed
from golf.core.text import shorten
from golf.core.types import Problem, Verdict
from golf.evaluation import probe
from golf.evaluation.groups import compared_record, second_try
from golf.evaluation.job import EvalOptions
from golf.evaluation.models import open_model
from golf.evaluation.sources import locate
from golf.judging.refiner import Refiner
from golf.method.algorithm import run_group
from golf.method.recording import row_record
from golf.method.records import Group, Round
from golf.method.rollouts import Rollouts
from golf.plan.plan import Plan
from golf.sampling.store import Record

_SHOWN_CHARACTERS = 600
_SETTINGS = {"groups": "--preview=N", "answer": "data.max_response_length", "prompt": "data.max_prompt_length"}


async def preview(plan: Plan, count: int) -> str:
    """Takes the first problems of the run, in its own steps. It writes nothing to the run's folder."""
    config, algorithm, model = plan.run.config, plan.run.algorithm, plan.run.config.actor_rollout_ref.model
    source = replace(locate(model.lora_adapter_path or model.path), run={})
    done: list[tuple[Group, Record]] = []
    with tempfile.TemporaryDirectory(prefix="golf-") as scratch:
        refiner = Refiner(plan.run.refiner, scratch) if plan.run.refiner.model else None
        try:
            async with open_model(source, EvalOptions(hardware=config.hardware), chat=plan.chat) as opened:

                async def roll_out(item: tuple[int, int, Problem]) -> tuple[Group, Record]:
                    step, place, problem = item
                    settings, seed = training_settings(config, step), derive_seed(config.seed, step, place)
                    task = plan.tasks.task_of(problem)
                    rollouts = Rollouts(problem, task, opened.sampler, plan.chat, settings, seed, None, refiner)
                    group = await run_group(algorithm, rollouts)
                    again = await second_try(group, algorithm, rollouts) if plan.samples_attempts else {}
                    return group, compared_record(group) | again

                await algorithm.before_training(opened.sampler, plan.chat, longest_row(config))
                for step in range(1, plan.steps_per_epoch + 1):
                    if not (items := [(step, *one) for one in enumerate(plan.batch(step)[: count - len(done)])]):
                        break
                    done += await work_through(items, roll_out, f"previewing step {step}", len(items))
                    algorithm.after_step([group for group, _ in done[-len(items) :]])
        finally:
            await plan.tasks.close()
            await (refiner or plan.tasks).close()
    stories = ["\n".join(_story(group, plan)) for group, _ in done]
    return "\n\n".join([*stories, _conclusion(done, plan)])


def _story(group: Group, plan: Plan) -> Iterator[str]:
    yield f"{group.problem.row.origin}: {_excerpt(group.problem.messages[-1]['content'])}"
    yield from _answers(group.attempts.origin, group.attempts)
    for name, answers in [("refinement", group.refinements), ("written", group.targets)]:
        yield from _answers(name, answers, group.rejections if answers is group.candidates else {}) if answers else ()
    for number, repair in enumerate(group.repairs, 1):
        yield from _answers("repair", repair.answers, {0: repair.rejected}, number, repair.kept)
    trained = [row for row in group.rows if row.signal]
    for row in trained:
        about = row_record(row, group)
        source = about["origin"] + ("" if row.source is None else f" {row.source + 1}")
        advantage = "" if about["advantage"] is None else f", advantage {row.advantage:+.2g}"
        yield f"  trains {source}, by {about['accepted_by']}: loss {row.loss}, weight {row.weight:.3g}{advantage}"
        yield f"      {_excerpt(plan.chat.tokenizer.decode(list(row.tokens)))}"
    yield from ["  trains nothing"] * (not trained)


def _answers(
    name: str, answers: Round, rejections: dict[int, str] | None = None, first: int = 1, kept: int = 0
) -> Iterator[str]:
    for index, (sample, grade) in enumerate(zip(answers.samples, answers.grades, strict=True)):
        marks = {kept: "[new]"} if kept else {}
        if not isinstance(grade, Verdict):
            outcome, said = "no verdict", grade.error
        elif answers.origin in ("log", "user_correction", "demonstration"):
            outcome, said = "disliked" if not grade.passed else "as given", grade.critique
        else:
            outcome, said = (
                f"{'passed' if grade.passed else 'failed'}, {grade.score:.3g}",
                grade.critique * (not grade.passed),
            )
            marks |= {} if grade.fault_at is None else {grade.fault_at: marks.get(grade.fault_at, "") + "[fault]"}
        text = str(sample.text)
        for place in sorted(marks, reverse=True):
            text = text[:place] + marks[place] + text[place:]
        rejected = (rejections or {}).get(index)
        notes = ", cut off" * sample.truncated + (f", no target: {rejected.replace('_', ' ')}" if rejected else "")
        yield f"  {name} {first + index} ({outcome}{notes}): {_excerpt(text)}"
        yield from [f"      feedback: {_excerpt(said)}"] * bool(said)


def _conclusion(done: Sequence[tuple[Group, Record]], plan: Plan) -> str:
    rows = [row for group, _ in done for row in group.rows if row.signal and row.origin != "general"]
    share = sum(row.signal for row in rows if row.owes_to_feedback) / (sum(row.signal for row in rows) or 1)
    line = (
        f"{len(rows)} rows of {len(done)} problems would be trained, and {share:.0%} of their signal is from feedback."
    )
    if not plan.samples_attempts:
        return line
    tells = plan.run.tasks.math.critique == "answer" and any(group.problem.task == "math" for group, _ in done)
    return f"{line}\n\n{probe.describe(probe.figures_of([record for _, record in done]), tells, _SETTINGS)}"


def _excerpt(text: str) -> str:
    """On one line, with both ends of a long text."""
    half = _SHOWN_CHARACTERS // 2
    text = text if len(text) <= _SHOWN_CHARACTERS else f"{shorten(text, half)} {text[-half:]}"
    return text.strip().replace("\n", "\\n")
