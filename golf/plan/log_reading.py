"""Reads the files of `task=feedback` into a FeedbackLog. A bad row is named, and the rest are kept."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from golf.config.compose import RunConfig, listed
from golf.core.chat_format import ChatFormat
from golf.core.errors import UserError
from golf.core.types import DataRow, LoggedReply, Problem
from golf.data.reading import stream_rows
from golf.plan.feedback_log import FeedbackLog, LoggedProblems
from golf.plan.prompts import with_usual_columns, within_limit
from golf.tasks.feedback.exchanges import exchanges_of, no_reply
from golf.tasks.feedback.task import bare_problem
from golf.tasks.task_set import TaskSet

logger = logging.getLogger(__name__)
_NAMED_FAULTS = 10
_TOKENS_AT_A_SEAM = 4  # that a message's text may add to the template's, beyond one for each of its bytes


class LogReader:
    def __init__(self, run: RunConfig, tasks: TaskSet, chat: ChatFormat) -> None:
        self._data, self._tasks, self._chat = run.config.data, tasks, chat
        self._graded, self._log = bool(run.tasks.grader_of_log), FeedbackLog(run.tasks.feedback)
        self._limit, self._renamed = self._data.max_prompt_length, run.renamed_columns
        self._prompt_column = run.tasks.custom.prompt_column(str(self._data.prompt_key))
        self._template_tokens = lru_cache(256)(self._count_template)
        self._faults = self._overlong = 0
        self._first_fault = ""

    def read(self) -> tuple[LoggedProblems, LoggedProblems]:
        """Returns the problems for training and for validation."""
        data, log = self._data, self._log
        for split in ("train", "val"):
            for source in listed(data[f"{split}_files"]):
                for row in stream_rows(source, self._prompt_column, self._leave_out):
                    try:
                        for problem, rating in self._problems(with_usual_columns(row, self._renamed), split):
                            log.add(split, problem, rating)
                    except UserError as error:
                        self._leave_out(error)
        if not data.val_files:
            log.hold_out()
        log.learn_habits()
        train, validation = (log.problems(one, data[f"{one}_max_samples"], data.shuffle) for one in ("train", "val"))
        if not train:
            overlong = f"{self._overlong} prompts are over data.max_prompt_length={self._limit}." * bool(self._overlong)
            raise UserError(f"the log has no row to train on. {self._first_fault or overlong}".strip())
        if data.val_files and not validation:
            raise UserError("data.val_files has no usable row. Mend it, or leave it out to hold out rows of the log.")
        return train, validation

    def summary(self, train: LoggedProblems) -> str:
        counts = {"left out as bad": self._faults, "over-long": self._overlong}
        return f"{len(train)} logged replies" + "".join(f"; {count} {name}" for name, count in counts.items() if count)

    def validation_summary(self, validation: LoggedProblems) -> str:
        scored = "by the grader" if self._graded else "by their agreement with the log"
        return f"{len(validation)}{'' if self._data.val_files else ' held out'}, scored {scored}"

    def _problems(self, row: DataRow, split: str) -> Iterator[tuple[Problem, float | None]]:
        exchanges = exchanges_of(row)
        if not exchanges and not (self._graded and split == "val"):
            raise no_reply(row)
        parts: Sequence[tuple[DataRow, LoggedReply | None, float | None]] = exchanges
        for own, logged, rating in parts or [(row, None, None)]:
            problem = replace(self._tasks.problem(own) if self._graded else bare_problem(own), logged=logged)
            if self._surely_fits(problem):
                yield problem, rating
                continue
            fitted = within_limit([problem], self._chat, self._data, warn=False)
            self._overlong += fitted.overlong
            yield from ((one, rating) for one in fitted.problems)

    def _surely_fits(self, problem: Problem) -> bool:
        """No token is shorter than a byte, which spares most prompts the tokenizer."""
        if any(len(message) > 2 for message in problem.messages):  # tools and calls add text of their own
            return False
        size = sum(len(message["content"].encode()) + _TOKENS_AT_A_SEAM for message in problem.messages)
        return size + self._template_tokens(tuple(message["role"] for message in problem.messages)) <= self._limit

    def _count_template(self, roles: Sequence[str]) -> int:
        return len(self._chat.prompt_tokens([{"role": role, "content": "?"} for role in roles]))

    def _leave_out(self, error: UserError) -> None:
        self._faults, self._first_fault = self._faults + 1, self._first_fault or str(error)
        if self._faults <= _NAMED_FAULTS:
            logger.warning("left out %s", error)
        elif self._faults == _NAMED_FAULTS + 1:
            logger.warning("more rows are left out, and the plan counts them")
