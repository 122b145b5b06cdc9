"""The refine step: shows the policy its attempts with their critiques, and samples again."""

import bisect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from golf.core.chat_format import ChatFormat
from golf.core.errors import UserError
from golf.core.types import LoggedReply, Message, Sample
from golf.judging.judge import MAX_CRITIQUE_CHARACTERS
from golf.method.records import Group, Round
from golf.method.rollouts import Rollouts
from golf.method.targets import Imitating

OPENING = "Here are earlier attempts at this, with feedback."
_NO_ANSWER = "(It gave no answer after its reasoning.)"
GAP = " [...] "
_SHORTEST_EXCERPT = 16  # characters; less would tell the model nothing
_LONGEST_CRITIQUE = " word" * (MAX_CRITIQUE_CHARACTERS // 4)


@dataclass
class Refining(Imitating):
    """An algorithm with the `refine` step and its settings."""

    max_refinements: int | None = None  # n, if unset
    layout: str = "quoted"  # of the attempts in the refinement prompt
    show_attempts: bool = True
    show_critiques: bool = True
    show_reasoning: bool = False  # beside an attempt's answer
    max_shown: int | None = None
    show_passed_attempts: bool = False
    request: str | None = None  # replaces the task's last paragraph of the refinement prompt

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_choice("layout", "quoted", "dialogue")
        self._require_counts("max_refinements", "max_shown")
        if not (self.show_attempts or self.show_critiques):
            raise UserError("a refinement prompt needs method.show_attempts or method.show_critiques.")
        if self.show_reasoning and not self.show_attempts:
            raise UserError("method.show_reasoning adds to the attempts, so it needs method.show_attempts.")
        if self.layout == "dialogue" and not self.show_attempts:
            raise UserError("method.layout=dialogue replies to the attempts, so it needs method.show_attempts.")

    def most_samples(self, n: int) -> tuple[int, int]:
        return n, self.max_refinements or n

    @property
    def reads_critiques(self) -> bool:
        return self.show_critiques

    def should_refine(self, attempts: Round, rollouts: Rollouts) -> bool:
        return bool(attempts.failed or (rollouts.settings.refine_solved and attempts.passed))

    def refinement_prompt(self, attempts: Round, rollouts: Rollouts) -> list[Message] | None:
        """Returns the conversation with the attempts and their critiques added, or None if there is no room."""
        return self._fitted(attempts, rollouts)[0]

    async def fetch_critiques(self, group: Group, rollouts: Rollouts) -> bool:
        """Has the judge write the critiques that the prompt will show, and no others. Returns False if a call fails."""
        while owed := self.show_critiques and self._owed_and_shown(group.attempts, rollouts):
            # Those that fit however long they turn out are asked for together.
            grades = list(group.attempts.grades)
            for index in group.attempts.owed:
                verdict = group.attempts.verdicts[index]
                grades[index] = replace(verdict, critique=verdict.critique + _LONGEST_CRITIQUE)
            sure = self._owed_and_shown(replace(group.attempts, grades=grades), rollouts)
            if not (attempts := await rollouts.with_critiques(group.attempts, sure or owed[:1])):
                return False
            group.attempts = attempts
        return True

    def _owed_and_shown(self, attempts: Round, rollouts: Rollouts) -> list[int]:
        owed = attempts.owed
        return [index for index in self._fitted(attempts, rollouts)[1] if index in owed] if owed else []

    def _fitted(self, attempts: Round, rollouts: Rollouts) -> tuple[list[Message] | None, list[int]]:
        """Returns the prompt, and the attempts that it shows."""
        request, limit = self.request or rollouts.task.refinement_request, rollouts.settings.max_prompt_tokens
        entries = _entries(self, attempts, rollouts.problem.logged)
        messages, count = _fit(self, attempts, [*entries], request, rollouts.chat, limit, rollouts.problem.multi_turn)
        return messages, [*entries.values()][:count]

    async def refine(
        self,
        group: Group,
        rollouts: Rollouts,
        wave: int | None = None,
        enough: Callable[[], Awaitable[bool]] | None = None,
    ) -> None:
        """Sets `group.refinements`. With `wave`, it samples that many at a time until `enough()` holds."""
        if not await self.fetch_critiques(group, rollouts):
            return
        if not (messages := self.refinement_prompt(group.attempts, rollouts)):
            group.no_room = True
            return
        limit = self.max_refinements or rollouts.settings.n
        wave = min(wave or limit, limit)
        group.refinements = await rollouts.sample(messages, wave, "refinements")
        for drawn in range(wave, limit, wave):
            if enough and await enough():
                break
            more = await rollouts.sample(messages, min(wave, limit - drawn), "refinements", drawn)
            group.refinements = group.refinements.joined(more)


class _Entry(NamedTuple):
    text: str
    score: float
    critique: str


def _fit(
    settings: Refining,
    attempts: Round,
    entries: Sequence[_Entry],
    request: str,
    chat: ChatFormat,
    max_tokens: int,
    multi_turn: bool,
) -> tuple[list[Message] | None, int]:
    """Shows the attempts shortest first while they fit. Returns the prompt, or None, and how many it shows."""
    # An environment would take a dialogue for moves of the new episode, and templates may need the roles to alternate.
    as_dialogue = settings.layout == "dialogue" and not multi_turn and attempts.messages[-1]["role"] != "assistant"

    def build(count: int, text_limit: int | None = None) -> list[Message]:
        shown = [
            _Entry(_excerpt(text, text_limit), score, _excerpt(critique, text_limit))
            for text, score, critique in entries[:count]
        ]
        if as_dialogue:
            turns = _dialogue(shown, request)
            return [*attempts.messages, *({"role": role, "content": chat.as_plain_text(text)} for role, text in turns)]
        return extended(attempts.messages, chat.as_plain_text(_quoted(shown, request, settings.show_attempts)))

    def too_long(messages: Sequence[Message]) -> bool:
        # Measured on the whole template, so the assistant's header is never what gets cut.
        return len(chat.prompt_tokens(messages)) > max_tokens

    # Token counts need not rise evenly with the text, but bisection only ever returns a size that it saw fit.
    if count := bisect.bisect(range(1, len(entries) + 1), False, key=lambda count: too_long(build(count))):
        return build(count), count
    text, _, critique = entries[0]
    limits = range(_SHORTEST_EXCERPT, max(len(text), len(critique)))
    fitting = bisect.bisect(limits, False, key=lambda limit: too_long(build(1, limit)))
    return (build(1, limits[fitting - 1]), 1) if fitting else (None, 0)


def _quoted(entries: Sequence[_Entry], request: str, show_attempts: bool) -> str:
    blocks = [
        f"Attempt {number} (score {score:.3g}):"
        + (f"\n{text}" if show_attempts else "")
        + (f"\nFeedback: {critique}" if critique else "")
        for number, (text, score, critique) in enumerate(entries, 1)
    ]
    return "\n\n".join([OPENING, *blocks, request])


def _dialogue(entries: Sequence[_Entry], request: str) -> list[tuple[str, str]]:
    """Roles and texts: each attempt is the assistant's own turn, and the user replies with its critique."""
    turns = []
    for text, score, critique in entries:
        turns += [("assistant", text), ("user", f"{critique or f'That scored {score:.3g}.'}\n\n{request}")]
    return turns


def _entries(settings: Refining, attempts: Round, logged: LoggedReply | None = None) -> dict[_Entry, int]:
    """Returns what to show, in order, with each attempt's index. A logged complaint comes first, as -1."""
    verdicts = attempts.verdicts
    shown = list(verdicts) if settings.show_passed_attempts or not attempts.failed else attempts.failed
    shown.sort(key=lambda index: (verdicts[index].passed, len(attempts.samples[index].tokens)))
    graded = [(index, attempts.samples[index], verdicts[index].score, verdicts[index].critique) for index in shown]
    if logged and logged.complaint:
        graded.insert(0, (-1, Sample(logged.text), 0.0, logged.feedback))
    entries: dict[_Entry, int] = {}
    for index, sample, score, critique in graded:
        text = shown_text(sample, settings.show_reasoning) if settings.show_attempts else ""
        # A repeated entry adds tokens and no information.
        entries.setdefault(_Entry(text, score, critique.strip() if settings.show_critiques else ""), index)
    return dict(islice(entries.items(), settings.max_shown))


def shown_text(sample: Sample, show_reasoning: bool) -> str:
    """Returns what the prompt quotes of an attempt. Reasoning is labelled in words, since templates drop its marks."""
    if not sample.reasoning:
        return sample.answer.strip()
    answer = sample.answer or _NO_ANSWER
    return f"Reasoning: {sample.reasoning}\nAnswer: {answer}" if show_reasoning else answer


def _excerpt(text: str, limit: int | None) -> str:
    """Keeps both ends: the approach and the result."""
    if limit is None or len(text) <= limit:
        return text
    return text[: limit // 2] + GAP + text[-(limit // 2) :]


def extended(messages: Sequence[Message], addition: str) -> list[Message]:
    """Adds text to the last turn if it is the user's, and otherwise as a new turn."""
    *earlier, last = messages
    if last["role"] != "user":
        return [*messages, {"role": "user", "content": addition}]
    return [*earlier, {**last, "content": f"{last['content']}\n\n{addition}"}]
