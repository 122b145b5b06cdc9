"""Chooses training prompts by how well the base model already answers them, as BLEUBERI does."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cached_property

from golf.core.types import Message, Sample, Sampler, Sampling
from golf.run import fingerprints
from golf.run.models import model_folder
from golf.sampling.store import ReplyCache

MODES = ("hard", "easy", "medium", "random")


def ranked_slice(scores: Sequence[float], mode: str, count: int) -> list[int]:
    """Returns the positions of the lowest, the highest or the middle scores, from low to high."""
    ranking = sorted(range(len(scores)), key=scores.__getitem__)
    spare = max(len(scores) - count, 0)
    start = {"hard": 0, "medium": spare // 2, "easy": spare}[mode]
    return ranking[start : start + count]


class CachedSampler:
    """Keeps a local model's answers on disk, so that an interrupted run resumes and a repeated one loads no model."""

    def __init__(self, model: str, load: Callable[[str], Sampler], cache_dir: str) -> None:
        self._model = model_folder(model)
        self._load = load
        self._cache = ReplyCache(cache_dir, reuse=True)
        self._loaded: Sampler | None = None

    @cached_property
    def _weights(self) -> list[str | None]:
        return [self._model, fingerprints.of_model(self._model)]

    async def sample(self, messages: Sequence[Message], n: int, sampling: Sampling) -> list[Sample]:
        keys = [[self._weights, list(messages), asdict(sampling), index] for index in range(n)]
        samples = [sample for key in keys if (sample := self._cache.get(key))]
        if len(samples) < n:
            self._loaded = self._loaded or self._load(self._model)
            samples = await self._loaded.sample(messages, n, sampling)
            for key, sample in zip(keys, samples, strict=True):
                self._cache.put(key, sample)
        return samples
