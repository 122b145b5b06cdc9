"""Several answers to each of several prompts, laid out as one sequence in which a prompt stands once.

So does the opening that all the prompts share, such as a system prompt. It comes first, as a prompt without answers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch

from golf.core.text import shared_length


@dataclass(frozen=True)
class Pack:
    tokens: torch.Tensor
    positions: torch.Tensor  # each answer continues from its prompt
    shape: Sequence[tuple[int, Sequence[int]]]  # for each prompt, its length and those of its answers in `tokens`
    predictors: torch.Tensor  # for each answer token, the index in `tokens` whose output predicts it
    targets: torch.Tensor  # the answer tokens themselves
    opening: int  # the number of tokens at the start that every later one attends to

    @classmethod
    def of(cls, groups: Sequence[tuple[torch.Tensor, Sequence[torch.Tensor]]]) -> "Pack":
        # Each prompt keeps its last token, which predicts the first of its answers.
        end = opening = shared_length(*(prompt[:-1].tolist() for prompt, _ in groups)) if len(groups) > 1 else 0
        tokens, positions, predictors = [groups[0][0][:opening]], [torch.arange(opening)], []
        shape: list[tuple[int, list[int]]] = [(opening, [])] if opening else []
        for prompt, answers in groups:
            fed = [answer[:-1] for answer in answers]  # an answer's last token predicts nothing
            shape.append((len(prompt) - opening, [len(part) for part in fed]))
            tokens += [prompt[opening:], *fed]
            positions += [torch.arange(opening, len(prompt)), *(len(prompt) + torch.arange(len(part)) for part in fed)]
            end += len(prompt) - opening
            prompt_end = torch.tensor([end - 1])
            for part in fed:
                predictors += [prompt_end, end + torch.arange(len(part))]
                end += len(part)
        targets = torch.cat([answer for _, answers in groups for answer in answers])
        at, predicting = (torch.cat(indices).to(targets.device) for indices in (positions, predictors))
        return cls(torch.cat(tokens), at, shape, predicting, targets, opening)

    def visible_spans(self) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Beside the opening, token i attends to its prompt, `range(start[i], stop[i])`, and `range(own[i], i + 1)`."""
        lengths = [length for prompt, answers in self.shape for length in (prompt, *answers)]
        starts = iter(accumulate(lengths, initial=0))
        spans = []
        for prompt, answers in self.shape:
            first = next(starts)
            spans += [(first, first, first), *((first, first + prompt, next(starts)) for _ in answers)]
        start, stop, own = torch.tensor(spans).repeat_interleave(torch.tensor(lengths), 0).T.contiguous()
        device = self.tokens.device
        return start.to(device), stop.to(device), own.to(device)
