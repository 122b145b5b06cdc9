"""A step's rows with the columns that model passes add to them, and their form as verl's tensors."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict
from verl.utils import tensordict_utils as tu

from golf.method.records import Row


@dataclass(eq=False)
class Entry:
    """A row in the update, with its per-token columns: mask, advantages, log-probs and so on."""

    row: Row
    group: int  # its prompt's position in the step
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # a value for each answer token

    @classmethod
    def of(cls, row: Row, group: int) -> "Entry":
        entry = cls(row, group)
        entry.fill("response_mask", row.loss is not None, np.int64)
        if row.mask:
            entry.columns["response_mask"] *= np.asarray(row.mask, np.int64)
        entry.fill("advantages", row.advantage)
        return entry

    def fill(self, column: str, value: float, dtype: type = np.float32) -> None:
        self.columns[column] = np.full(len(self.row.tokens), value, dtype)

    @cached_property
    def prefix(self) -> Hashable:
        """A key that is equal for a group's entries with the same prompt."""
        return self.group, tuple(self.row.prompt)

    def filler(self) -> "Entry":
        """Returns a row of two tokens with the same columns and no loss, which keeps a rank in step with the others."""
        columns = {name: np.zeros(1, column.dtype) for name, column in self.columns.items()}
        return Entry(Row([0], [0], loss=None), -1, columns)


def entries_of(rows_by_group: Sequence[Sequence[Row]]) -> list[Entry]:
    return [Entry.of(row, position) for position, rows in enumerate(rows_by_group) for row in rows]


def to_tensordict(entries: Sequence[Entry], settings: dict[str, Any], shared_prefix: bool) -> TensorDict:
    prompts = [np.asarray(entry.row.prompt, np.int64) for entry in entries]
    answers = [np.asarray(entry.row.tokens, np.int64) for entry in entries]
    whole = [np.concatenate(parts) for parts in zip(prompts, answers, strict=True)]
    columns = {
        "prompts": prompts,
        "responses": answers,
        "input_ids": whole,
        "position_ids": [np.arange(len(tokens)) for tokens in whole],
        "loss_mask": [entry.columns["response_mask"] for entry in entries],
        **{name: [entry.columns[name] for entry in entries] for name in entries[0].columns},
    }
    tensors = {
        name: torch.nested.as_nested_tensor([torch.tensor(row) for row in rows], layout=torch.jagged)
        for name, rows in columns.items()
    }
    return tu.get_tensordict(tensors, settings | {"shared_prefix": shared_prefix})


def padded(columns: Sequence[np.ndarray]) -> torch.Tensor:
    table = np.zeros((len(columns), max(map(len, columns))), columns[0].dtype)
    for row, column in zip(table, columns, strict=True):
        row[: len(column)] = column
    return torch.from_numpy(table)
