"""The keys and values of the latest prompts, so that a prompt which starts like one of them is read only from there."""

from collections.abc import Sequence

import torch

from golf.core.text import shared_length

#: By layer: [keys and values, head, token, channel].
KeysAndValues = dict[int, torch.Tensor]

_MOST_PROMPTS = 64  # each new prompt is compared with all of them
_MOST_BYTES = 2**27


class PrefixCache:
    def __init__(self) -> None:
        self._prompts: dict[tuple[int, ...], KeysAndValues] = {}  # the least recently used first

    def longest(self, prompt: Sequence[int]) -> tuple[int, KeysAndValues]:
        """Returns how many of the prompt's tokens are known, and where. The last never is: its logits are needed."""
        start = tuple(prompt[:-1])
        lengths = {known: shared_length(known, start) for known in self._prompts}
        if not lengths:
            return 0, {}
        best = max(lengths, key=lengths.__getitem__)
        self.add(best, self._prompts[best])
        return lengths[best], self._prompts[best]

    def add(self, prompt: Sequence[int], cache: KeysAndValues) -> None:
        """`cache` may still be empty. In one forward pass, each layer fills it before any later prompt reads it."""
        self._prompts[tuple(prompt)] = self._prompts.pop(tuple(prompt), cache)

    def trim(self) -> None:
        sizes = [sum(layer.nbytes for layer in cache.values()) for cache in self._prompts.values()]
        while len(sizes) > _MOST_PROMPTS or sum(sizes) > _MOST_BYTES:
            del sizes[0], self._prompts[next(iter(self._prompts))]

    def clear(self) -> None:
        self._prompts.clear()
