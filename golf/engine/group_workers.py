"""The workers that run the algorithm on each problem. No group waits for another."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from golf.core.chat_format import ChatFormat
from golf.core.types import Problem, Sampler
from golf.judging.refiner import Refiner
from golf.method.algorithm import Algorithm, run_group
from golf.method.records import Group
from golf.method.rollouts import Rollouts, RolloutSettings
from golf.tasks.task_set import TaskSet

_SECONDS_TO_CLOSE = 30


class GroupWorker:
    def __init__(self, tasks: TaskSet, chat: ChatFormat, refiner: Refiner | None):
        import verl.workers.rollout.llm_server  # noqa: F401 (slow, so done now, while the model loads elsewhere)

        self._tasks = tasks
        self._chat = chat
        self._refiner = refiner
        self._arrived = 0
        self._all_arrived = asyncio.Event()

    async def connect(self, sampler: Sampler) -> None:
        self._sampler = sampler

    async def run(
        self, algorithm: Algorithm, problem: Problem, settings: RolloutSettings, seed: int, barrier: int | None
    ) -> Group:
        """With `barrier`, a group goes on from its attempts only once that many groups have theirs."""
        wait = (lambda: self._wait_for(barrier)) if barrier else None
        task = self._tasks.task_of(problem)
        rollouts = Rollouts(problem, task, self._sampler, self._chat, settings, seed, wait, self._refiner)
        return await run_group(algorithm, rollouts)

    async def close(self) -> None:
        await self._tasks.close()
        if self._refiner:
            await self._refiner.close()

    async def _wait_for(self, groups: int) -> None:
        self._arrived += 1
        all_arrived = self._all_arrived
        if self._arrived == groups:
            self._arrived, self._all_arrived = 0, asyncio.Event()
            all_arrived.set()
        await all_arrived.wait()


class GroupWorkers:
    def __init__(self, count: int, tasks: TaskSet, chat: ChatFormat, refiner: Refiner | None):
        """With a count of 0, the one worker lives in the driver's process."""
        nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        actor = ray.remote(num_cpus=0, max_concurrency=2**20)(GroupWorker)
        places = (NodeAffinitySchedulingStrategy(nodes[index % len(nodes)], soft=True) for index in range(count))
        self.actors = [actor.options(scheduling_strategy=place).remote(tasks, chat, refiner) for place in places]
        self._workers = self.actors or [GroupWorker(tasks, chat, refiner)]
        self._loop = asyncio.new_event_loop()  # one for the whole run: tasks keep connections that are bound to it

    def connect(self, sampler: Sampler) -> None:
        self._await(_call(worker.connect, sampler) for worker in self._workers)

    def start(
        self,
        algorithm: Algorithm,
        problems: Sequence[Problem],
        seeds: Sequence[int],
        settings: RolloutSettings,
        barrier: bool,
        on_progress: Callable[[int], None] | None,
    ) -> asyncio.Future[list[Group]]:
        """The groups come in the order of `problems`. They advance only during `wait` and `running`."""
        count = len(self._workers)

        def start(index: int) -> Awaitable[Group]:
            on_its_worker = len(range(index % count, len(problems), count)) if barrier else None
            return _call(
                self._workers[index % count].run, algorithm, problems[index], settings, seeds[index], on_its_worker
            )

        return self._loop.create_task(_collect(map(start, range(len(problems))), on_progress))

    def wait(self, work: Awaitable[Any]) -> Any:
        return self._loop.run_until_complete(work)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Lets started groups go on in another thread, while this one waits for the ranks."""
        thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            thread.join()

    def close(self) -> None:
        for interrupted in asyncio.all_tasks(self._loop):
            interrupted.cancel()
        with suppress(ray.exceptions.RayError, asyncio.TimeoutError):  # a lost worker's graders have ended with it
            self._await(asyncio.wait_for(_call(worker.close), _SECONDS_TO_CLOSE) for worker in self._workers)
        self._loop.close()

    def _await(self, calls: Iterable[Awaitable[Any]]) -> None:
        self._loop.run_until_complete(_collect(calls))


async def _collect(calls: Iterable[Awaitable[Any]], on_progress: Callable[[int], None] | None = None) -> list[Any]:
    futures = [asyncio.ensure_future(call) for call in calls]
    try:
        for done, future in enumerate(asyncio.as_completed(futures), 1):
            await future  # raises the first error at once
            if on_progress:
                on_progress(done)
    finally:
        for future in futures:
            future.cancel()
    return [future.result() for future in futures]


def _call(method: Any, *arguments: Any) -> Awaitable[Any]:
    """Calls a Ray actor's method or a plain object's."""
    return getattr(method, "remote", method)(*arguments)
