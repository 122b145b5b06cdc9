"""The driver's handle on one model's workers: it decides which rank gets which rows, in which micro-batches."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from verl.utils.device import get_device_name

from golf.compute.packing import SharedPrompt, assign_to_ranks
from golf.engine.entries import Entry
from golf.engine.workers import RankBatch

_CPU_TOKENS = 640  # a CPU multiplies no faster in a larger pack, which only takes more memory


@dataclass(frozen=True)
class MicroBatchLimit:
    """The most that a micro-batch holds, in tokens or else in rows."""

    tokens: int | None
    rows: int | None


class Ranks:
    def __init__(
        self, workers: Any, shared_prefix: bool, row_multiple: int = 1, make_room: Callable[[], None] = lambda: None
    ):
        """`make_room` is called before any model pass, so a step without one leaves the rollout servers awake."""
        self._make_room = make_room
        self._workers = workers
        self._shared_prefix = shared_prefix
        self._row_multiple = row_multiple
        self._data_ranks: list[int] = workers.data_rank()  # with model parallelism, several workers are one rank
        self._count = max(self._data_ranks) + 1

    def forward(self, entries: Sequence[Entry], limit: MicroBatchLimit, **settings: Any) -> list[np.ndarray]:
        """Returns each entry's log-probs, or values, for its answer tokens."""
        batches = self._rank_batches(entries, limit, settings)
        results = self._workers.forward_batch([batches[rank] for rank in self._data_ranks])
        found: dict[Entry, np.ndarray] = {}
        for rank, columns in zip(self._data_ranks, results, strict=True):
            if columns is not None:
                found |= dict(zip(batches[rank].entries, columns, strict=True))
        return [found[entry] for entry in entries]

    def train(
        self, mini_batches: Sequence[tuple[Sequence[Entry], dict[str, Any]]], limit: MicroBatchLimit
    ) -> dict[str, float]:
        """Takes an optimiser step on each mini-batch, then one step of the learning-rate schedule."""
        batches = [self._rank_batches(entries, limit, settings) for entries, settings in mini_batches]
        results = self._workers.train_batches([[batch[rank] for batch in batches] for rank in self._data_ranks])
        return next(metrics for metrics in results if metrics is not None)

    def shrink_step(self, share: float) -> None:
        """Takes the weights back to that share of their way from where the step began."""
        self._workers.shrink_step(share)

    def end_step(self) -> None:
        self._workers.end_step()

    def _rank_batches(
        self, entries: Sequence[Entry], limit: MicroBatchLimit, settings: dict[str, Any]
    ) -> list[RankBatch]:
        self._make_room()
        lengths = [len(entry.row.prompt) + len(entry.row.tokens) for entry in entries]
        settings = {**settings, "global_token_num": lengths}
        if self._shared_prefix:
            lone_cpu = self._count == 1 and get_device_name() == "cpu"
            budget, enough = limit.tokens or limit.rows or math.inf, _CPU_TOKENS if lone_cpu else math.inf
            assigned = assign_to_ranks(_shared_prompts(entries, limit), self._count, budget, enough)
            width = max(len(pack) for packs in assigned for pack in packs)
            # Packs of one width make verl's fixed-size micro-batches exactly our packs.
            settings |= {"use_dynamic_bsz": False, "micro_batch_size_per_gpu": width}
        else:
            # One pack a rank, which verl cuts into micro-batches. It needs as many rows on every rank to do so.
            assigned = assign_to_ranks([SharedPrompt(0, [row]) for row in enumerate(lengths)], self._count)
            settings |= {"max_token_len_per_gpu": limit.tokens} if limit.tokens else {}
            multiple = (limit.rows or 1) * self._row_multiple
            width = math.ceil(max(len(pack) for (pack,) in assigned) / multiple) * multiple
        filler = entries[0].filler()

        def filled(pack: list[int]) -> list[Entry]:
            return [entries[index] for index in pack] + [filler] * (width - len(pack))

        return [
            RankBatch([entry for pack in packs for entry in filled(pack)], settings, self._shared_prefix)
            for packs in assigned
        ]


def _shared_prompts(entries: Sequence[Entry], limit: MicroBatchLimit) -> list[SharedPrompt]:
    shared = []
    for _, run in groupby(enumerate(entries), key=lambda item: item[1].prefix):
        rows = [(index, entry.row) for index, entry in run]
        costs = [(index, len(row.tokens) if limit.tokens else 1) for index, row in rows]
        shared.append(SharedPrompt(len(rows[0][1].prompt) if limit.tokens else 0, costs))
    return shared
