"""The problems of supervised training: one for each conversation, or for each reference of a prompt."""

import hashlib
import logging
from array import array
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from golf.core.chat_format import ChatFormat
from golf.core.errors import UserError
from golf.core.types import DataRow, Problem
from golf.data.conversations import COMPLETION_COLUMNS, Conversation, conversation_of
from golf.method.algorithms import Supervised
from golf.plan.prompts import Split
from golf.tasks.reference.rows import has_references
from golf.tasks.reference.settings import ReferenceSettings
from golf.tasks.rows import data_source_of, with_row_options
from golf.tasks.task_set import TaskSet

logger = logging.getLogger(__name__)


def demonstrations_in(row: DataRow, tasks: TaskSet, settings: ReferenceSettings) -> list[Problem]:
    has_format = "format" in settings.rewards
    if not (has_references(row) or settings.ref_models or has_format):
        whole = conversation_of(row, completions=COMPLETION_COLUMNS, may_prefill=False)
        if whole.targets:
            whole = replace(whole, messages=with_row_options(row, whole.messages))
            return [Problem("reference", data_source_of(row, "bleu"), whole.messages[: whole.targets[0]], whole, row)]
        if len(whole.prompt) < len(whole.messages):  # every reply is flagged
            return []
    if (problem := tasks.problem(row)).task != "reference":
        raise UserError(
            f"{row.origin}: rows of data_source {problem.data_source!r} have no reference answers to train on. "
            f"To use their ground truth as one, set tasks.sources.{problem.data_source}=bleu."
        )
    # The format reward puts a request for these tags into the prompt, and the answers must not teach to ignore it.
    layout = "<think></think><answer>{}</answer>" if has_format else "{}"
    turns = ({"role": "assistant", "content": layout.format(text)} for text in problem.ground_truth)
    return [
        replace(problem, ground_truth=Conversation([*problem.messages, turn], [len(problem.messages)]))
        for turn in turns
    ]


def measured(split: Split, algorithm: Supervised, chat: ChatFormat, data: Any, name: str) -> Split:
    """Tokenises every answer, to count them and to name those that the limits cut."""
    digest, tokens, longest, cut = hashlib.sha256(), 0, 0, 0
    for problem in split.problems:
        try:
            rows, is_cut = algorithm.rows_of(problem.ground_truth, chat, data.max_response_length)
        except UserError as error:
            raise UserError(f"{problem.row.origin}: {error}") from None
        if is_cut and data.truncation == "error":
            raise UserError(
                f"{problem.row.origin}: an answer does not fit the length limits. Raise data.max_length, or set "
                "data.truncation=right."
            )
        cut += is_cut
        for row in rows:
            digest.update(array("i", [*row.prompt, -1, *row.tokens, -2]))
            tokens, longest = tokens + sum(row.mask), max(longest, len(row.prompt) + len(row.tokens))
    if cut:
        logger.warning("%d of %d %s answers are cut off at the length limit", cut, len(split.problems), name)
    count = f"{len(split.problems)} references"
    summary = f"{count}, with {_turns(split.problems)} turns of {tokens} tokens to learn; the longest row has {longest}"
    return replace(split, summary=summary, digest=f"{count} ({digest.hexdigest()[:12]})")


def _turns(problems: Sequence[Problem]) -> int:
    return sum(len(problem.ground_truth.targets) for problem in problems)
