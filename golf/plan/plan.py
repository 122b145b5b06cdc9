"""A run's checked data, and which problems each step takes."""

import asyncio
import logging
import math
import random
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from golf.config.compose import RunConfig, listed
from golf.config.hardware import on_cards, sampling_ranks
from golf.config.verl_defaults import departures
from golf.core.chat_format import ChatFormat
from golf.core.errors import UserError
from golf.core.reasoning import opening_mark
from golf.core.seeds import derive_seed
from golf.core.types import DataRow, Problem
from golf.data.reading import read_rows
from golf.judging.refiner import Refiner
from golf.method.algorithms import Supervised
from golf.method.teachers import InjectingTargets
from golf.plan.demonstrations import demonstrations_in, measured
from golf.plan.destinations import destinations
from golf.plan.hardware_plan import HardwarePlan, as_lines, check_hardware
from golf.plan.logs import SAMPLED, LogPlanner
from golf.plan.model_calls import describe_calls
from golf.plan.prompts import Split, with_usual_columns, within_limit
from golf.plan.unused_input import unused_fields
from golf.tasks.task_set import TaskSet

logger = logging.getLogger(__name__)
_SHOWN_CHARACTERS = 1200


@dataclass
class Plan:
    run: RunConfig
    tasks: TaskSet
    chat: ChatFormat
    train: Split
    validation: Split
    _orders: dict[int, list[int]] = field(default_factory=dict)
    hardware: HardwarePlan | None = None
    data_lines: dict[str, str] = field(default_factory=dict)  # what the plan says of how the data was read

    @property
    def samples_attempts(self) -> bool:
        return bool(self.run.algorithm.most_samples(self.run.config.actor_rollout_ref.rollout.n)[0])

    @property
    def refiner(self) -> Refiner | None:
        settings = self.run.refiner
        return Refiner(settings, self.run.config.trainer.default_local_dir) if settings.model else None

    @property
    def steps_per_epoch(self) -> int:
        return len(self.train.problems) // self.run.config.data.train_batch_size

    @property
    def total_steps(self) -> int:
        trainer = self.run.config.trainer
        return trainer.total_training_steps or trainer.total_epochs * self.steps_per_epoch

    def batch(self, step: int) -> list[Problem]:
        """Depends on the seed and the step alone, so resuming needs no saved position."""
        data = self.run.config.data
        epoch, position = divmod(step - 1, self.steps_per_epoch)
        if epoch not in self._orders:
            self._orders = {epoch: list(range(len(self.train.problems)))}
            if data.shuffle:
                random.Random(derive_seed(data.seed, "order", epoch)).shuffle(self._orders[epoch])
        chosen = self._orders[epoch][position * data.train_batch_size : (position + 1) * data.train_batch_size]
        return [self.train.problems[index] for index in chosen]

    def is_done(self, step: int, rollouts: float) -> bool:
        return step >= self.total_steps or rollouts >= (self.run.config.trainer.max_rollouts or math.inf)

    def describe(self) -> str:
        config = self.run.config
        data, actor, rollout = config.data, config.actor_rollout_ref.actor, config.actor_rollout_ref.rollout
        attempts, refinements = (data.train_batch_size * count for count in self.run.algorithm.most_samples(rollout.n))
        updates = data.train_batch_size // actor.ppo_mini_batch_size * actor.ppo_epochs
        ranks = f"{config.trainer.nnodes or 1} x {config.trainer.n_gpus_per_node}"
        lengths = self.train.prompt_lengths
        model = config.actor_rollout_ref.model.path
        lines = {
            "run": f"{config.method.name} on {config.task}, {model}, seed {config.seed}",
            "hardware": f"{config.hardware}, {actor.strategy}, {rollout.name}, "
            + (f"{ranks} ranks" if config.trainer.n_gpus_per_node else "every GPU that Ray sees"),
            **(self.hardware.lines() if self.hardware else {}),
            **self._asynchronous(),
            "thinking": self._thinking(),
            "training prompts": _summary(self.train),
            "first prompt": _excerpt(self.chat.template.prompt(self.train.problems[0].messages)),
            **self.data_lines,
            "validation prompts": _summary(self.validation) if self.validation.problems else "none; set data.val_files",
            "prompt length": f"{min(lengths)} to {max(lengths)} tokens, median {statistics.median(lengths):.0f}; "
            f"limits {data.max_prompt_length} for prompts and {data.max_response_length} for responses",
            "steps": f"{self.total_steps}, of {data.train_batch_size} prompts each ({self.steps_per_epoch} an epoch)",
            "rollouts": f"{attempts} attempts and up to {refinements} refinements a step, "
            f"at most {(attempts + refinements) * self.total_steps} in all",
            **describe_calls(self.run, self.total_steps, len(self.train.problems), statistics.median_low(lengths)),
            "optimiser steps": f"up to {updates} a step, {updates * self.total_steps} in all",
            "unlike verl": departures(self.run),
            "folder": config.trainer.default_local_dir,
            "data also goes to": destinations(self),
        }
        return as_lines(lines)

    def _asynchronous(self) -> dict[str, str]:
        config = self.run.config
        if not (staleness := config.trainer.max_staleness):
            return {}
        rollout = config.actor_rollout_ref.rollout
        cards = f"{sampling_ranks(config)} further" if rollout.n_gpus_per_node else "half of the"
        where = f"{cards} cards" if on_cards(config) else "a process of their own"
        return {"asynchronous": f"rollouts are sampled on {where}, at a staleness of at most {staleness}"}

    def _thinking(self) -> str:
        """Read from the rendered prompt, since only some chat templates have a switch."""
        chat, messages = self.chat, self.train.problems[0].messages
        on, off = (chat.template.render(messages, enable_thinking=switch) for switch in (True, False))
        if on == off:
            return f"{'on' if opening_mark(on) else 'off'}; the chat template has no switch for it"
        state = "on" if chat.template_kwargs.get("enable_thinking", True) else "off"
        return f"{state} (data.apply_chat_template_kwargs.enable_thinking)"


