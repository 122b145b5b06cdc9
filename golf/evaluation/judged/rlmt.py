"""The benchmarks as the harness of RLMT (Bhaskar et al. 2025) scores them, which GOLF's paper used.

The rules are those of eval/reason_benchmarks/ in princeton-pli/RLMT; the judge's prompts are not. The harness scores
a failed judgment, so `score` does too, and `score_of_judged` leaves those prompts out. Expect figures near the paper's,
and not equal to them: the data are the authors' files, and a single game's side comes from the prompt's id.

WildBench: one game against gpt-4, from 100 to -100, on 2,000 words of each text. A failure is -100. Judge: gpt-4o.
Arena-Hard v2: two games, over hard and creative prompts together. A failure is a tie. Judge: gpt-4.1-mini.
AlpacaEval: one game without ties, then a logistic fit on the difference in words. A failure is a loss. Judge: gpt-4o.
Creative Writing: the rubric score, on 3,200 words of a piece. A failure is left out. Judge: gpt-4.1.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from golf.evaluation.judged import alpaca_eval, arena_hard, creative_writing, wildbench
from golf.evaluation.judged.benchmark import Benchmark, Item, JudgedItem, bootstrap_mean, means_by_name
from golf.judging.judge import Question

_WORDS, _STORY_WORDS = 2000, 3200


class _ScoringFailures(Benchmark):
    """A benchmark that gives a prompt a score even if the judge failed on it."""

    def aggregate(self, results: Sequence[JudgedItem]) -> dict[str, Any]:
        judged = [result for result in results if None not in result.verdicts]
        return self._figures(results) | {"score_of_judged": self._figures(judged)["score"]}

    def _figures(self, results: Sequence[JudgedItem]) -> dict[str, Any]:
        categories = means_by_name((result.item.category, self._score(result)) for result in results)
        return bootstrap_mean([self._score(result)] for result in results) | {"categories": categories}

    @abstractmethod
    def _score(self, result: JudgedItem) -> float: ...


class WildBench(_ScoringFailures, wildbench.WildBenchReward):
    departures = f"The judge sees {_WORDS} words of the history and of each answer. A failed judgment counts -100."

    def questions(self, item: Item, answers: Sequence[str]) -> list[Question]:
        history, left = [], _WORDS
        for message in item.history:
            if left > 0:
                history.append({**message, "content": _first_words(message["content"], left)})
            left -= len(message["content"].split(" "))
        shown = replace(item, history=history, references=[_first_words(item.references[0])])
        return super().questions(shown, [_first_words(answers[0])])

    def _score(self, result: JudgedItem) -> float:
        return -100.0 if result.verdicts[0] is None else 50.0 * result.verdicts[0] * result.item.side


class ArenaHardV2(_ScoringFailures, arena_hard.ArenaHardV2):
    metric = "win rate against the baselines on all prompts, %"
    departures = "A clear verdict counts once, and a failed judgment is a tie."

    def _score(self, result: JudgedItem) -> float:
        baseline_first, model_first = (np.sign(verdict or 0) for verdict in result.verdicts)
        return 50 + 25 * float(model_first - baseline_first)


class AlpacaEval2(_ScoringFailures, alpaca_eval.AlpacaEval2):
    departures = f"There is one game without ties, on {_WORDS} words of each text. A failed judgment is a loss."
    ties = uses_difficulty = False

    def questions(self, item: Item, answers: Sequence[str]) -> list[Question]:
        first, second = (_first_words(answers[0]), _first_words(item.references[0]))[:: item.side]
        return [self._game(replace(item, turns=[_first_words(item.turns[0])]), first, second)]

    def _score(self, result: JudgedItem) -> float:
        return 100.0 * ((result.verdicts[0] or 0) * result.item.side > 0)

    def _figures(self, results: Sequence[JudgedItem]) -> dict[str, Any]:
        raw = super()._figures(results)
        wins = [self._score(result) / 100 for result in results]
        gaps = [len(result.answers[0].split()) - len(result.item.references[0].split()) for result in results]
        return {
            "score": length_controlled(wins, gaps) if results else None,
            "interval": None,
            "scored": raw["scored"],
            "win_rate": raw["score"],
            "win_rate_interval": raw["interval"],
            "win_rate_by_source": raw["categories"],
        }


class CreativeWriting(creative_writing.CreativeWriting):
    departures = f"The judge sees {_STORY_WORDS} words of a piece, and there is no Elo stage."

    def questions(self, item: Item, answers: Sequence[str]) -> list[Question]:
        return super().questions(item, [_first_words(answers[0], _STORY_WORDS)])


def length_controlled(wins: Sequence[float], word_gaps: Sequence[int]) -> float:
    """Fits P(win) = sigmoid(model + a gap), and returns it at equal lengths, in %.

    The harness fits scikit-learn's default logistic regression to each game twice, once from each side. By symmetry
    that is this fit, with L2 penalties of 1 and 1/2.
    """
    scale = float(np.abs(word_gaps).max()) or 1.0  # Newton's steps are bounded, so the features must be near 1.
    features = np.column_stack([np.ones(len(wins)), np.array(word_gaps) / scale])
    ridge = np.array([1.0, 0.5 / scale**2])
    model, _ = alpaca_eval.logistic_regression(features, np.array(wins), np.ones(len(wins)), ridge)
    return 100 * float(alpaca_eval.sigmoid(model))


def _first_words(text: str, limit: int = _WORDS) -> str:
    """Cuts a text as the harness does, for which only a space ends a word."""
    words = text.split(" ")
    return text if len(words) <= limit else " ".join(words[:limit]) + " [the rest is not shown]"
