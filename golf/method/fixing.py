"""Two ways to a passing answer for a model that barely heeds a critique. Both look for what is particular to it."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import fmean

from golf.core.types import Message, Tone, Verdict
from golf.method.feedback_mentions import speaks_of_feedback
from golf.method.records import Group, Round, Row, Scaffold
from golf.method.refinement import Refining
from golf.method.rollouts import Rollouts

logger = logging.getLogger(__name__)
MOST_OPTIONS = 2  # that are graded for one problem
_KEPT_CRITIQUES = 16
_WORD = re.compile(r"\w+")


@dataclass
class Fixing(Refining):
    """An algorithm that remembers the latest critiques, to compare a problem's own with."""

    guidance: float = 3.0  # how far a refinement is pushed from its contrast; 0 samples plainly

    async def has_feedback(self, group: Group, rollouts: Rollouts) -> bool:
        """Whether the log, the grader or a judge has words about the first attempt's problem."""
        complained = (logged := group.problem.logged) and logged.tone is Tone.COMPLAINT and logged.feedback
        return await self.fetch_critiques(group, rollouts) and bool(complained or group.attempts.verdicts[0].feedback)

    def contrast_prompt(self, attempts: Round, rollouts: Rollouts) -> list[Message] | None:
        """Returns the refinement prompt with another problem's critique, or with none if no other is known."""
        own = {verdict.feedback for verdict in attempts.verdicts.values()}
        others = [critique for critique in self.state.get("critiques", []) if critique not in own]
        other = rollouts.rng.choice(others) if others else ""
        grades = [replace(one, critique=other) if isinstance(one, Verdict) else one for one in attempts.grades]
        unseeded = replace(rollouts, problem=replace(rollouts.problem, logged=None))
        return self.refinement_prompt(replace(attempts, grades=grades), unseeded)

    def named_options(self, attempts: Round) -> list[str]:
        """Returns the phrases of the prompt that a critique names, apart from the wording that critiques share.

        Where the prompt lists choices and the critique states the right one, that is the answer. A result that has
        to be worked out is not in the prompt, and so is never copied.
        """
        critiques = [set(_WORD.findall(one.lower())) for one in self.state.get("critiques", [])]
        counts = Counter(word for words in critiques for word in words)
        usual = {word for word, count in counts.items() if count > max(1, len(critiques) / 2)}
        prompt = " ".join(str(message["content"]) for message in attempts.messages)
        found = []
        for index in attempts.failed:
            critique, said = attempts.verdicts[index].feedback, attempts.samples[index].text.strip().lower()
            for is_usual, run in groupby(_WORD.finditer(critique), key=lambda word: word[0].lower() in usual):
                words = list(run)
                phrase = critique[words[0].start() : words[-1].end()]
                listed = re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", prompt, re.IGNORECASE)
                if listed and not is_usual and phrase.lower() != said:
                    found.append(phrase)
        return list(dict.fromkeys(found))

    async def copy_option(self, group: Group, rollouts: Rollouts) -> bool:
        """Grades the options that the critique names, and imitates one that passes."""
        options = [] if group.problem.multi_turn else self.named_options(group.attempts)[-MOST_OPTIONS:]
        if not options:
            return False
        rollouts.drawn.append(copies := await rollouts.grade(options))  # so they count as rollouts
        group.metrics["copied"] = bool(copies.passed)
        if copies.passed:
            group.targets = copies
            imitate_alone(group, copies.passed[0], rollouts)
        return bool(copies.passed)

    @property
    def injects(self) -> bool:
        return True

    def after_step(self, groups: Sequence[Group]) -> None:
        super().after_step(groups)
        latest = [group.attempts.verdicts[index].feedback for group in groups for index in group.attempts.failed[:1]]
        known = self.state.get("critiques", [])
        self.state["critiques"] = list(dict.fromkeys(latest + known))[:_KEPT_CRITIQUES]
        if known != self.state["critiques"] == [""]:
            logger.warning("failed answers get no critique, so golf_plus trains as GRPO. Return (score, critique).")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(self.guidance >= 0, "guidance", "must not be negative")


def imitation(answers: Round, index: int, rollouts: Rollouts) -> tuple[str, Row]:
    """Returns an answer's text, and the row that imitates it under the problem's own prompt."""
    sample, prompt = answers.samples[index], rollouts.chat.prompt_tokens(rollouts.problem.messages)
    text, tokens = sample.text, sample.tokens
    if not (sample.messages or sample.truncated):
        text = rollouts.task.scaffold_text(text)
        # With and without a leading space, one answer would be two, which share its probability.
        text = text if sample.reasoning else text.strip()
        if text != sample.text:
            tokens = [*rollouts.chat.answer_tokens(text, prompt), sample.tokens[-1]]
    return text, Row(prompt, tokens, answers.verdicts[index].score, mask=sample.mask, loss="likelihood")


def imitate_alone(group: Group, index: int, rollouts: Rollouts) -> None:
    """Makes one of the group's candidates its only row."""
    text, row = imitation(group.candidates or group.attempts, index, rollouts)
    group.scaffolds, group.rows = {0: Scaffold(index, text, row.tokens, row.score, row.mask)}, [row]


async def imitate_refiner(group: Group, messages: Sequence[Message], rollouts: Rollouts) -> bool:
    """Returns whether there is a refiner, and it gave a passing answer."""
    group.targets = await rollouts.ask_refiner(messages)
    if fixed := group.targets and group.targets.passed and stands_alone(group.targets, 0, group):
        imitate_alone(group, 0, rollouts)
    return bool(fixed)


def stands_alone(answers: Round, index: int, group: Group) -> bool:
    return not speaks_of_feedback(answers.samples[index].text, group.problem.messages)


def add_better_refinement(group: Group, rollouts: Rollouts) -> None:
    """Imitates a refinement that beats every attempt though it fails, by as much as it beats their mean."""
    scores = [verdict.score for verdict in group.attempts.verdicts.values()]
    if group.targets or not (scores and (refinements := group.refinements)):
        return
    usable = [index for index in refinements.verdicts if stands_alone(refinements, index, group)]
    best = max(usable, key=lambda index: refinements.verdicts[index].score, default=None)
    if best is not None and refinements.verdicts[best].score > max(scores):
        text, row = imitation(refinements, best, rollouts)
        group.scaffolds = {len(group.attempts.samples): Scaffold(best, text, row.tokens, row.score, row.mask)}
        group.rows.append(replace(row, weight=row.score - fmean(scores)))
