"""The samples of one prompt while they are decoded: their shared cache, and the choice of each next token."""

import random
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import torch
from torch.nn.functional import pad, scaled_dot_product_attention

from golf.compute.prefix_cache import KeysAndValues, PrefixCache
from golf.core.types import GuidedSampling, ResumedSampling, Sampling

_PROMPT = -1  # the owner of the cache slots that every sample sees
_MOST_SAMPLES = 16
_PROMPT_BLOCK = 64  # tokens
_PLAUSIBLE_NATS = 7  # guidance would otherwise raise tokens that are merely less impossible than under the contrast


@dataclass
class Continuation:
    rng: random.Random
    forced: Sequence[int] | None = None  # tokens to score instead of sampling
    tokens: list[int] = field(default_factory=list)
    log_probs: list[float] = field(default_factory=list)


class Request:
    """One cache holds the prompt once, then the samples' tokens in the order in which they were decoded."""

    def __init__(
        self,
        prompt: Sequence[int],
        continuations: Sequence[Continuation],
        sampling: Sampling,
        stops: Callable[[Sequence[int]], bool] | None = None,  # finds stop strings, which takes a tokenizer
    ):
        self.prompt = prompt
        self.continuations = continuations
        self.sampling = sampling
        self._stops = stops
        self.live = list(range(len(continuations)))
        self._cache: KeysAndValues = {}
        self._reused = 0  # of the prompt's tokens, which `_earlier` holds already
        self._earlier: KeysAndValues = {}
        self._for_later: KeysAndValues | None = None
        self._owners = torch.empty(0, dtype=torch.long)
        self._positions = torch.empty(0, dtype=torch.long)
        self._masks: dict[int | None, torch.Tensor] = {}
        self.past: object = None  # Transformers' own cache, for a model that ours cannot serve
        self.width = 0  # tokens in the forward pass under way
        #: The prompts that the model reads for each token. A contrast has a cache of its own, for the same samples.
        self.contexts = [self]
        if isinstance(sampling, GuidedSampling):
            self.contexts.append(Request(sampling.contrast, continuations, Sampling(sampling.max_tokens)))

    def parts(self) -> list["Request"]:
        """Each sample's attention runs over its request's whole cache, so a large request is decoded as several."""
        if len(self.continuations) <= _MOST_SAMPLES:
            return [self]
        return [
            Request(self.prompt, self.continuations[start : start + _MOST_SAMPLES], self.sampling, self._stops)
            for start in range(0, len(self.continuations), _MOST_SAMPLES)
        ]

    def next_inputs(self, prefixes: PrefixCache | None) -> tuple[list[int], list[int]]:
        """Returns the tokens to feed and their positions: first the prompt, then one for each live sample."""
        if self.width == 0:
            if prefixes:
                (self._reused, self._earlier), self._for_later = prefixes.longest(self.prompt), {}
                prefixes.add(self.prompt, self._for_later)
            tokens, positions = list(self.prompt[self._reused :]), list(range(len(self.prompt)))
            owners = [_PROMPT] * len(positions)
        else:
            live = [self.continuations[index].tokens for index in self.live]
            tokens, positions = [so_far[-1] for so_far in live], [len(self.prompt) + len(live[0]) - 1] * len(live)
            owners, self._earlier, self._for_later = self.live, {}, None
        self.width = len(tokens)
        self._owners = torch.cat([self._owners, torch.tensor(owners)])
        self._positions = torch.cat([self._positions, torch.tensor(positions)])
        self._masks.clear()
        return tokens, positions[-self.width :]

    @property
    def prefilling(self) -> bool:
        return len(self._owners) <= len(self.prompt)

    def attend(
        self, layer: int, query: torch.Tensor, fresh: torch.Tensor, scale: float | None, window: int | None
    ) -> torch.Tensor:
        """Adds `fresh` keys and values to the cache, and attends from `query`, which is [head, token, channel]."""
        keys, values = self._store(layer, fresh)[:, None]
        if self.prefilling and query.is_cpu:
            return _attend_in_blocks(query, keys, values, scale, window)
        if self.prefilling and window is None:
            return scaled_dot_product_attention(
                query[None], keys, values, is_causal=True, scale=scale, enable_gqa=True
            )[0]
        # Heads that share keys become rows of one product, so the cache is read once.
        sharing = query.shape[0] // keys.shape[1]
        if window not in self._masks:
            self._masks[window] = self._mask(window, query).repeat(sharing, 1)
        rows = query.reshape(1, keys.shape[1], -1, query.shape[-1])
        return scaled_dot_product_attention(rows, keys, values, self._masks[window], scale=scale).reshape(query.shape)

    def advance(self, by_context: Sequence[torch.Tensor], stop_ids: Collection[int]) -> None:
        """Extends each live sample by a token, given its row of logits (or the prompt's one row) in each context."""
        logits = _guided(by_context, self.sampling) if isinstance(self.sampling, GuidedSampling) else by_context[0]
        live = [self.continuations[index] for index in self.live]
        if isinstance(self.sampling, ResumedSampling):
            bias = self.sampling.later_bias if live[0].tokens else self.sampling.bias
            logits[:, [*bias]] += logits.new_tensor([*bias.values()])
        log_probs = _processed_log_probs(logits, self.sampling).expand(len(live), -1)
        if self.sampling.temperature == 0:
            drawn = log_probs.argmax(-1, keepdim=True)
        else:
            cumulative = log_probs.exp().cumsum(-1)
            draws = torch.tensor([[1 - continuation.rng.random()] for continuation in live], device=logits.device)
            drawn = torch.searchsorted(cumulative, draws * cumulative[:, -1:])
        tokens = [
            token if continuation.forced is None else continuation.forced[len(continuation.tokens)]
            for continuation, (token,) in zip(live, drawn.tolist(), strict=True)
        ]
        chosen = log_probs[range(len(live)), tokens].tolist()  # at once, since each read waits for a GPU
        still_live = []
        for index, continuation, token, log_prob in zip(self.live, live, tokens, chosen, strict=True):
            continuation.tokens.append(token)
            continuation.log_probs.append(log_prob)
            stopped = token in stop_ids or (self._stops is not None and self._stops(continuation.tokens))
            if len(continuation.tokens) < self._limit(continuation) and not (stopped and continuation.forced is None):
                still_live.append(index)
        for context in self.contexts:
            context.live = still_live
            if not still_live:
                context._cache, context.past = {}, None

    def _limit(self, continuation: Continuation) -> int:
        return self.sampling.max_tokens if continuation.forced is None else len(continuation.forced)

    def _store(self, layer: int, fresh: torch.Tensor) -> torch.Tensor:
        end = len(self._owners)
        start = end - self.width
        cache = self._cache.get(layer, self._earlier.get(layer))
        if cache is None or self.prefilling or cache.shape[2] < end:
            room = max(16 * len(self.live), end - len(self.prompt))  # doubles, so copying stays linear
            most = len(self.prompt) + sum(map(self._limit, self.continuations))
            grown = fresh.new_empty(2, fresh.shape[1], min(end + room, most), fresh.shape[3])
            if cache is not None:
                grown[:, :, :start] = cache[:, :, :start]
            cache = self._cache[layer] = grown
        cache[:, :, start:end] = fresh
        if self._for_later is not None:
            self._for_later[layer] = cache[:, :, :end].clone()
        return cache[:, :, :end]

    def _mask(self, window: int | None, query: torch.Tensor) -> torch.Tensor:
        owners, positions = self._owners.to(query.device), self._positions.to(query.device)
        distance = positions[-self.width :, None] - positions
        visible = ((owners == _PROMPT) | (owners == owners[-self.width :, None])) & (distance >= 0)
        if window is not None:
            visible &= distance < window
        return torch.where(visible, 0.0, -torch.inf).to(query.dtype)


