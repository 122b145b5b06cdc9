"""Which refinements or targets may stand in for a failed attempt, and when they do."""

import math
import random
import re
from collections.abc import Sequence
from typing import cast

from golf.chat_format import ChatFormat
from golf.method.records import Round, Scaffold
from golf.method.settings import Method
from golf.tasks.base import Task
from golf.types import Message, Sampler, ScoringSampler

TRUNCATED = "truncated"
MENTIONS_FEEDBACK = "mentions_feedback"

_EARLIER = r"(?:previous|earlier|prior|failed|incorrect|wrong)"
_TRIES = r"(?:attempt|try|tries|answer|response|solution|submission)s?"
_TALK_OF_FEEDBACK = re.compile(
    rf"""\b(?:
        (?:the|your|this|that|given|provided|from|on|per|with)\s(?:feedback|critiques?)
        | feedback(?=:)
        | (?:my|your|our|the|these|those|in|from|unlike)\s{_EARLIER}\s{_TRIES}
        | (?:{_EARLIER}|initial|original)\sattempts?
        | (?:my|your)\s(?:first|second|last|original)\s{_TRIES}
        | attempts?\s(?:\#?\d|above)
        | (?:the|these|those|both|all)\sattempts
        | (?:as|you)\s(?:\w+\s)?pointed\sout
        | (?:apologi[sz]e|sorry)\sfor\s(?:the|my)\s(?:mistake|error|confusion|oversight)s?
        | here(?:'s|\sis)\s(?:a|the|my)\s(?:revised|corrected|refined|improved)
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)


def speaks_of_feedback(text: str, conversation: Sequence[Message]) -> bool:
    """A phrase is innocent if the conversation uses its subject, as a problem about free-throw attempts does."""
    phrases = _TALK_OF_FEEDBACK.findall(text)
    said = " ".join(str(message["content"]) for message in conversation).lower() if phrases else ""
    return any(_subject(phrase) not in said for phrase in phrases)


def _subject(phrase: str) -> str:
    phrase = phrase.lower()
    # Words like "answer" are in most prompts, so only the rare ones can excuse a phrase.
    return next((word for word in ("feedback", "critique", "attempt") if word in phrase), phrase)


def usable_scaffolds(
    method: Method, attempts: Round, candidates: Round, task: Task, chat: ChatFormat, max_tokens: int
) -> tuple[list[Scaffold], dict[int, str]]:
    """Sorts the successful candidates into scaffolds and, by index, the reasons for rejecting the rest."""
    scaffolds, rejections = [], {}
    verdicts = candidates.verdicts
    for index in _successful(method, attempts, candidates):
        sample = candidates.samples[index]
        text = sample.text if sample.messages else task.scaffold_text(sample.text)  # an episode stays whole
        said = "\n".join(sample.turns) if sample.messages else text
        heard = [*attempts.messages, *(message for message in sample.messages if message["role"] != "assistant")]
        tokens = sample.tokens
        if text != sample.text:
            tokens = [*chat.text_tokens(chat.as_plain_text(text)), sample.tokens[-1]]  # ends as the model ended it
        if sample.truncated or len(tokens) > max_tokens:
            rejections[index] = TRUNCATED
        elif not method.targets and speaks_of_feedback(said, heard):
            rejections[index] = MENTIONS_FEEDBACK
        else:
            scaffolds.append(Scaffold(index, text, tokens, verdicts[index].score, sample.mask))
    return scaffolds, rejections


def _successful(method: Method, attempts: Round, candidates: Round) -> list[int]:
    if method.injection != "margin":
        return candidates.passed
    best = max(verdict.score for verdict in attempts.verdicts.values())
    return [index for index, verdict in candidates.verdicts.items() if round(verdict.score - best, 9) >= method.margin]


def open_slots(method: Method, attempts: Round, rng: random.Random) -> list[int]:
    """The places that scaffolds may take: random failed attempts, or reserved ones after the attempts."""
    if method.reserved_slots:
        return [len(attempts.samples) + slot for slot in range(method.reserved_slots)]
    # Rounded first, or 0.07 * 100 would need 8 passes.
    needed = math.ceil(round(method.success_threshold * len(attempts.verdicts), 9))
    due = (
        method.injection in ("always", "margin")
        or len(attempts.passed) < needed
        or (method.injection == "hybrid" and rng.random() < method.hybrid_probability)
    )
    count = min(method.scaffolds_per_group, len(attempts.failed)) if due and method.injects else 0
    return rng.sample(attempts.failed, count)


async def ranked(
    method: Method, usable: Sequence[Scaffold], attempts: Round, sampler: Sampler, rng: random.Random
) -> list[Scaffold]:
    """In order of preference, with ties at random."""
    shuffled = rng.sample(usable, len(usable))
    if method.selection == "best":
        shuffled.sort(key=lambda scaffold: -scaffold.score)
    elif method.selection == "likeliest" and len(shuffled) > 1:
        texts = list(dict.fromkeys(scaffold.text for scaffold in shuffled))
        log_probs = dict(zip(texts, await cast(ScoringSampler, sampler).score(attempts.messages, texts), strict=True))
        # For each token, or the shortest would always win.
        shuffled.sort(key=lambda scaffold: -log_probs[scaffold.text] / max(1, len(scaffold.tokens) - 1))
    return shuffled
