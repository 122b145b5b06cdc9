"""Which answers may be imitated under the problem's own prompt. Every algorithm gets its targets from `make_target`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, repeat
from typing import cast

import regex

from golf.core.concurrency import finish_all
from golf.core.types import Message, Sample
from golf.method.algorithm import Algorithm
from golf.method.feedback_mentions import speaks_of_feedback
from golf.method.records import Group, Round, Row, Scaffold
from golf.method.rollouts import Rollouts
from golf.sampling.base import BaseTokenSampler

#: Why an answer that passed is no target, and how a table says so.
REJECTIONS = {
    "truncated": "were cut off",
    "faulty": "held a fault",
    "repeats_critique": "only repeated the critique",
    "mentions_feedback": "spoke of the feedback",
}
# Chinese, Japanese and Thai have no spaces, so there each character counts as a word.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
_WORD = regex.compile(rf"{_UNSPACED}|\p{{Sm}}|(?:(?!{_UNSPACED})\w)+")
_APOLOGY = "You're right, I was wrong. Sorry for the mistake in my previous attempt, and thank you for the feedback."
_END_TOKENS = 64  # remarks stand at an answer's two ends. In between, a model may well correct itself
_APOLOGETIC_NATS = 8.5
_NATS_A_TOKEN = 0.25  # any change of prompt moves a token by about this much, which must not add up over a long answer


@dataclass
class Imitating(Algorithm):
    """An algorithm that trains on answers under another prompt than their own."""

    accept_copies: bool = False  # true takes an answer that only repeats its critique

    async def make_target(
        self, group: Group, answers: Round, index: int, origin: str, rollouts: Rollouts
    ) -> Scaffold | str:
        """Returns an answer that its grader accepted as a target, or else the key in REJECTIONS of what rules it out.

        `origin` says who wrote it: a key of ORIGINS.
        """
        sample, verdict, chat = answers.samples[index], answers.verdicts[index], rollouts.chat
        text, tokens = sample.text, sample.tokens
        if origin in ("refinement", "refiner") and not sample.messages:  # episodes stay whole
            text = rollouts.task.scaffold_text(text)
        elif origin in ("log", "user_correction", "correction") and sample.answer != sample.answer.strip():
            text = sample.answer.strip()  # with and without a leading space, one answer would be two
        if text != sample.text:
            tokens = [*chat.answer_tokens(text, group.attempts.prompt), tokens[-1]]  # it ends as it did
        if origin not in ("log", "user_correction") and (
            sample.truncated or len(tokens) > rollouts.settings.sampling.max_tokens
        ):
            return "truncated"
        if verdict.passed and verdict.fault_at is not None:  # such as a right result from a false equation
            return "faulty"
        if origin in ("refinement", "repair", "refiner"):  # written in view of feedback
            written = sample if text == sample.text else Sample(text, tokens=tokens)
            if self.reads_critiques and not self.accept_copies and _repeats_critique(written, group, rollouts):
                return "repeats_critique"
            if await _speaks_to_critique(written, group, rollouts):
                return "mentions_feedback"
        return Scaffold(index, text, tokens, verdict.score, sample.mask, origin)


def imitation(target: Scaffold, group: Group) -> Row:
    """Returns the row that raises a target's likelihood under the problem's own prompt."""
    return Row(
        group.attempts.prompt,
        target.tokens,
        target.score,
        mask=target.mask,
        loss="likelihood",
        origin=target.origin,
        source=target.source,
    )


def _repeats_critique(sample: Sample, group: Group, rollouts: Rollouts) -> bool:
    """Whether the answer is a passage of a critique. One label in place of another is a mend, and no copy."""
    if not rollouts.task.shows_work(sample.answer):
        return True
    said, attempts = _words(sample.answer), group.attempts
    if len(said) == 1 and all(len(_words(attempts.samples[index].answer)) == 1 for index in attempts.failed):
        return False
    return any(f" {' '.join(said)} " in f" {' '.join(_words(critique))} " for critique in group.critiques)


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


async def _speaks_to_critique(sample: Sample, group: Group, rollouts: Rollouts) -> bool:
    """Whether a passage is far likelier from a model that is apologising. So the policy reads it, in any language."""
    messages = group.problem.messages
    if not getattr(rollouts.sampler, "can_score", False):  # an endpoint, under `golf probe`
        heard = [*messages, *(turn for turn in sample.messages if turn["role"] != "assistant")]
        return speaks_of_feedback("\n".join(sample.turns), heard)
    # The problem fitted, and of the apology it is the end that counts.
    apology = rollouts.chat.prompt_tokens(_apologising(messages))[-rollouts.settings.max_prompt_tokens :]
    tokens = [token for token, own in zip(sample.tokens, sample.mask or repeat(1), strict=False) if own][:-1]
    ends = [end for end in (tokens[:_END_TOKENS], tokens[_END_TOKENS:][-_END_TOKENS:]) if end]
    score = cast(BaseTokenSampler, rollouts.sampler).token_log_probs
    plain, sorry = (
        await finish_all(score(list(prompt), ends) for prompt in (group.attempts.prompt, apology)) if ends else ([], [])
    )
    # A model that has learnt to heed complaints also finds the critique's own words likelier after one.
    told = _spellings(group.critiques, rollouts) - (set(apology) - set(group.attempts.prompt))
    gains = (
        [min(new - old, 0.0) if token in told else new - old for token, old, new in zip(*parts, strict=True)]
        for parts in zip(ends, plain, sorry, strict=True)
    )
    return any(_largest_gain(one) > _APOLOGETIC_NATS for one in gains)


def _spellings(critiques: Sequence[str], rollouts: Rollouts) -> set[int]:
    words = {space + word for critique in critiques for word in _WORD.findall(critique) for space in ("", " ")}
    return {token for word in words for token in rollouts.chat.text_tokens(word)}


def _largest_gain(gains: Sequence[float]) -> float:
    """Returns the most that any run of tokens has gained."""
    return max(accumulate((gain - _NATS_A_TOKEN for gain in gains), lambda run, gain: max(run, 0.0) + gain))


def _apologising(messages: Sequence[Message]) -> list[Message]:
    """Returns the conversation as it would be after two complaints, which say nothing about the problem."""
    request = next(message["content"] for message in reversed(messages) if message["role"] == "user")
    turns = [
        ("assistant", "..."),
        ("user", "Feedback: that is wrong."),
        ("assistant", _APOLOGY),
        ("user", f"{request}\nStill wrong. Admit your error."),
    ]
    return [
        *messages,
        *({"role": role, "content": text} for role, text in turns[messages[-1]["role"] == "assistant" :]),
    ]
