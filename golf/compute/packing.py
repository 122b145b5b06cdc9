"""Sorts rows into micro-batches that keep to a token budget, the same number of them for every rank."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class SharedPrompt:
    """Rows that share a prompt."""

    prompt: int  # its cost, paid once
    rows: Sequence[tuple[int, int]]  # each row's index and own cost

    @property
    def cost(self) -> int:
        return self.prompt + sum(cost for _, cost in self.rows)


def assign_to_ranks(
    groups: Sequence[SharedPrompt], ranks: int, budget: float = math.inf, enough: float = math.inf
) -> list[list[list[int]]]:
    """Returns row indices by rank and pack. A pack may be empty, and is over budget only if one row alone is.

    A group that is too large for a pack, or that would leave ranks idle, is split, and its prompt repeated. Packs
    are made smaller, about `enough` each, where that splits no group.
    """
    limit = min(budget, sum(group.cost for group in groups) / ranks) if len(groups) < ranks else budget
    parts = sorted((part for group in groups for part in _split(group, limit)), key=lambda part: -part.cost)
    size = min(budget, enough)
    rounds = max(1, math.ceil(sum(min(part.cost, size) for part in parts) / size / ranks))
    while (packs := _fill(parts, rounds * ranks, budget)) is None:
        rounds += max(1, rounds // 16)
    # Ranks wait for each other after every pack, so packs of like size run side by side.
    return [packs[rank::ranks] for rank in range(ranks)]


def padded_batches(lengths: Sequence[int], budget: int, at_least: int = 1) -> list[list[int]]:
    """Returns row indices by micro-batch. Padded to its longest row, each is within budget or holds one row alone."""
    batches: list[list[int]] = []
    for row in sorted(range(len(lengths)), key=lambda row: -lengths[row]):
        if not batches or (len(batches[-1]) + 1) * lengths[batches[-1][0]] > budget:
            batches.append([])
        batches[-1].append(row)
    while len(batches) < min(at_least, len(lengths)):
        fullest = max(batches, key=len)
        batches.append(fullest[len(fullest) // 2 :])
        del fullest[len(fullest) // 2 :]
    return batches


def _split(group: SharedPrompt, limit: float) -> list[SharedPrompt]:
    parts: list[list[tuple[int, int]]] = []
    cost = math.inf
    for row in group.rows:
        if not parts or cost + row[1] > limit:
            parts.append([])
            cost = group.prompt
        parts[-1].append(row)
        cost += row[1]
    return [SharedPrompt(group.prompt, rows) for rows in parts]


def _fill(parts: Sequence[SharedPrompt], count: int, budget: float) -> list[list[int]] | None:
    """Puts each part into the lightest pack. Returns None if `count` packs are too few."""
    packs: list[tuple[int, int, list[int]]] = [(0, number, []) for number in range(count)]
    for part in parts:
        cost, number, rows = packs[0]
        if rows and cost + part.cost > budget:
            return None
        rows += (index for index, _ in part.rows)
        heapq.heapreplace(packs, (cost + part.cost, number, rows))
    return [rows for _, _, rows in sorted(packs, reverse=True)]