def make_plan(run: RunConfig, tasks: TaskSet, hardware: HardwarePlan | None = None) -> Plan:
    """Checks the hardware, unless the caller brings its plan, and then the data."""
    hardware = hardware or check_hardware(run)
    data = run.config.data
    plan = (_plan_of_log if tasks.reads_a_log else _plan_of_problems)(run, tasks)
    if refiner := plan.refiner:
        asyncio.run(refiner.check())
    if not plan.steps_per_epoch:
        raise UserError(
            f"data.train_batch_size={data.train_batch_size} is more than the {len(plan.train.problems)} training "
            f"prompts that fit data.max_prompt_length={data.max_prompt_length}. Change either, or add rows."
        )
    if run.config.trainer.val_only and not plan.validation.problems:
        raise UserError("trainer.val_only=true needs data.val_files")
    plan.hardware = hardware.with_data(plan.total_steps, bool(plan.validation.problems))
    return plan


def _plan_of_problems(run: RunConfig, tasks: TaskSet) -> Plan:
    rows = [_read_rows(run, tasks, split) for split in ("train", "val")]
    try:
        train, validation = ([problem for row in part for problem in _problems_in(row, run, tasks)] for part in rows)
    except UserError:
        _warn_of_feedback(rows[0][0].fields if rows[0] else ())
        raise
    run.algorithm.check(train)
    asyncio.run(_check(tasks, [*train, *validation]))
    chat, data = _chat_format(run), run.config.data
    for problem in (one for one in (*train, *validation) if one.multi_turn):
        chat.check_calls(problem.messages)
    splits = [within_limit(problems, chat, data) for problems in (train, validation)]
    if isinstance(run.algorithm, Supervised):
        names = ("training", "validation")
        splits = [measured(one, run.algorithm, chat, data, name) for one, name in zip(splits, names, strict=True)]
    fitting = {problem.row.origin for split in splits for problem in split.problems}
    used = [row for part in rows for row in part if row.origin in fitting]
    return Plan(run, tasks, chat, splits[0], splits[1], data_lines=_unused_input(used, run, tasks, chat))


def _problems_in(row: DataRow, run: RunConfig, tasks: TaskSet) -> list[Problem]:
    row = with_usual_columns(row, run.renamed_columns)
    if isinstance(run.algorithm, Supervised):
        return demonstrations_in(row, tasks, run.tasks.reference)
    return [tasks.problem(row)]


