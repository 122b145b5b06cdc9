"""The judge that tasks, rubrics and benchmarks share: a model on an endpoint, or one loaded in this process."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import partial
from statistics import fmean
from typing import Any

from golf.core.concurrency import finish_all
from golf.core.errors import GraderDown, UserError
from golf.core.text import shorten
from golf.core.types import Message, Sample, Sampling, ScoringSampler, StopReason
from golf.judging import local, prompts
from golf.judging.case import Case, JudgeFailed, Judgment
from golf.judging.redaction import without_labels, without_quotes
from golf.judging.replies import read_critique, read_rating, read_winner
from golf.judging.settings import JudgeSettings
from golf.sampling.connection import EndpointDown, Refused, RequestFailed
from golf.sampling.endpoint import EndpointSampler
from golf.sampling.local import load_model
from golf.sampling.settings import USUAL_TOKENS, RequestSettings
from golf.sampling.store import RecordFile

logger = logging.getLogger(__name__)

MAX_CRITIQUE_CHARACTERS = 1500
CRITIQUE_TOKENS = 200  # about what the prompt's limit in words comes to
#: A judge that answers, but is of no use this many times running, counts as down.
MAX_FAILURES_IN_A_ROW = 50

_LOCAL_TOKENS = 96  # of free text from a local model, which is slow and soon rambles
_REMINDER = "\n\nKeep it short, and follow that form exactly."
_REMEDY = "Name the judge with tasks.judge.model, or load one in-process with tasks.judge.local_model."
_UNUSABLE = {
    StopReason.FINISHED: "unreadable reply",
    StopReason.LENGTH: "its reply was cut off; raise tasks.judge.max_tokens",
    StopReason.FILTERED: "its reply was filtered or refused",
}
_ENDPOINT_SETTINGS = ("max_tokens", *(setting.name for setting in fields(RequestSettings)))


@dataclass(frozen=True)
class Question:
    """One request to the judge. `read` turns its reply into a JSON value, or None if it is unreadable."""

    messages: Sequence[Message]
    read: Callable[[Sample], Any]

    def verdict(self, reply: Sample) -> Any:
        """A reply that did not end has none, whatever it said on the way."""
        return None if reply.truncated else self.read(reply)

    def can_read(self, reply: Sample) -> bool:
        return self.verdict(reply) is not None


class Judge:
    """Compares, rates and criticises answers. It connects or loads on first use, and pickles without key or model.

    A call raises JudgeFailed if it got no usable reply, and GraderDown if the judge does not work at all.
    """

    def __init__(self, settings: JudgeSettings, load_model: Callable[[str], ScoringSampler] = load_model) -> None:
        self._settings = settings
        self._load_model = load_model
        self._warned = False
        self._reset()
        if settings.local_model:
            for name in _ENDPOINT_SETTINGS:
                if getattr(settings, name) != getattr(JudgeSettings(), name):
                    logger.warning("tasks.judge.%s has no effect on tasks.judge.local_model.", name)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_endpoint": None, "_local": None, "_loading": asyncio.Lock()}

    async def check(self) -> str:
        """Finds a wrong address, key, model or parameter with one tiny request. Returns the model's name."""
        if self._settings.local_model:
            return self._settings.local_model  # checks run before any model loads
        # A connection of its own, since grading may run on another event loop.
        with _start_errors(), _outages():
            endpoint = EndpointSampler.configured(self._settings.model, self._settings)
            try:
                await endpoint.check(Sampling(USUAL_TOKENS, self._settings.temperature))
                return await endpoint.model()
            finally:
                await endpoint.close()

    async def name(self) -> str:
        """Returns the name of a judge on an endpoint, without paying for a completion."""
        endpoint = self._connected()
        with _start_errors(), _outages():
            return await endpoint.model()

    async def compare(self, case: Case, positions: str) -> Judgment:
        """Shows the answer beside the reference once for each letter of `positions`: A is first, B is second."""
        if self._settings.local_model:
            return Judgment(await local.compare(await self._local_model(), case))
        games = await finish_all(self._compare_once(case, position) for position in positions)
        worst = min(games, key=lambda game: game.value)
        return Judgment(fmean(game.value for game in games), _redacted(worst.critique, case))

    async def rate(self, case: Case) -> Judgment:
        if self._settings.local_model:
            return Judgment(await local.rate(await self._local_model(), case))
        rating, reply = await self._ask_twice(prompts.rating(case), partial(read_rating, case=case))
        return Judgment(rating, _redacted(read_critique(reply, case), case))

    async def criticise(self, case: Case) -> str:
        """Explains a failure without seeing the reference. Returns "" if it cannot, as the score still stands."""
        if self._settings.local_model:
            return _redacted(await local.criticise(await self._local_model(), case), case)
        try:
            critique, _ = await self._ask_twice(prompts.critique(case), lambda r: read_critique(r, case) or None)
        except JudgeFailed as error:
            if not self._warned:
                logger.warning("Some answers go without the judge's critique. %s", error)
            self._warned = True
            return ""
        return _redacted(critique, case)

    async def write(self, prompt: str) -> str:
        """Returns the model's reply to any prompt, without its reasoning."""
        messages = [{"role": "user", "content": prompt}]
        try:
            if self._settings.local_model:
                (reply,) = await (await self._local_model()).sample(messages, 1, Sampling(_LOCAL_TOKENS, 0.0))
            else:
                with _outages():
                    reply = await self._sample(messages, lambda reply: bool(reply.text))
        except RequestFailed as error:
            raise JudgeFailed(str(error)) from None
        if not (text := reply.answer.strip()) or (reply.truncated and not self._settings.local_model):
            raise JudgeFailed(_UNUSABLE[reply.stop] if reply.truncated else "its reply was empty")
        return text

    async def ask(self, *wordings: Question, saved: RecordFile | None = None, **labels: Any) -> tuple[Any, Sample]:
        """Asks a judge on an endpoint each wording in turn. Returns the first readable verdict, with its reply.

        Each reply is added to `saved` under its `labels`, and a readable one that is there is not asked for again.
        """
        endpoint = self._connected()
        temperature = None if "temperature" in self._settings.omit else self._settings.temperature
        failed_before = False
        try:
            with _outages():
                for question in wordings:
                    model = await endpoint.model()
                    request = [model, temperature, *labels.values(), question.messages]
                    reply = saved.get(request) if saved else None
                    if reply is None or (failed_before := question.verdict(reply) is None):
                        reply = await self._sample(question.messages, question.can_read)
                        if saved:
                            saved.put(request, reply, **labels, judge=model, verdict=question.verdict(reply))
                    if (verdict := question.verdict(reply)) is not None:
                        self._failures_in_a_row = 0
                        return verdict, reply
                    reason, is_lasting = _UNUSABLE[reply.stop], True
        except RequestFailed as error:
            reason, is_lasting, failed_before = str(error), isinstance(error, Refused), False
        # A resumed run asks only what failed before, and failing those again is no sign of an outage.
        self._failures_in_a_row += not failed_before
        if self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            raise GraderDown(f"The judge failed {MAX_FAILURES_IN_A_ROW} times in a row, last with: {reason}.")
        raise JudgeFailed(reason, is_lasting)

    async def close(self) -> None:
        endpoint = self._endpoint
        self._reset()
        if endpoint:
            await endpoint.close()

    def _reset(self) -> None:
        self._endpoint: EndpointSampler | None = None
        self._local: ScoringSampler | None = None
        self._loading = asyncio.Lock()
        self._failures_in_a_row = 0

    def _connected(self) -> EndpointSampler:
        with _start_errors():
            self._endpoint = self._endpoint or EndpointSampler.configured(self._settings.model, self._settings)
        return self._endpoint

    async def _sample(self, messages: Sequence[Message], usable: Callable[[Sample], bool]) -> Sample:
        """Asks the endpoint. Unless the user has set a limit, a reply that was cut off too soon gets room to reason."""
        settings = self._settings
        sampling = Sampling(settings.max_tokens or USUAL_TOKENS, settings.temperature)
        return await self._connected().whole_reply(messages, sampling, usable, may_grow=settings.max_tokens is None)

    async def _local_model(self) -> ScoringSampler:
        async with self._loading:
            self._local = self._local or await asyncio.to_thread(self._load_model, str(self._settings.local_model))
            return self._local

    async def _compare_once(self, case: Case, position: str) -> Judgment:
        winner, reply = await self._ask_twice(prompts.comparison(case, position), partial(read_winner, case=case))
        outcome = 0.5 if winner == "TIE" else float(winner == position)
        return Judgment(outcome, without_labels(read_critique(reply, case), position))

    async def _ask_twice(self, prompt: str, read: Callable[[Sample], Any]) -> tuple[Any, Sample]:
        # At temperature 0, only a different prompt gets a different reply.
        return await self.ask(*(Question([{"role": "user", "content": prompt + end}], read) for end in ("", _REMINDER)))


@contextmanager
def _start_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"The judge cannot start: {error} {_REMEDY}") from None


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except EndpointDown as error:
        raise GraderDown(f"The judge is down: {error}. Check its server, OPENAI_BASE_URL and OPENAI_API_KEY.") from None


def _redacted(critique: str, case: Case) -> str:
    return without_quotes(shorten(critique, MAX_CRITIQUE_CHARACTERS), case)
