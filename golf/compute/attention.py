"""Attention over a pack. Neither kernel builds a mask as large as the pack."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention.flex_attention import BlockMask, flex_attention
from torch.nn.functional import pad, scaled_dot_product_attention

from golf.compute.pack import Pack

BLOCK = 128
_RUN_TOKENS = 192  # branches share a call up to here: fewer calls, but more products that the mask throws away


def sees(ends: Tensor, positions: Tensor, window: int | None, query: Tensor, key: Tensor) -> Tensor:
    """Whether the token at index `query` attends to the one at `key`."""
    continues = (key <= query) & (query < ends[key])
    return continues if window is None else continues & (positions[query] - positions[key] < window)


class SegmentedAttention:
    """For CPUs: a call for each run of branches, over the tokens that it can see."""

    def __init__(self, pack: Pack):
        self._pack, self._lengths = pack, [*_runs(pack.branches)]
        self._plans: dict[int | None, list[tuple[Tensor, Tensor | None]]] = {}  # by window

    def _plan(self, window: int | None) -> Iterator[tuple[Tensor, Tensor | None]]:
        """Yields each run's keys, and its mask unless that is the plain causal one."""
        pack, start = self._pack, 0
        for length in self._lengths:
            queries = torch.arange(start, start + length)
            keys = (pack.ends[: start + length] > start).nonzero()[:, 0]
            if not start and length == pack.branches[0] and (window is None or length <= window):
                yield keys, None
            else:
                yield keys, sees(pack.ends, pack.positions, window, queries[:, None], keys).float().log()
            start += length

    @torch.autocast("cpu", enabled=False)  # a CPU's attention kernel is several times slower in bfloat16
    def __call__(self, query: Tensor, key: Tensor, value: Tensor, scale: float | None, window: int | None) -> Tensor:
        if window not in self._plans:
            self._plans[window] = [*self._plan(window)]
        outputs = []
        for queries, (seen, mask) in zip(query.split(self._lengths, 2), self._plans[window], strict=True):
            keys, values = (part.index_select(2, seen).to(query.dtype) for part in (key, value))
            mask = None if mask is None else mask.to(query.dtype)
            output = scaled_dot_product_attention(
                queries, keys, values, mask, is_causal=mask is None, scale=scale, enable_gqa=True
            )
            outputs.append(output.transpose(1, 2))
        return torch.cat(outputs, 1)


class BlockSparseAttention:
    """For GPUs: FlexAttention, which skips the blocks between one branch and another."""

    def __init__(self, pack: Pack):
        self._mask_for = functools.cache(functools.partial(block_mask, pack))

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, scale: float | None, window: int | None) -> Tensor:
        length = query.shape[2]
        # Under autocast the rotary embedding can leave queries and keys wider than the values.
        padded = [pad(part.to(value.dtype), (0, 0, 0, -length % BLOCK)) for part in (query, key, value)]
        kernel: Any = _compiled_flex() if query.is_cuda else flex_attention
        output = kernel(*padded, block_mask=self._mask_for(window), scale=scale, enable_gqa=True)
        return output[:, :, :length].transpose(1, 2)


def block_mask(pack: Pack, window: int | None = None) -> BlockMask:
    """Works out from each block's extremes which are empty, partial or full."""
    length = len(pack.tokens)
    index = torch.arange(length + -length % BLOCK, device=pack.tokens.device)
    ends = torch.cat([pack.ends, index[length:] + 1])  # padding attends to itself alone
    positions = pad(pack.positions, (0, -length % BLOCK))
    starts, (soonest, latest) = index[::BLOCK], ends.view(-1, BLOCK).aminmax(dim=1)
    seen = (starts <= starts[:, None]) & (latest > starts[:, None])
    full = (starts < starts[:, None]) & (soonest >= starts[:, None] + BLOCK)
    if window is not None:
        lowest, highest = positions.view(-1, BLOCK).aminmax(dim=1)
        seen &= lowest[:, None] - highest < window
        full &= highest[:, None] - lowest < window

    def mask(batch: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return sees(ends, positions, window, query, key)

    return BlockMask.from_kv_blocks(*_listed(seen & ~full), *_listed(full), BLOCK_SIZE=BLOCK, mask_mod=mask)


def _listed(blocks: Tensor) -> tuple[Tensor, Tensor]:
    chosen = blocks.int()[None, None]
    return chosen.sum(-1).int(), chosen.argsort(dim=-1, descending=True, stable=True).int()


@functools.cache
def _compiled_flex() -> Callable[..., Tensor]:
    return torch.compile(flex_attention)


def _runs(lengths: Sequence[int]) -> Iterator[int]:
    run = 0
    for length in lengths:
        if run and run + length > _RUN_TOKENS:
            yield run
            run = 0
        run += length
    yield run
