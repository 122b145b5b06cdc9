"""General prompts, unlike any log's. The model is held to its own replies to some, and quizzed on others."""

import re
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from golf.core.chat_format import ChatFormat
from golf.core.concurrency import finish_all
from golf.core.types import Message, Sampler, Sampling

_REPLY_TOKENS, _QUIZ_TOKENS = 24, 20


def _lines(name: str) -> list[str]:
    return files(__package__).joinpath(name).read_text(encoding="utf-8").splitlines()


def asking(text: str) -> list[Message]:
    return [{"role": "user", "content": text}]


async def first_replies(sampler: Sampler, chat: ChatFormat, longest_row: int, prompts: Sequence[str] = ()) -> list[Any]:
    """Returns the tokens of each prompt that fits, and of the start of the model's likeliest reply to it."""
    fitting = [text for text in prompts or _lines("prompts.txt") if _fits(text, chat, longest_row)]
    replies = await finish_all(sampler.sample(asking(text), 1, Sampling(_REPLY_TOKENS, 0.0)) for text in fitting)
    return [
        [chat.prompt_tokens(asking(text)), list(reply.tokens)] for text, (reply,) in zip(fitting, replies, strict=True)
    ]


async def quiz(sampler: Sampler, chat: ChatFormat, longest_row: int, lines: Sequence[str] = ()) -> dict[str, bool]:
    """Returns whether the model's likeliest reply to each question holds its answer. A line is `question | answer`."""
    pairs = [line.split(" | ") for line in lines or _lines("quiz.txt")]
    pairs = [pair for pair in pairs if _fits(pair[0], chat, longest_row)]
    replies = await finish_all(
        sampler.sample(asking(question), 1, Sampling(_QUIZ_TOKENS, 0.0)) for question, _ in pairs
    )
    return {
        question: bool(re.search(rf"\b(?:{answer})", reply.answer, re.IGNORECASE))
        for (question, answer), (reply,) in zip(pairs, replies, strict=True)
    }


def _fits(text: str, chat: ChatFormat, longest_row: int) -> bool:
    return len(chat.prompt_tokens(asking(text))) + _REPLY_TOKENS <= longest_row
