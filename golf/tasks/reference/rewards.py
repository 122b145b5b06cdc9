"""BLEUBERI's rewards, and their weighted sum."""

import logging
import math
import statistics
import threading
from collections.abc import Sequence
from typing import Any

from golf.core.types import Grade, NoVerdict, Sample, Unjudgeable, Verdict
from golf.tasks.reference.answer import answer_of, is_well_formed
from golf.tasks.reference.critique import Critic
from golf.tasks.reference.overlap import Bleu, rouge_l, words_of
from golf.tasks.reference.rows import MAX_CHARACTERS, Example
from golf.tasks.reference.settings import ReferenceSettings

logger = logging.getLogger(__name__)

_MADE_FROM = {"bleu_rouge_f1": ("bleu", "rouge"), "bleu_rm": ("bleu", "rm")}
_EMPTY = "There is no answer. Write one, outside any reasoning block."
_CUT_OFF = "It was cut off at the length limit, so finish sooner."
_BAD_FORMAT = "Write exactly one <think></think> block and then one <answer></answer> block."

Parts = dict[str, float]


class Rewards:
    """Grades a group with the configured rewards. Its methods block, so they are called off the event loop."""

    def __init__(self, settings: ReferenceSettings) -> None:
        self._settings = settings
        self._weights = dict(zip(settings.rewards, settings.weights or [1.0] * len(settings.rewards), strict=True))
        # ROUGE-L decides whether an answer passes, so it is always measured.
        self._needed = {"rouge", *self._weights, *(part for name in self._weights for part in _MADE_FROM.get(name, ()))}
        self._bleu = Bleu(settings.bleu)
        self._with_models = [name for name in ("bertscore", "rm") if name in self._needed]
        self._models: dict[str, Any] = {}
        self._one_at_a_time = threading.Lock()  # so that a model loads once, and runs on one group

    def check(self) -> None:
        for name in self._with_models:
            _model_class(name).check(getattr(self._settings, name))
        if "bleu_rm" in self._needed:
            logger.warning(
                "bleu_rm only ranks the answers within a group. To compare scores across groups, as validation, "
                "golf score and GOLF's injection do, use tasks.reference.rewards=[bleu,rm] with weights."
            )
        users = {"bleu": "bleu", "bertscore": "bertscore", "rm": "rm", "format_instruction": "format"}
        for key, reward in users.items():
            if reward not in self._needed and getattr(self._settings, key) != getattr(ReferenceSettings(), key):
                logger.warning("tasks.reference.%s has no effect: tasks.reference.rewards does not use it.", key)

    def grade(self, example: Example, samples: Sequence[Sample]) -> list[Grade]:
        answers = [answer_of(sample.text) for sample in samples]
        reference_words = [words_of(text) for text in example.texts]
        words = {answer: words_of(answer) for answer in answers if 0 < len(answer) <= MAX_CHARACTERS}
        measured = self._measure(example, words, reference_words)
        parts = {at: dict(measured[answer]) for at, answer in enumerate(answers) if answer in measured}
        if "format" in self._needed:
            for at, values in parts.items():
                values["format"] = float(is_well_formed(samples[at].text))
        if "bleu_rm" in self._needed:
            _add_bleu_rm(list(parts.values()))
        scores = {at: sum(weight * parts[at][name] for name, weight in self._weights.items()) for at in parts}

        # Silence scores 0, but where scores can be negative that must not make it the best of its group.
        silence = Verdict(min([0.0, *scores.values()]), False, _EMPTY, dict.fromkeys(sorted(self._needed), 0.0))
        critic = Critic(reference_words)
        grades: list[Grade] = []
        for at, (sample, answer) in enumerate(zip(samples, answers, strict=True)):
            if at not in parts:
                grades.append(_no_verdict(answer) if answer else silence)
                continue
            close = answer in example.texts or parts[at]["rouge"] >= self._settings.pass_mark
            faults = [] if close else [critic.critique(words[answer])]
            faults += [_CUT_OFF] if sample.truncated else []
            faults += [_BAD_FORMAT] if parts[at].get("format") == 0 else []
            grades.append(Verdict(scores[at], not faults, " ".join(faults) or "A good answer.", parts[at]))
        return grades

    def _measure(
        self, example: Example, words: dict[str, list[str]], reference_words: Sequence[Sequence[str]]
    ) -> dict[str, Parts]:
        """Measures each distinct answer. One that a model could not score is left out."""
        answers = list(words)
        columns = {"rouge": [rouge_l(words[answer], reference_words) for answer in answers]}
        if "bleu" in self._needed:
            columns["bleu"] = self._bleu.scores(answers, example.texts)
        if "bleu_rouge_f1" in self._needed:
            pairs = zip(columns["bleu"], columns["rouge"], strict=True)
            columns["bleu_rouge_f1"] = [float(statistics.harmonic_mean(pair)) for pair in pairs]
        with self._one_at_a_time:
            for name in self._with_models:
                if name not in self._models:
                    self._models[name] = _model_class(name)(getattr(self._settings, name))
                columns[name] = self._models[name].scores(answers, example.messages if name == "rm" else example.texts)
        return {
            answer: dict(zip(columns, values, strict=True))
            for answer, *values in zip(answers, *columns.values(), strict=True)
            if all(map(math.isfinite, values))
        }


def _model_class(reward: str) -> Any:
    from golf.tasks.reference.models import BertScore, RewardModel  # It loads torch.

    return {"bertscore": BertScore, "rm": RewardModel}[reward]


def _add_bleu_rm(group: Sequence[Parts]) -> None:
    bleu, rm = (_z_scores([parts[name] for parts in group]) for name in ("bleu", "rm"))
    for parts, *both in zip(group, bleu, rm, strict=True):
        parts["bleu_rm"] = statistics.fmean(both)


def _z_scores(values: Sequence[float]) -> list[float]:
    if len(set(values)) < 2:
        return [0.0] * len(values)
    mean, deviation = statistics.fmean(values), statistics.pstdev(values)
    return [(value - mean) / (deviation + 1e-6) for value in values]


def _no_verdict(answer: str) -> NoVerdict:
    if len(answer) > MAX_CHARACTERS:
        return Unjudgeable(f"The answer is over the limit of {MAX_CHARACTERS:,} characters.")
    return Unjudgeable("The reward's model gave no score: the conversation exceeds its context, or its output is NaN.")