def _unused_input(rows: Sequence[DataRow], run: RunConfig, tasks: TaskSet, chat: ChatFormat) -> dict[str, str]:
    algorithm = run.algorithm

    def effect(row: DataRow) -> list[object]:
        found: list[object] = []
        for problem in _problems_in(row, run, tasks):
            found += [problem.task, problem.data_source, chat.template.prompt(problem.messages)]
            if isinstance(algorithm, Supervised):
                found.append(algorithm.rows_of(problem.ground_truth, chat, algorithm.max_length))
            else:
                found += [problem.ground_truth, tasks.task_of(problem).other_input(problem)]
            found += algorithm.target_texts(problem) if isinstance(algorithm, InjectingTargets) else []
        return found

    unused = unused_fields(rows, effect)
    own_code = run.tasks.custom.function or tasks.has_environments or ".py" in run.config.method.algorithm
    _warn_of_feedback(unused, ", unless your reward reads it" * bool(own_code))
    if not unused:
        return {"unused input": "none"}
    return {"unused input": ", ".join(unused) + "; only your own code can read these" * bool(own_code)}


def _warn_of_feedback(unused: Iterable[str], unless: str = "") -> None:
    if feedback := [name for name in unused if name.rpartition(".")[2] in ("feedback", "user_feedback")]:
        logger.warning("the column `%s` is unused%s. `golf train task=feedback` learns from it.", feedback[0], unless)


def _plan_of_log(run: RunConfig, tasks: TaskSet) -> Plan:
    """Only the first problems are checked and measured, so that memory does not grow with the log."""
    chat, config = _chat_format(run), run.config
    train, validation, lines = LogPlanner(run, tasks, chat).read()
    run.algorithm.check(train.problems)
    asyncio.run(_check(tasks, [*train.problems[:SAMPLED], *validation.problems[:SAMPLED]]))
    if "data.train_batch_size" not in run.user_keys and len(train.problems) < config.data.train_batch_size:
        config.data.train_batch_size = config.actor_rollout_ref.actor.ppo_mini_batch_size = len(train.problems)
    return Plan(run, tasks, chat, train, validation, data_lines=lines)


def _chat_format(run: RunConfig) -> ChatFormat:
    data, model = run.config.data, run.config.actor_rollout_ref.model
    return ChatFormat.load(
        model.tokenizer_path or model.path,
        dict(data.apply_chat_template_kwargs),
        model.custom_chat_template,
        model.trust_remote_code or data.trust_remote_code,
    )


def _read_rows(run: RunConfig, tasks: TaskSet, split: str) -> list[DataRow]:
    data = run.config.data
    column = run.tasks.custom.prompt_column(str(data.prompt_key))
    rows = [row for source in listed(data[f"{split}_files"]) for row in read_rows(source, column)]
    if tasks.has_environments:
        # The environments' own validation data belongs to their own training data.
        rows = tasks.environment_rows(split, rows if rows or data.train_files else None)
        if split == "train" and not rows:
            raise UserError("the environment has no data. Set data.train_files=<file>, or define get_dataset().")
    if 0 < (limit := data[f"{split}_max_samples"] or 0) < len(rows):
        rows = random.Random(derive_seed(data.seed, split)).sample(rows, limit) if data.shuffle else rows[:limit]
    return rows


async def _check(tasks: TaskSet, problems: Sequence[Problem]) -> None:
    try:
        await tasks.check(problems)
    finally:
        await tasks.close()


def _summary(split: Split) -> str:
    if split.summary:
        return split.summary
    sources = Counter(problem.data_source for problem in split.problems)
    counts = ", ".join(f"{source} {count}" for source, count in sources.most_common())
    return f"{len(split.problems)} ({counts})" + (f"; {split.overlong} over-long" if split.overlong else "")


def _excerpt(prompt: str) -> str:
    half = _SHOWN_CHARACTERS // 2
    return (prompt if len(prompt) <= _SHOWN_CHARACTERS else f"{prompt[:half]} [...] {prompt[-half:]}").rstrip()
