"""The model that answers requests. Another can take its place while requests are under way."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

from golf.core.errors import UserError
from golf.core.types import Sampling
from golf.evaluation.defaults import sampling_of
from golf.evaluation.job import EvalOptions
from golf.evaluation.models import open_model
from golf.evaluation.sources import locate
from golf.sampling.base import BaseTokenSampler

logger = logging.getLogger(__name__)
_POLL_SECONDS = 1.0


@dataclass
class Loaded:
    path: str
    name: str
    sampler: BaseTokenSampler
    defaults: Sampling
    system_prompt: str | None  # that its run put before every prompt
    closing: AsyncExitStack = field(repr=False)
    users: int = 0


class ModelInService:
    def __init__(self, current_path: Callable[[], str], options: EvalOptions, may_change: bool) -> None:
        self._current_path, self._options, self._may_change = current_path, options, may_change
        self.loaded: Loaded

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self.loaded = await self._load(self._current_path())
        following = asyncio.create_task(self._follow())
        try:
            yield
        finally:
            following.cancel()
            await self.loaded.closing.aclose()

    @asynccontextmanager
    async def using(self, loaded: Loaded) -> AsyncIterator[None]:
        """Keeps a model open for one request."""
        loaded.users += 1
        try:
            yield
        finally:
            loaded.users -= 1

    async def _follow(self) -> None:
        tried = self.loaded.path
        while self._may_change:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                if (path := self._current_path()) == tried:
                    continue
                tried = path
                earlier, self.loaded = self.loaded, await self._load(path)
            except Exception as error:  # whatever is wrong with the new one, the old one still works
                logger.warning("%s stays in service, since its successor cannot be loaded: %s", self.loaded.name, error)
                continue
            logger.info("now serving %s", self.loaded.name)
            async with earlier.closing:
                await asyncio.sleep(_POLL_SECONDS)  # a stream that has just been accepted is yet to count as a user
                while earlier.users:
                    await asyncio.sleep(_POLL_SECONDS)
            del earlier

    async def _load(self, path: str) -> Loaded:
        if (source := locate(path)).kind == "endpoint":
            raise UserError("golf serve runs a model itself. Name a run, a model's folder, an adapter or a hub id.")
        closing = AsyncExitStack()
        model = await closing.enter_async_context(open_model(source, self._options, sharing=1 + self._may_change))
        assert isinstance(model.sampler, BaseTokenSampler)
        system = source.setting("tasks.custom.system_prompt")
        return Loaded(path, model.name, model.sampler, sampling_of(source, source, self._options), system, closing)
