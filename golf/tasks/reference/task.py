"""Open-ended requests, scored against reference answers with no judge."""

import asyncio
import logging
from collections.abc import Sequence
from functools import cached_property

from golf.core.errors import GraderDown, UserError
from golf.core.types import DataRow, Grade, NoVerdict, Problem, Sample
from golf.data.conversations import with_system_message
from golf.tasks.base import Task
from golf.tasks.reference.collecting import Collector, PromptFailed
from golf.tasks.reference.rewards import Rewards
from golf.tasks.reference.rows import GOLD, example_of
from golf.tasks.reference.settings import CollectSettings, ReferenceSettings
from golf.tasks.rows import data_source_of

logger = logging.getLogger(__name__)


class ReferenceTask(Task):
    """Scores answers against references. A problem's `ground_truth` is the reference texts that its row holds."""

    def __init__(self, settings: ReferenceSettings) -> None:
        self._settings = settings

    def problem(self, row: DataRow) -> Problem:
        example = example_of(row, self._settings)
        messages = example.messages
        if "format" in self._settings.rewards and self._settings.format_instruction:
            messages = with_system_message(messages, self._settings.format_instruction)
        return Problem("reference", data_source_of(row, "bleu"), messages, example.texts, row)

    async def check(self, problems: Sequence[Problem]) -> None:
        await asyncio.to_thread(self._rewards.check)
        if self._settings.collect.enable:
            await self._collector.check(next(model for model in self._settings.ref_models if model != GOLD))
        elif self._settings.collect != CollectSettings():
            logger.warning("tasks.reference.collect has no effect without tasks.reference.collect.enable=true.")

    async def grade(self, problem: Problem, samples: Sequence[Sample]) -> list[Grade]:
        try:
            example = await self._collector.complete(example_of(problem.row, self._settings))
            return await asyncio.to_thread(self._rewards.grade, example, samples)
        except PromptFailed as error:
            return [NoVerdict(str(error))] * len(samples)
        except UserError as error:  # the row has been checked, so this is a model or an endpoint that cannot start
            raise GraderDown(str(error)) from None

    @cached_property
    def _collector(self) -> Collector:
        return Collector(self._settings.collect)

    @cached_property
    def _rewards(self) -> Rewards:
        return Rewards(self._settings)
