"""A judge on an OpenAI-compatible endpoint."""

from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import TypeVar

from golf.endpoint.connection import EndpointDown, RequestFailed
from golf.endpoint.sampler import EndpointSampler, finish_all
from golf.errors import GraderDown, UserError
from golf.tasks.chat import prompts
from golf.tasks.chat.case import Case, JudgeFailed, Opinion
from golf.tasks.chat.replies import read_critique, read_rating, read_winner
from golf.tasks.chat.secrecy import without_labels
from golf.tasks.chat.settings import JudgeSettings
from golf.types import Sample, Sampling

T = TypeVar("T")

#: A judge that answers, but is of no use this many times running, counts as down.
MAX_FAILURES_IN_A_ROW = 50

_REMINDER = "\n\nKeep it short, and follow that form exactly."
_REMEDY = "Name the judge with tasks.judge.model, or load one in-process with tasks.judge.local_model."


class RemoteJudge:
    def __init__(self, settings: JudgeSettings) -> None:
        try:
            self._sampler = EndpointSampler.configured(settings.model, settings)
        except UserError as error:
            raise UserError(f"The judge cannot start. {error} {_REMEDY}") from None
        self._sampling = Sampling(settings.max_tokens, settings.temperature)
        self._failures_in_a_row = 0

    async def check(self) -> None:
        try:
            await self._sampler.check()
        except EndpointDown as error:
            raise _down(error) from None
        except UserError as error:
            raise UserError(f"The judge cannot start: {error} {_REMEDY}") from None

    async def compare(self, case: Case, positions: str) -> Opinion:
        games = await finish_all(self._game(case, position) for position in positions)
        worst = min(games, key=lambda game: game.value)
        return Opinion(fmean(game.value for game in games), worst.critique)

    async def rate(self, case: Case) -> Opinion:
        rating, reply = await self._ask(prompts.rating(case), partial(read_rating, case=case))
        return Opinion(rating, read_critique(reply, case))

    async def criticise(self, case: Case) -> str:
        critique, _ = await self._ask(prompts.critique(case), lambda reply: read_critique(reply, case) or None)
        return critique

    async def close(self) -> None:
        await self._sampler.close()

    async def _game(self, case: Case, position: str) -> Opinion:
        winner, reply = await self._ask(prompts.comparison(case, position), partial(read_winner, case=case))
        outcome = 0.5 if winner == "TIE" else float(winner == position)
        return Opinion(outcome, without_labels(read_critique(reply, case), position))

    async def _ask(self, prompt: str, read: Callable[[Sample], T | None]) -> tuple[T, Sample]:
        try:
            # At temperature 0, only a different prompt gets a different reply.
            for text in (prompt, prompt + _REMINDER):
                (reply,) = await self._sampler.sample(
                    [{"role": "user", "content": text}], 1, self._sampling, usable=lambda r: read(r) is not None
                )
                if (value := read(reply)) is not None:
                    self._failures_in_a_row = 0
                    return value, reply
            reason = "its reply was cut off; raise tasks.judge.max_tokens" if reply.truncated else "unreadable reply"
        except EndpointDown as error:
            raise _down(error) from None
        except RequestFailed as error:
            reason = str(error)
        self._failures_in_a_row += 1
        if self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            raise GraderDown(f"The judge failed {MAX_FAILURES_IN_A_ROW} times in a row, last with: {reason}.")
        raise JudgeFailed(f"The judge failed: {reason}.")


def _down(error: EndpointDown) -> GraderDown:
    return GraderDown(f"The judge is down: {error}. Check its server, OPENAI_BASE_URL and OPENAI_API_KEY.")