def _attend_in_blocks(
    query: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, scale: float | None, window: int | None
) -> torch.Tensor:
    """Causal attention from a prompt's last tokens. The blocks are fixed, so no bit depends on what was reused."""
    length = keys.shape[2]
    first, spare = length - query.shape[1], -length % _PROMPT_BLOCK
    start = first - first % _PROMPT_BLOCK
    keys, values = pad(keys, (0, 0, 0, spare)), pad(values, (0, 0, 0, spare))
    outputs = []
    for block in pad(query[None], (0, 0, first - start, spare)).split(_PROMPT_BLOCK, 2):
        end = start + _PROMPT_BLOCK
        mask = query.new_ones(_PROMPT_BLOCK, end).tril(start).triu(start + 1 - (window or end)).bool()
        seen = keys[:, :, :end], values[:, :, :end]
        outputs.append(scaled_dot_product_attention(block, *seen, mask, scale=scale, enable_gqa=True)[0])
        start = end
    return torch.cat(outputs, 1).narrow(1, first % _PROMPT_BLOCK, length - first)


def _guided(by_context: Sequence[torch.Tensor], sampling: GuidedSampling) -> torch.Tensor:
    own, contrast = (logits.log_softmax(-1) for logits in by_context)
    implausible = own < own.max(-1, keepdim=True).values - _PLAUSIBLE_NATS
    return (own + sampling.strength * (own - contrast)).masked_fill(implausible, -torch.inf)


def _processed_log_probs(logits: torch.Tensor, sampling: Sampling) -> torch.Tensor:
    """As vLLM reports them: after temperature, top-k and top-p, but raw when decoding is greedy."""
    if sampling.temperature == 0:
        return logits.log_softmax(-1)
    logits = logits / sampling.temperature
    if 0 < sampling.top_k < logits.shape[-1]:
        logits = logits.masked_fill(logits < logits.topk(sampling.top_k).values[:, -1:], -torch.inf)
    if sampling.top_p < 1:
        ranked, order = logits.softmax(-1).sort(descending=True)
        beyond = ranked.cumsum(-1) - ranked >= sampling.top_p
        logits = logits.masked_fill(beyond.scatter(1, order, beyond), -torch.inf)
    return logits.log_softmax(-1)
