"""A teacher for self-distillation: a moving average of the policy's weights, which takes their place for a pass."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from golf.engine.weight_copy import WeightCopy


class Teacher(WeightCopy):
    def __init__(self, model: torch.nn.Module, decay: float):
        super().__init__(model)
        self._decay, self.weights = decay, [weight.float() for weight in self.weights]

    def follow_policy(self) -> None:
        if self._decay < 1:
            for weight, shard in zip(self.weights, self.shards(), strict=True):
                weight.lerp_(shard.to(weight), 1 - self._decay)

    @contextmanager
    def in_place_of_policy(self) -> Iterator[None]:
        policy = WeightCopy(self._model)
        self.pull_back(0)
        try:
            yield
        finally:
            policy.pull_back(0)

    def save(self, file: Path) -> None:
        if self._decay < 1:  # a frozen teacher is the initial model, which every start loads
            torch.save(self.weights, file)

    def load(self, file: Path) -> None:
        if self._decay < 1:
            # A checkpoint of another method has none, and the average then starts from its policy.
            found = torch.load(file) if file.exists() else self.shards()
            self.weights = [weight.to("cpu", torch.float32, copy=True) for weight in found]
