"""The judge of a benchmark: a model on an endpoint, whose replies are saved."""

import asyncio
import logging
from typing import Any

from golf.endpoint.connection import EndpointDown, RequestFailed
from golf.endpoint.sampler import EndpointSampler
from golf.errors import GraderDown, UserError
from golf.evaluation.judged.benchmark import Item, Question
from golf.evaluation.judged.journal import Journal
from golf.tasks.chat.remote import MAX_FAILURES_IN_A_ROW
from golf.tasks.chat.settings import JudgeSettings
from golf.types import Sampling

logger = logging.getLogger(__name__)


class BenchmarkJudge:
    """Entering it checks the endpoint, before the model under test spends any time."""

    def __init__(self, settings: JudgeSettings, journal: Journal) -> None:
        if settings.local_model:
            raise UserError(
                "Judged benchmarks need a judge on an endpoint, not tasks.judge.local_model. "
                "Serve that model, and set OPENAI_BASE_URL."
            )
        self._sampler = EndpointSampler.configured(settings.model, settings)
        self._sampling = Sampling(settings.max_tokens, settings.temperature)
        # Questions wait here rather than in the sampler, so that none is sent once the judge counts as down.
        self._slots = asyncio.Semaphore(settings.concurrency)
        self._journal = journal
        self._failures_in_a_row = 0
        self._last_failure = ""
        self.model = ""

    async def __aenter__(self) -> "BenchmarkJudge":
        try:
            await self._sampler.check()
            self.model = await self._sampler.model()
        except (EndpointDown, UserError) as error:
            await self._sampler.close()
            if isinstance(error, UserError):
                raise UserError(f"The judge cannot start: {error} Set tasks.judge.model.") from None
            raise _down(error) from None
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._sampler.close()

    async def ask(self, question: Question, item: Item, number: int) -> Any:
        """Returns the verdict, or None if the judge failed. The next run asks a failed question again."""
        request = [self.model, self._sampling.temperature, item.id, number, question.messages]
        if (saved := self._journal.get(request)) and (verdict := question.read(saved)) is not None:
            self._failures_in_a_row = 0
            return verdict
        async with self._slots:
            if self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                raise _down(f"it failed {MAX_FAILURES_IN_A_ROW} times in a row, last with: {self._last_failure}")
            try:
                (reply,) = await self._sampler.sample(
                    question.messages, 1, self._sampling, usable=lambda reply: question.read(reply) is not None
                )
            except EndpointDown as error:
                raise _down(error) from None
            except RequestFailed as error:
                self._failed(str(error), is_new=True)
                return None
        verdict = question.read(reply)
        self._journal.put(request, reply, id=item.id, question=number, judge=self.model, verdict=verdict)
        if verdict is None:
            reason = "its reply was cut off; raise tasks.judge.max_tokens" if reply.truncated else "unreadable reply"
            # A resumed run asks only what failed before, and failing those again is no sign of an outage.
            self._failed(reason, is_new=saved is None)
        else:
            self._failures_in_a_row = 0
        return verdict

    def _failed(self, reason: str, is_new: bool) -> None:
        if not self._last_failure:
            logger.warning("Some judgments are left out, and counted as judge failures: %s.", reason)
        self._last_failure = reason
        self._failures_in_a_row += is_new


def _down(reason: object) -> GraderDown:
    return GraderDown(
        f"The judge is down: {reason}. Check its server, OPENAI_BASE_URL and OPENAI_API_KEY; a rerun resumes."
    )
