"""What the `data.*` settings do to a row's prompt: which column holds it, and how long it may be."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from golf.config.compose import USUAL_COLUMNS
from golf.core.chat_format import ChatFormat
from golf.core.errors import UserError
from golf.core.types import DataRow, Message, Problem
from golf.tasks.rows import character_limit, prompt_characters

logger = logging.getLogger(__name__)
_CHARACTERS_AT_ONCE = 2_000_000  # in the tokenizer


@dataclass(frozen=True)
class Split:
    problems: Sequence[Problem]
    prompt_lengths: Sequence[int]
    overlong: int
    summary: str = ""  # where counting the problems by source would not do
    digest: str = ""  # of its tokens, where they are known in advance


def with_usual_columns(row: DataRow, renamed: Mapping[str, str]) -> DataRow:
    for key, column in renamed.items():
        if column not in row.fields:
            raise UserError(f"{row.origin} has no column `{column}`, which data.{key} names")
        row = replace(row, fields={**row.fields, USUAL_COLUMNS[key]: row.fields[column]})
    return row


def within_limit(problems: Sequence[Problem], chat: ChatFormat, data: Any, warn: bool = True) -> Split:
    limit = data.max_prompt_length
    kept, lengths, overlong = [], [], 0
    for problem, length in zip(problems, _token_counts(problems, chat, limit), strict=True):
        if length is None or length > limit:
            overlong += 1
            if data.filter_overlong_prompts:
                continue
            shortened = None if data.truncation == "error" else _shortened(problem, chat, limit, data.truncation)
            if shortened is None:
                size = f"{length} tokens" if length else f"{prompt_characters(problem.messages):,} characters"
                raise UserError(
                    f"{problem.row.origin}: the prompt has {size} and data.max_prompt_length is {limit}. "
                    "Raise that, or set data.filter_overlong_prompts=true."
                )
            problem, length = replace(problem, messages=shortened), len(chat.prompt_tokens(shortened))
        kept.append(problem)
        lengths.append(length)
    if overlong and warn:
        fate = "left out" if data.filter_overlong_prompts else "truncated"
        logger.warning("%d of %d prompts are over %d tokens and are %s", overlong, len(problems), limit, fate)
    return Split(kept, lengths, overlong)


def _token_counts(problems: Sequence[Problem], chat: ChatFormat, limit: int) -> list[int | None]:
    """Gives None for a prompt whose characters alone put it over the limit."""
    sizes, most = [prompt_characters(problem.messages) for problem in problems], character_limit(limit)
    plausible = [problem.messages for problem, size in zip(problems, sizes, strict=True) if size <= most]
    longest = max((size for size in sizes if size <= most), default=1)
    counts = iter(chat.prompt_lengths(plausible, chunk=max(1, min(512, _CHARACTERS_AT_ONCE // max(longest, 1)))))
    return [next(counts) if size <= most else None for size in sizes]


def _shortened(problem: Problem, chat: ChatFormat, limit: int, side: str) -> list[Message] | None:
    """Cuts by characters first, so that the search by tokens never sees a huge text."""
    most = character_limit(limit)
    head = {"left": 0, "middle": most // 2, "right": most}[side]

    def cut(text: str) -> str:
        return text if len(text) <= most else text[:head] + text[len(text) - most + head :]

    return chat.shortened([{**turn, "content": cut(turn["content"])} for turn in problem.messages], limit, side)
