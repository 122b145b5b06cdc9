"""The two modes: `serve` feeds a trainer through the trajectory API, and `process` only writes files."""

import asyncio
import json
import logging
import math
import statistics
from contextlib import AsyncExitStack
from pathlib import Path

from tqdm import tqdm

from golf.core.concurrency import cancel_all
from golf.core.errors import UserError
from golf.integrations.atropos import api as trajectory_api
from golf.integrations.atropos.api import TrajectoryApi
from golf.integrations.atropos.groups import ScoredGroup
from golf.integrations.atropos.policy import open_policy
from golf.integrations.atropos.settings import EnvSettings, Settings
from golf.integrations.atropos.source import GroupSource, read_problems, tally
from golf.tasks.task_set import TaskSet

logger = logging.getLogger(__name__)
GroupTask = asyncio.Task[ScoredGroup | None]


async def run(mode: str, settings: Settings, tasks: TaskSet) -> None:
    env = settings.env
    files = _Files(env)
    async with AsyncExitStack() as closing:
        closing.push_async_callback(tasks.close)
        if api := (TrajectoryApi(env.rollout_server_url) if mode == "serve" else None):
            closing.push_async_callback(api.close)
        problems = read_problems(settings, tasks)
        await tasks.check(problems)
        policy = await closing.enter_async_context(open_policy(settings, may_load=api is None))
        source = GroupSource(problems, tasks, policy, env)
        closing.callback(files.report, source)
        if api:
            await _serve(source, files, env, api, env.wandb_name or f"golf_{settings.tasks.task}")
        else:
            await _process(source, files, env)


async def _process(source: GroupSource, files: "_Files", env: EnvSettings) -> None:
    """Writes groups in the order in which they began, so that the same seed gives the same file."""
    in_flight: list[GroupTask] = []
    try:
        with tqdm(total=env.total_steps, unit="group", leave=False, disable=None) as bar:
            while missing := env.total_steps - files.groups:
                while len(in_flight) < min(env.max_num_workers, missing):
                    in_flight.append(asyncio.create_task(source.next_group()))
                if group := await in_flight.pop(0):
                    files.add(group)
                    bar.update()
    finally:
        await cancel_all(in_flight)


async def _serve(source: GroupSource, files: "_Files", env: EnvSettings, api: TrajectoryApi, name: str) -> None:
    trainer = await api.register(env, name)
    in_flight: list[GroupTask] = []
    try:
        if trainer.batch_size < env.group_size:
            raise UserError(f"The trainer's batch of {trainer.batch_size} is below --env.group_size. Lower that.")
        if trainer.batch_size % env.group_size:
            logger.warning("groups of %d alone can never fill a batch of %d", env.group_size, trainer.batch_size)
        source.fit_to_trainer(trainer.max_token_len, trainer.starting_step)
        # Whatever waits in the queue was sampled from old weights, so the queue is kept short.
        most_queued = env.max_batches_offpolicy * trainer.batch_size // env.group_size
        fewest_own = math.ceil((env.min_batch_allocation or 0) * most_queued)
        scores: list[float] = []
        shown = trainer.starting_step
        while True:
            step, queued, own = await api.status(trainer)
            if step > shown and scores:
                logger.info("step %d: %d answers sent, mean score %.4f", step, len(scores), statistics.fmean(scores))
                shown, scores = step, []
            if 0 < trainer.num_steps <= step:
                logger.info("the trainer has the batches of all its %d steps", trainer.num_steps)
                return
            while len(in_flight) < min(env.max_num_workers, max(most_queued - queued, fewest_own - own)):
                in_flight.append(asyncio.create_task(source.next_group()))
            if in_flight:
                await asyncio.wait(in_flight, timeout=trajectory_api.POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            else:
                await asyncio.sleep(trajectory_api.POLL_SECONDS)
            for done in [task for task in in_flight if task.done()]:
                in_flight.remove(done)
                if group := done.result():
                    files.add(group)
                    await api.send(trainer, group.for_atropos(env.include_messages))
                    scores += group.scores
    finally:
        await cancel_all(in_flight)
        await api.disconnect(trainer)


class _Files:
    """Appends each group, and its preference pair, to disk at once. No earlier file is overwritten."""

    def __init__(self, env: EnvSettings):
        self._include_messages = env.include_messages
        self._groups_path = _new_file(env.data_path_to_save_groups, "data_path_to_save_groups")
        self._pairs_path = _new_file(env.data_path_to_save_pairs, "data_path_to_save_pairs")
        if self._groups_path and self._groups_path == self._pairs_path:
            raise UserError("Groups and pairs cannot share a file. Name another --env.data_path_to_save_pairs.")
        self.groups = self._pairs = 0

    def add(self, group: ScoredGroup) -> None:
        if self._groups_path:
            _append(self._groups_path, group.for_atropos(self._include_messages))
        self.groups += 1
        if self._pairs_path and (pair := group.best_and_worst()):
            _append(self._pairs_path, pair)
            self._pairs += 1

    def report(self, source: GroupSource) -> None:
        pairs = f" and {self._pairs} pairs" if self._pairs_path else ""
        logger.info("%d groups%s; left out: %s", self.groups, pairs, tally(source.left_out) or "none")
        for path, lines in [(self._groups_path, self.groups), (self._pairs_path, self._pairs)]:
            if path and lines:
                print(path)


def _new_file(name: str | None, setting: str) -> Path | None:
    if not name:
        return None
    path = Path(name).expanduser().resolve()
    try:
        if path.exists():
            raise UserError(f"{path} exists already. Remove it, or name another --env.{setting}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()  # finds a folder that cannot be written before anything is sampled
        path.unlink()
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Name another --env.{setting}.") from None
    return path


def _append(path: Path, record: object) -> None:
    try:
        with path.open("a") as file:
            file.write(json.dumps(record) + "\n")
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None
