"""The process that runs the user's function. A plain function has it alone, on the main thread, where signals work."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection

from golf.errors import UserError
from golf.tasks.custom.reward import Call, Reward
from golf.tasks.custom.settings import CustomSettings
from golf.tasks.custom.source import Source
from golf.types import NoVerdict


def timed_out(seconds: float) -> NoVerdict:
    return NoVerdict(f"The reward function did not return within {seconds:g} s (tasks.custom.timeout).")


def serve(parent: Connection, setup: tuple[Source, CustomSettings]) -> None:
    source, settings = setup
    try:
        reward = Reward(source, settings)
    except UserError as error:
        parent.send(error)
        return
    parent.send(reward.is_async)
    if reward.is_async:
        asyncio.run(_serve_many(parent, reward, settings.timeout))
    while True:
        number, call = parent.recv()
        parent.send((number, reward.grade(call)))


async def _serve_many(parent: Connection, reward: Reward, timeout: float) -> None:
    running: dict[int, asyncio.Task[None]] = {}
    receiver = ThreadPoolExecutor(1)  # The function may fill the loop's own threads.

    async def answer(number: int, call: Call) -> None:
        try:
            grade = await asyncio.wait_for(reward.grade_async(call), timeout)
        except asyncio.TimeoutError:
            grade = timed_out(timeout)
        parent.send((number, grade))
        del running[number]

    while True:
        try:
            number, call = await asyncio.wrap_future(receiver.submit(parent.recv))
        except (EOFError, ConnectionError):
            os._exit(0)  # Leaving the loop would wait for threads that may never end.
        running[number] = asyncio.create_task(answer(number, call))
