"""Samples and grades one prompt after another, for as many epochs as are asked of it."""

import itertools
import logging
import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from golf.core.errors import RunFailed, UserError
from golf.core.seeds import derive_seed
from golf.core.types import NoVerdict, Problem, Sampling, Verdict
from golf.data.reading import read_rows
from golf.integrations.atropos.groups import ScoredGroup, with_tokens
from golf.integrations.atropos.policy import Policy
from golf.integrations.atropos.settings import EnvSettings, Settings
from golf.sampling.connection import EndpointDown, RequestFailed, Unreachable
from golf.tasks.rows import character_limit, prompt_characters
from golf.tasks.table import TASKS
from golf.tasks.task_set import TaskSet

logger = logging.getLogger(__name__)
_MAX_LEFT_OUT = 100  # groups in a row that are of no use
_EQUAL_SCORES = "equal scores"
_SINGLE_ANSWERS = "ungraded answers of kept groups"


class _LeftOut(Exception):
    """Its arguments are the kind of reason, which is counted, and the details."""


class GroupSource:
    """Yields scored groups without end, and counts those that are of no use to a trainer."""

    def __init__(self, problems: Sequence[Problem], tasks: TaskSet, policy: Policy, env: EnvSettings):
        self._problems, self._tasks, self._policy, self._env = problems, tasks, policy, env
        self.left_out: Counter[str] = Counter()
        self._in_a_row: Counter[str] = Counter()
        self._for_trainer = False
        self._max_length = math.inf
        self._upcoming = self._schedule(0)

    def fit_to_trainer(self, max_token_len: int, starting_step: int) -> None:
        self._for_trainer = True
        self._max_length = max_token_len - 1 if max_token_len > 0 else math.inf  # Atropos keeps sequences below it
        self._upcoming = self._schedule(starting_step)  # a resumed run does not begin with the same prompts again

    async def next_group(self) -> ScoredGroup | None:
        """Returns None for a group that is left out."""
        problem, seed = next(self._upcoming)
        try:
            group = await self._sample_group(problem, seed)
        except _LeftOut as reason:
            self._count(problem, *reason.args)
            return None
        self._in_a_row.clear()
        return group

    def _schedule(self, start: int) -> Iterator[tuple[Problem, int]]:
        for epoch in itertools.count():
            order = list(self._problems)
            if self._env.shuffle:
                random.Random(derive_seed(self._env.seed, start, epoch)).shuffle(order)
            for position, problem in enumerate(order):
                yield problem, derive_seed(self._env.seed, start, epoch, position)

    async def _sample_group(self, problem: Problem, seed: int) -> ScoredGroup:
        env, chat, task = self._env, self._policy.chat, self._tasks.task_of(problem)
        if (size := prompt_characters(problem.messages)) > character_limit(self._max_length):
            raise _LeftOut("too long", f"the prompt's {size:,} characters fill the trainer's max_token_len")
        prompt = chat.prompt_tokens(problem.messages)
        room = self._max_length - len(prompt)
        if room < 1:
            raise _LeftOut("too long", f"the prompt's {len(prompt)} tokens fill the trainer's max_token_len")
        sampling = Sampling(int(min(env.max_token_length, room)), env.temperature, env.top_p, seed=seed)
        try:
            samples = await task.rollout(problem, self._policy.sampler, problem.messages, env.group_size, sampling)
        except (EndpointDown, Unreachable) as error:
            raise RunFailed(f"Cannot sample: {error}. The groups so far are kept.") from None
        except RequestFailed as error:
            raise _LeftOut("failed request", str(error)) from None
        tokenised = [with_tokens(sample, chat) for sample in samples]
        if any(len(sample.tokens) > room for sample in tokenised):
            raise _LeftOut("too long", "an answer goes past the trainer's max_token_len")

        grades = await task.grade(problem, samples)
        graded = [
            (one, grade.score) for one, grade in zip(tokenised, grades, strict=True) if isinstance(grade, Verdict)
        ]
        if errors := [grade.error for grade in grades if isinstance(grade, NoVerdict)]:
            # The API holds a smaller group back until others add up to the registered size, which may be never.
            if self._for_trainer or not graded:
                raise _LeftOut("ungraded", errors[0])
            if not self.left_out[_SINGLE_ANSWERS]:
                logger.warning("%s: an ungraded answer is left out: %s", problem.row.origin, errors[0])
            self.left_out[_SINGLE_ANSWERS] += len(errors)
        scores = [float(score) for _, score in graded]
        if env.ensure_scores_are_not_same and len(set(scores)) == 1:
            raise _LeftOut(_EQUAL_SCORES, f"every answer scored {scores[0]:g}")
        return ScoredGroup(problem.messages, prompt, [sample for sample, _ in graded], scores, sampling)

    def _count(self, problem: Problem, kind: str, details: str) -> None:
        self.left_out[kind] += 1
        if self.left_out[kind] == 1:
            logger.warning("%s is left out: %s. More such groups are only counted.", problem.row.origin, details)
        self._in_a_row[kind] += 1
        if self._in_a_row.total() == _MAX_LEFT_OUT:
            summary = f"The last {_MAX_LEFT_OUT} groups were all left out ({tally(self._in_a_row)}); lastly, {details}."
            if not (self._for_trainer and self._in_a_row[_EQUAL_SCORES]):
                raise RunFailed(summary)
            logger.warning("%s The trainer may be waiting.", summary)  # a hard task, but everything works
            self._in_a_row.clear()


def tally(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {kind}" for kind, count in counts.most_common())


def read_problems(settings: Settings, tasks: TaskSet) -> list[Problem]:
    env, name = settings.env, settings.env.dataset_name
    if name is None and settings.tasks.task != "custom" and not tasks.has_environments:
        name = f"{TASKS[str(settings.tasks.task)].starter}/train"
        logger.info("no --env.dataset_name is given, so the prompts come from %s", name)
    if env.dataset_split and name and _is_hub_id(name):
        name = f"{name}:{env.dataset_split}"
    elif env.dataset_split:
        logger.warning("env.dataset_split has no effect: env.dataset_name is not a bare hub id")
    rows = read_rows(name) if name else []
    if tasks.has_environments:
        rows = tasks.environment_rows("train", rows or None)
    if not rows:
        raise UserError("This task brings no data of its own. Name some with --env.dataset_name FILE.")
    if (limit := env.max_train_examples) and limit < len(rows):
        rows = random.Random(derive_seed(env.seed, "rows")).sample(rows, limit) if env.shuffle else rows[:limit]
    problems = [tasks.problem(row) for row in rows]
    return [_with_system_prompt(problem, env.system_prompt) for problem in problems] if env.system_prompt else problems


def _is_hub_id(name: str) -> bool:
    return name.count("/") == 1 and ":" not in name and not Path(name).expanduser().parent.exists()


def _with_system_prompt(problem: Problem, text: str) -> Problem:
    first, *rest = problem.messages
    if first["role"] == "system":
        return problem
    system = {**first, "role": "system", "content": text}  # the first message also carries any tools
    return replace(problem, messages=[system, {"role": first["role"], "content": first["content"]}, *rest])
