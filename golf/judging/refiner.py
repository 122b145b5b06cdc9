"""A stronger model on an endpoint, which writes the refinement where the policy could not."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from golf.core.errors import UserError
from golf.core.types import Message, Problem, Sample, Sampling
from golf.core.validation import Validator
from golf.sampling.connection import Address, RequestFailed
from golf.sampling.endpoint import EndpointSampler
from golf.sampling.settings import USUAL_TOKENS, RequestSettings
from golf.sampling.store import ReplyCache

logger = logging.getLogger(__name__)


@dataclass
class RefinerSettings(RequestSettings):
    section: ClassVar[str] = "refiner"

    #: Its name on the endpoint. Null asks no model.
    model: str | None = None
    #: For the whole run, over all workers and resumes.
    max_calls: int = 1000
    #: Of one reply, with its reasoning. Unset, it grows for a model that needs more.
    max_tokens: int | None = None
    #: Where replies are kept. Null keeps them in the run's folder.
    cache_dir: str | None = None
    patience: float = 60.0  # a step waits for it, and can do without

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("max_calls", "max_tokens"):
            Validator(self, self.section).require(
                name, getattr(self, name) is None or getattr(self, name) > 0, "above 0"
            )


class Refiner:
    """Pays for one reply to each problem and question. It connects on first use, so it pickles until then."""

    def __init__(self, settings: RefinerSettings, run_folder: str) -> None:
        self._settings, self._folder = settings, Path(run_folder) / "refiner"
        self._cache = ReplyCache(settings.cache_dir or str(self._folder), settings.reuse or not settings.cache_dir)
        self._endpoint: EndpointSampler | None = None
        self._next_call, self._warned = 1, False

    async def check(self) -> None:
        try:
            await self._connected().check(self._sampling())
        except (UserError, RequestFailed) as error:
            raise UserError(
                f"The refiner cannot start: {str(error).rstrip('.')}. "
                "Check refiner.model, and REFINER_BASE_URL or else OPENAI_BASE_URL."
            ) from None
        finally:
            await self.close()

    async def write(
        self, problem: Problem, messages: Sequence[Message], counts: Counter[str], question: str = ""
    ) -> Sample | None:
        """Returns its reply to a refinement prompt, or to another `question` about the problem. It counts the call."""
        # Not by `messages`, which quote other attempts in each epoch.
        key = [self._settings.model, self._sampling().max_tokens, problem.messages, problem.logged]
        key += [question] * bool(question)
        if (reply := self._cache.get(key)) and _is_whole(reply):
            counts["refiner_cached"] += 1
            return reply
        if not self._claim_a_call():
            counts["refiner_over_budget"] += 1
            return None
        counts["refiner_calls"] += 1
        try:
            may_grow = self._settings.max_tokens is None
            reply = await self._connected().whole_reply(messages, self._sampling(), _is_whole, may_grow)
            if not _is_whole(reply):
                raise RequestFailed("its reply was empty, filtered, or cut off at refiner.max_tokens")
        except (UserError, RequestFailed) as error:
            counts["refiner_failures"] += 1
            self._warn_once(f"a call to the refiner failed, and its group goes without: {error}")
            return None
        self._cache.put(key, reply)
        return reply

    async def close(self) -> None:
        endpoint, self._endpoint = self._endpoint, None
        if endpoint:
            await endpoint.close()

    def _claim_a_call(self) -> bool:
        """Each call makes a file before it goes out, so no worker or later start can overspend."""
        (calls := self._folder / "calls").mkdir(parents=True, exist_ok=True)
        while self._next_call <= self._settings.max_calls:
            self._next_call += 1
            with suppress(FileExistsError):
                (calls / str(self._next_call - 1)).touch(exist_ok=False)
                return True
        return False

    def _connected(self) -> EndpointSampler:
        if not self._endpoint:
            settings, url = self._settings, os.environ.get("REFINER_BASE_URL")
            address = Address(url, os.environ.get("REFINER_API_KEY", "")) if url else None
            self._endpoint = EndpointSampler.configured(settings.model, settings, address, cached=False)
        return self._endpoint

    def _sampling(self) -> Sampling:
        return Sampling(self._settings.max_tokens or USUAL_TOKENS, self._settings.temperature)

    def _warn_once(self, text: str) -> None:
        if not self._warned:
            logger.warning("%s. The metrics count further ones.", text.rstrip("."))
        self._warned = True


def _is_whole(reply: Sample) -> bool:
    return bool(reply.answer.strip()) and not reply.truncated
