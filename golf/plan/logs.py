"""The plan of `task=feedback`: which of a log's replies train, which validate, and what is left unused."""

import logging
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from statistics import median

from golf.config.compose import RunConfig, listed
from golf.core.chat_format import ChatFormat
from golf.core.errors import UserError
from golf.core.text import shorten
from golf.core.types import DataRow, Problem, Tone
from golf.data.records import column_name
from golf.logs.hindsight import Hindsight
from golf.logs.store import FeedbackLog
from golf.logs.task import bare_problem
from golf.plan.prompts import Split, with_usual_columns, within_limit
from golf.tasks.task_set import TaskSet

logger = logging.getLogger(__name__)
SAMPLED = 2000  # the first problems, which alone are checked and measured
_TOKENS_AT_A_SEAM = 4  # that a message's text may add to the template's, beyond one for each of its bytes
_TO_READ = "a model can read them: set refiner.model, or tasks.judge.model with method=hindsight"


class LogPlanner:
    def __init__(self, run: RunConfig, tasks: TaskSet, chat: ChatFormat) -> None:
        self._run, self._data, self._tasks, self._chat = run, run.config.data, tasks, chat
        self._graded, self._log = bool(run.tasks.grader_of_log), FeedbackLog(run.tasks.feedback)
        self._has_reader = bool(run.refiner.model) or run.tasks.grader_of_log == "wildchat"
        self._template_tokens = lru_cache(256)(self._count_template)
        self._limit, self._overlong = self._data.max_prompt_length, 0

    def read(self) -> tuple[Split, Split, dict[str, str]]:
        """Returns the problems for training and for validation, and the plan's lines about them."""
        data, log, algorithm = self._data, self._log, self._run.algorithm
        column = column_name(self._run.tasks.custom.prompt_column(str(data.prompt_key)))
        for split in ("train", "val"):
            for source in listed(data[f"{split}_files"]):
                log.read(source, split, self._pose, column, needs_reply=not (self._graded and split == "val"))
        log.settle()
        if not (tones := log.tones()):
            overlong = f"{self._overlong} prompts are over data.max_prompt_length={self._limit}." * bool(self._overlong)
            raise UserError(f"the log has no row to train on. {log.first_fault or overlong or _unused(log)}")
        if isinstance(algorithm, Hindsight):
            self._keep_what_is_known(tones, algorithm)
        if not data.val_files:
            log.hold_out(self._run.tasks.feedback.held_out, needs_signal=not self._graded)
        train, validation = (log.problems(one, data[f"{one}_max_samples"], data.shuffle) for one in ("train", "val"))
        if data.val_files and not validation:
            raise UserError("data.val_files has no usable row. Mend it, or leave it out to hold out rows of the log.")
        first = train[:SAMPLED]
        lengths = self._chat.prompt_lengths([problem.messages for problem in first], chunk=64)
        left_out = {"left out as bad": log.faults, "over-long": self._overlong}
        summary = f"{len(train)} logged replies" + "".join(
            f"; {count} {why}" for why, count in left_out.items() if count
        )
        scored = "by the grader" if self._graded else "by their agreement with the log"
        held_out = f"{len(validation)}{'' if data.val_files else ' held out'}, scored {scored}"
        lines = {"log": ", ".join(log.formats), "feedback": self._describe(tones), **_corrections(first)}
        return (
            Split(train, lengths, 0, summary),
            Split(validation, [], 0, held_out),
            lines | {"unused input": log.unused_input},
        )

    def _keep_what_is_known(self, tones: Counter[Tone], algorithm: Hindsight) -> None:
        known = [Tone.PRAISE, Tone.COMPLAINT, *[Tone.UNREAD] * (self._has_reader or algorithm.reads_comments_itself)]
        if not any(tones[tone] for tone in known):
            words = f" It has {tones[Tone.UNREAD]} comments or next messages, and {_TO_READ}." * bool(
                tones[Tone.UNREAD]
            )
            raise UserError(f"the log has no rating and no correction.{words} {_unused(self._log)}")
        self._log.keep_only([*known, *[Tone.NEUTRAL] * bool(algorithm.neutral_weight)])

    def _describe(self, tones: Counter[Tone]) -> str:
        habits, lines = self._log.habits, [f"{tones[Tone.PRAISE]} liked, {tones[Tone.COMPLAINT]} disliked or corrected"]
        lines[0] += "; ratings from {:g} (worst) to {:g}".format(*habits.scale) if habits.scale else ""
        alone = isinstance(algorithm := self._run.algorithm, Hindsight)
        ((worded,),) = self._log.query("select count(distinct reply) from notes where kind = 'comment'")
        if alone and not self._has_reader and (count := max(worded, tones[Tone.UNREAD])):
            lines.append(f"the words on {count} replies are unused; {_TO_READ}")
        elif tones[Tone.UNREAD]:
            lines.append(f"{tones[Tone.UNREAD]} have words alone, which a model will read")
        if tones[Tone.NEUTRAL]:
            is_unused = isinstance(algorithm, Hindsight) and not algorithm.neutral_weight
            lines.append(
                f"{tones[Tone.NEUTRAL]} have no feedback or a middling rating" + ", and are unused" * is_unused
            )
        return "\n".join(lines)

    def _pose(self, row: DataRow) -> Sequence[Problem]:
        row = with_usual_columns(
            row, {key: own for key, own in self._run.renamed_columns.items() if key != "prompt_key"}
        )
        problem = self._tasks.problem(row) if self._graded else bare_problem(row)
        if self._surely_fits(problem):
            return [problem]
        fitted = within_limit([problem], self._chat, self._data, warn=False)
        self._overlong += fitted.overlong
        return fitted.problems

    def _surely_fits(self, problem: Problem) -> bool:
        """No token is shorter than a byte, which spares most prompts the tokenizer."""
        if any(len(message) > 2 for message in problem.messages):  # tools and calls add text of their own
            return False
        size = sum(len(message["content"].encode()) + _TOKENS_AT_A_SEAM for message in problem.messages)
        return size + self._template_tokens(tuple(message["role"] for message in problem.messages)) <= self._limit

    def _count_template(self, roles: Sequence[str]) -> int:
        return len(self._chat.prompt_tokens([{"role": role, "content": "?"} for role in roles]))


def _unused(log: FeedbackLog) -> str:
    return f"Unused columns: {log.unused_input}. Name a place with tasks.feedback.fields.rating=PATH, or .response."


def _corrections(problems: Sequence[Problem]) -> dict[str, str]:
    logged = [problem.logged for problem in problems if problem.logged]
    if not (corrected := [one for one in logged if one.correction]):
        return {}
    if 4 * median(len(one.correction) for one in corrected) < median(len(one.text) for one in corrected):
        logger.warning(
            "the corrections are far shorter than the replies, and are imitated as whole replies. If they only name "
            "the fix, give them as comments: tasks.feedback.fields={comment:correction,correction:none}."
        )
    examples = ", ".join(repr(text) for text, _ in Counter(one.correction for one in corrected).most_common(12))
    return {"corrections": f"{len(corrected)} of the first {len(problems)}: {shorten(examples, 150)}"}
