"""What a judged benchmark consists of: items for the model, questions for the judge, and a way to add up."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from golf.core.estimates import mean
from golf.core.seeds import derive_seed
from golf.core.types import Message
from golf.judging.judge import Question

_RESAMPLES = 1000


@dataclass(frozen=True)
class Item:
    """One prompt of a benchmark, of one turn or several."""

    id: str
    category: str
    turns: Sequence[str]  # the user's; the model answers each
    history: Sequence[Message] = ()  # what was said before the first turn
    references: Sequence[str] = ()  # a baseline's or a correct answer, for each turn
    extra: Mapping[str, Any] = field(default_factory=dict)
    temperature: float | None = None  # where the benchmark prescribes one

    @property
    def side(self) -> int:
        """In a single game, 1 if the model's answer is shown first, and -1 if second. It is the same for any model."""
        return 1 if derive_seed(self.id, "side") % 2 else -1


@dataclass(frozen=True)
class JudgedItem:
    item: Item
    answers: Sequence[str]
    verdicts: Sequence[Any]  # for each question; None where the judge failed


class Benchmark(ABC):
    """A judged benchmark. Its constructor takes a `Checkout` or None for its data, and another for official prompts."""

    metric: str  # what `score` is
    departures: str  # from the authors' method, besides the judge and its prompt
    max_tokens = 4096
    shortest_answer = 0  # in characters; a shorter one is sampled again, and in the end left out
    items: list[Item]

    @abstractmethod
    def questions(self, item: Item, answers: Sequence[str]) -> list[Question]: ...

    @abstractmethod
    def aggregate(self, results: Sequence[JudgedItem]) -> dict[str, Any]:
        """Returns `score`, `interval`, `scored` and the benchmark's own figures."""


def bootstrap_mean(values_by_prompt: Iterable[Sequence[float]]) -> dict[str, Any]:
    """Returns the mean, with a 95% bootstrap interval over whole prompts, since one prompt's values go together."""
    prompts = [values for values in values_by_prompt if values]
    summary = {"score": mean(value for values in prompts for value in values), "interval": None, "scored": len(prompts)}
    if len(prompts) < 2:
        return summary
    sums, counts = np.array([sum(values) for values in prompts]), np.array([len(values) for values in prompts])
    draws = np.random.default_rng(0).integers(len(prompts), size=(_RESAMPLES, len(prompts)))
    means = sums[draws].sum(axis=1) / counts[draws].sum(axis=1)
    return summary | {"interval": np.quantile(means, [0.025, 0.975]).tolist()}


def means_by_name(named_values: Iterable[tuple[str, float]]) -> dict[str, float]:
    groups = defaultdict(list)
    for name, value in named_values:
        groups[name].append(value)
    return {name: fmean(groups[name]) for name in sorted(groups)}
