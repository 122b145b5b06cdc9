"""One round of a service: gather its feedback, train on from the model in service, and promote only a better one."""

import asyncio
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from golf.config.compose import compose_run
from golf.config.rollouts import validation_settings
from golf.core import durable
from golf.core.errors import RunFailed, UserError
from golf.core.privacy import keep_as_private_as
from golf.core.settings import format_overrides
from golf.core.types import Problem, Tone
from golf.data.conversations import PROMPT_COLUMNS, SYSTEM_COLUMNS
from golf.evaluation.job import EvalOptions
from golf.evaluation.models import open_model
from golf.evaluation.sources import locate
from golf.logs.store import FeedbackLog, prompt_hash
from golf.logs.task import bare_problem
from golf.plan.plan import Plan, make_plan
from golf.run import fingerprints
from golf.run.folder import RunFolder
from golf.run.models import model_folder
from golf.sampling.base import BaseTokenSampler
from golf.sampling.local import load_model
from golf.serving import verdict
from golf.serving.service import Service
from golf.tasks.log_settings import FeedbackSettings
from golf.tasks.task_set import TaskSet

_FEWEST_HELD_OUT = 10
_THUMBS = {Tone.PRAISE: "up", Tone.COMPLAINT: "down"}
#: How to read the logs. The gathered feedback has one layout, whatever they had.
_READING = tuple(f"tasks.feedback.{key}" for key in ("format", "fields", "rating_name", "rating_scale"))

Row = dict[str, Any]


def run_round(service: Service, logs: Sequence[str], overrides: Sequence[str]) -> dict[str, Any]:
    """Returns the verdict. A round that was stopped goes on with the feedback that it began with."""
    with RunFolder(service.path).locked():
        state = service.read()
        named = [str(Path(log).expanduser().absolute()) for log in logs]
        state.logs = list(dict.fromkeys([*state.logs, *named]))
        folder, in_service = service.round_folder(state.rounds + 1), state.models[-1]
        given = ["task=feedback", "method=hindsight", *overrides]
        own = {
            "actor_rollout_ref.model.path": in_service,
            "data.train_files": folder / "train.jsonl",
            "data.val_files": service.held_out,
            "trainer.default_local_dir": folder / "run",
        }
        if taken := [key for key in own if any(one.lstrip("+").startswith(f"{key}=") for one in overrides)]:
            raise UserError(f"a round sets {taken[0]} itself. Name further feedback with --log.")
        settings = compose_run([*given, *format_overrides(own)]).tasks.feedback
        if not RunFolder(folder / "run").saved_steps():
            sources = [log for log in (str(service.log), *state.logs) if Path(log).exists() or log in named]
            _write(folder / "train.jsonl", _gather(service, sources, settings))
        service.write(state)

        arguments = [*(one for one in given if not one.lstrip("+").startswith(_READING)), *format_overrides(own)]
        arguments.append("tasks.feedback.format=plain")
        if status := subprocess.run([sys.executable, "-m", "golf", "train", *arguments], stdout=sys.stderr).returncode:
            raise (UserError if status == 2 else RunFailed)(
                f"the round has not ended, and {in_service} stays in service."
            )
        trained, run = model_folder(str(folder / "run")), compose_run(arguments)
        plan = make_plan(run, TaskSet(run.tasks, "feedback", load_model))
        result = {"round": state.rounds + 1, **asyncio.run(_compare(plan, in_service, trained)), "model": trained}

        state = service.read()  # somebody may have gone back meanwhile
        result["promoted"] = result["verdict"] == "better" and state.models[-1] == in_service
        durable.replace_text(folder / "verdict.json", json.dumps(result, indent=2))
        state.models, state.rounds = state.models + [trained] * result["promoted"], result["round"]
        service.write(state)
        return result


def _gather(service: Service, sources: Sequence[str], settings: FeedbackSettings) -> list[Row]:
    """Adds the logs to what earlier rounds knew, and returns all of it that is not held out.

    The held-out prompts never change. While they are too few, more come from those that no round has seen.
    """
    log = FeedbackLog(settings)
    for source in sources:
        log.read(source, "train", lambda row: [bare_problem(row)])
    log.settle()
    log.keep_only([Tone.PRAISE, Tone.COMPLAINT, Tone.UNREAD])
    earlier, held = _read(service.known), _read(service.held_out)
    known = _by_identity(earlier) | _by_identity(map(_as_row, log.problems("train")))
    seen = {prompt_hash(row["prompt"]) for row in (*earlier, *held)}
    rated = {prompt_hash(row["prompt"]): row for row in known.values() if row["rating"] in _THUMBS.values()}
    room = min(settings.held_out, len(rated) // 5) - len(held)
    held += [rated[key] for key in sorted(rated.keys() - seen)[: max(room, 0)]]
    if len(held) < _FEWEST_HELD_OUT:
        raise UserError(
            f"there are ratings or corrections for {len(rated)} prompts, and a verdict needs {5 * _FEWEST_HELD_OUT}. "
            f"Collect more, or name an export with --log. Unused columns: {log.unused_input}."
        )
    _write(service.held_out, held)
    _write(service.known, known.values())
    withheld = {prompt_hash(row["prompt"]) for row in held}
    return [row for row in known.values() if prompt_hash(row["prompt"]) not in withheld]


def _as_row(problem: Problem) -> Row:
    """Keeps the other columns for a grader. Ours are never empty, so that none of those is read in their place."""
    assert problem.logged
    others = {key: value for key, value in problem.row.fields.items() if key not in (*PROMPT_COLUMNS, *SYSTEM_COLUMNS)}
    said = {
        "response": problem.logged.text,
        "feedback": problem.logged.feedback or "-",
        "correction": problem.logged.correction or "-",
    }
    return {**others, "prompt": list(problem.messages), **said, "rating": _THUMBS.get(problem.logged.tone, "-")}


def _by_identity(rows: Iterable[Row]) -> dict[tuple[str, int], Row]:
    """The same reply to the same prompt counts once for each time that it was rated."""
    counts, found = Counter[str](), {}
    for row in rows:
        counts[key := fingerprints.of_values([row["prompt"], row["response"]])] += 1
        found[key, counts[key]] = row
    return found


def _read(path: Path) -> list[Row]:
    if not path.exists():
        return []
    keep_as_private_as(path)
    with path.open(encoding="utf-8") as lines:
        return [*map(json.loads, lines)]


def _write(path: Path, rows: Iterable[Row]) -> None:
    with durable.replacing(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row, default=str) + "\n" for row in rows)


async def _compare(plan: Plan, *models: str) -> dict[str, Any]:
    config, problems, showings = plan.run.config, list(plan.validation.problems), []
    options = EvalOptions(hardware=config.hardware, thinking=plan.chat.template_kwargs.get("enable_thinking"))
    try:
        for name in models:
            async with open_model(locate(name), options) as model:
                assert isinstance(model.sampler, BaseTokenSampler)
                showings.append(
                    await verdict.examine(model.sampler, problems, plan.tasks, validation_settings(config).sampling)
                )
    finally:
        await plan.tasks.close()
    return verdict.judge(problems, *showings)
