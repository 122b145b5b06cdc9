"""Rows laid out as one sequence, in which whatever several rows start with stands once.

The rows form a tree: a system prompt branches into questions, a question into answers, and an answer into the repairs
that kept its start. The sequence lists that tree depth first, so the tokens that continue one are those right after it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from golf.core.text import shared_length


@dataclass(frozen=True)
class Pack:
    tokens: torch.Tensor
    positions: torch.Tensor  # of each token in its own rows
    ends: torch.Tensor  # token i is seen by `range(i, ends[i])`
    branches: Sequence[int]  # the lengths of the runs of tokens that each row has added
    predictors: torch.Tensor  # for each answer token, the index in `tokens` whose output predicts it
    targets: torch.Tensor  # the answer tokens themselves, in the order of the rows

    @classmethod
    def of(cls, rows: Sequence[tuple[torch.Tensor, torch.Tensor]]) -> "Pack":
        """Takes each row's prompt and answer."""
        fed = [[*prompt.tolist(), *answer[:-1].tolist()] for prompt, answer in rows]  # the last token predicts nothing
        ends = torch.zeros(sum(map(len, fed)), dtype=torch.long)
        tokens: list[int] = []
        positions, branches, predictors = [], [], {}
        previous, path = list[int](), torch.arange(0)
        for row in sorted(range(len(rows)), key=fed.__getitem__):
            shared = shared_length(previous, previous := fed[row])
            branches.append(len(previous) - shared)
            path = torch.cat([path[:shared], len(tokens) + torch.arange(branches[-1])])
            tokens += previous[shared:]
            positions.append(torch.arange(shared, len(previous)))
            ends[path], predictors[row] = len(tokens), path[len(rows[row][0]) - 1 :]
        targets = torch.cat([answer for _, answer in rows])
        predicting = torch.cat([predictors[row] for row in range(len(rows))])
        return cls(
            targets.new_tensor(tokens),
            torch.cat(positions).to(targets.device),
            ends[: len(tokens)].to(targets.device),
            [*filter(None, branches)],
            predicting.to(targets.device),
            targets,
        )
