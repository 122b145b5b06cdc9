"""What stands in for a grader where a log has none."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from golf.core.reasoning import without_reasoning
from golf.core.types import DataRow, Grade, LoggedReply, Problem, Sample, Tone, Verdict
from golf.logs.exchanges import Exchange, entries_in, format_for, no_reply
from golf.logs.habits import Habits
from golf.tasks.base import Task
from golf.tasks.log_settings import FeedbackSettings
from golf.tasks.rows import messages_of


class FeedbackTask(Task):
    """Scores how far a new reply agrees with the log. That validates a run, and is too easy to fool to train on."""

    def __init__(self, settings: FeedbackSettings) -> None:
        self._settings = settings

    def problem(self, row: DataRow) -> Problem:
        """Takes the last exchange of a row, as evaluation does. Training reads them all."""
        entries = entries_in(row, format_for(row, self._settings)[1])
        if not (entries and isinstance(last := entries[-1], Exchange)):
            raise no_reply(row)
        scale = (given[0], given[1]) if (given := self._settings.rating_scale) else None
        return replace(bare_problem(last.row), logged=Habits(scale=scale).logged(last.reply, last.notes))

    async def grade(self, problem: Problem, samples: Sequence[Sample]) -> list[Grade]:
        assert problem.logged
        return [agreement(problem.logged, sample) for sample in samples]


def bare_problem(row: DataRow) -> Problem:
    return Problem("feedback", "feedback", messages_of(row), None, row)


def agreement(logged: LoggedReply, sample: Sample) -> Verdict:
    """A reply should come near a correction, leave one that drew a complaint, and stay near any other."""
    overlap = _word_f1(sample.answer, without_reasoning(logged.correction or logged.text))
    if logged.correction:
        part, score = "corrected", overlap
    elif logged.tone is Tone.COMPLAINT:
        part, score = "changed", 0.0 if sample.truncated or not sample.answer.strip() else 1 - overlap
    else:
        part, score = "kept", overlap
    return Verdict(score, score >= 0.5, f"It agrees with the log to {score:.0%}.", {part: score}, score_only=True)


def _word_f1(one: str, other: str) -> float:
    first, second = (Counter(re.findall(r"\w+", text.lower())) for text in (one, other))
    return 2 * (first & second).total() / max(1, first.total() + second.total())
