"""Teachers' answers in the data, which LUFFY and AMPO take as scaffolds in place of refinements."""

from collections.abc import Mapping, Sequence
from typing import Any

from golf.chat_format import ChatFormat
from golf.errors import UserError
from golf.tasks.rows import extra
from golf.types import Problem, Sample


def target_texts(problem: Problem, column: str) -> list[str]:
    """The column holds a text, an assistant's message, or a list of either. A row may have none."""
    return [text for text in _texts(extra(problem.row, column), problem, column) if text.strip()]


def target_samples(problem: Problem, column: str, chat: ChatFormat) -> list[Sample]:
    return [
        chat.sample([*chat.text_tokens(chat.as_plain_text(text)), chat.tokenizer.eos_token_id], [])
        for text in target_texts(problem, column)
    ]


def check_targets(problems: Sequence[Problem], column: str) -> None:
    if not sum(len(target_texts(problem, column)) for problem in problems):
        raise UserError(
            f"this method takes its scaffolds from the column `{column}`, which no training row fills. "
            "Add teachers' answers, name their column with method.targets, or use method=golf."
        )


def _texts(value: Any, problem: Problem, column: str) -> list[str]:
    if value is None:
        return []
    if isinstance(value, str):
        return [value]
    if isinstance(value, Mapping) and isinstance(value.get("content"), str):
        return [value["content"]] if value.get("role", "assistant") == "assistant" else []
    if isinstance(value, list | tuple):
        return [text for item in value for text in _texts(item, problem, column)]
    raise UserError(f"{problem.row.origin}: `{column}` must hold a text, an assistant's message or a list of them.")
