"""Overlap with references: sentence BLEU (Papineni et al. 2002) and ROUGE-L (Lin 2004)."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from rapidfuzz.distance import LCSseq
from sacrebleu.metrics.bleu import BLEU

from golf.tasks.reference.settings import VARIANTS, BleuSettings

# On ASCII these are the words of Google's rouge-score, which drops every other script. Chinese, Japanese, Thai, Lao,
# Burmese and Khmer are written without spaces, so there each character counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}\u3001-\u303f\uff01-\uff0f\uff1a-\uff1f]")  # with their punctuation
_WORD = re.compile(rf"[^\W_{_UNSPACED}]+|[{_UNSPACED}]")


class Bleu:
    def __init__(self, settings: BleuSettings) -> None:
        smoothing, brevity = VARIANTS[settings.variant]
        self._smoothing = settings.smoothing or smoothing
        self._brevity = settings.brevity or brevity
        self._orders = range(1, settings.order + 1)
        self._tokenizer = BLEU(tokenize=settings.tokenizer).tokenizer
        self._word_by_word = settings.tokenizer == "13a"
        self._as_published = settings.as_published

    def scores(self, answers: Sequence[str], references: Sequence[str]) -> list[float]:
        """Scores each answer from 0 to 1. The references are tokenised and counted once, for all the answers."""
        tokenised = [self.tokens(reference) for reference in references]
        ceilings = [_largest_counts(tokenised, order) for order in self._orders]
        lengths = [len(tokens) for tokens in tokenised]
        return [self._score(self.tokens(answer), ceilings, lengths) for answer in answers]

    def tokens(self, text: str) -> list[str]:
        if not self._word_by_word:
            return self._tokenizer(text.rstrip()).split()
        # No rule of 13a reaches across a space, and none splits a plain word. So most words skip its four regular
        # expressions, and the tokeniser's own cache answers for many of the rest.
        tokens = []
        text = text if self._as_published or text.isascii() else _UNSPACED_CHARACTER.sub(r" \g<0> ", text)
        for word in text.rstrip().split(" "):
            if word.isalnum():
                tokens.append(word)
            elif word:
                tokens += self._tokenizer(word).split()
        return tokens

    def _score(self, tokens: list[str], ceilings: Sequence[dict[Hashable, int]], lengths: Sequence[int]) -> float:
        words = [token for token in tokens if any(map(str.isalnum, token))] or tokens
        if not tokens or not (self._as_published or any(word in ceilings[0] for word in words)):
            return 0.0  # smoothing alone would give `x` 0.84 against `y`
        matches = [_matches(_ngrams(tokens, order), ceilings[order - 1]) for order in self._orders]
        totals = [max(len(tokens) - order + 1, 0) for order in self._orders]
        expected = self._expected_length(len(tokens), lengths)
        if self._smoothing != "every-order":
            result = BLEU.compute_bleu(
                matches, totals, len(tokens), expected, self._smoothing, None, True, len(self._orders)
            )
            return min(result.score / 100, 1.0)  # its round trip through logarithms can land a hair above 100
        precisions = math.prod((matched + 1) / (total + 1) for matched, total in zip(matches, totals, strict=True))
        return precisions ** (1 / len(self._orders)) * math.exp(min(1 - expected / len(tokens), 0))

    def _expected_length(self, length: int, lengths: Sequence[int]) -> int:
        if self._brevity == "closest":
            return min(lengths, key=lambda other: (abs(other - length), other))
        return min(lengths) if self._brevity == "shortest" else 0


def _ngrams(tokens: list[str], order: int) -> Iterable[Hashable]:
    return tokens if order == 1 else zip(*(tokens[start:] for start in range(order)), strict=False)


def _largest_counts(references: Sequence[list[str]], order: int) -> dict[Hashable, int]:
    """How often each n-gram may match: the most that any one reference has of it."""
    largest: dict[Hashable, int] = {}
    repeated = []
    for tokens in references:
        counts = Counter(_ngrams(tokens, order))
        largest.update(counts)
        repeated += [entry for entry in counts.items() if entry[1] > 1]
    # Most n-grams occur once, so only the few others can have been overwritten by a smaller count.
    for ngram, count in repeated:
        if count > largest[ngram]:
            largest[ngram] = count
    return largest


def _matches(ngrams: Iterable[Hashable], ceilings: dict[Hashable, int]) -> int:
    found = Counter(filter(ceilings.__contains__, ngrams))
    return sum([1 if count == 1 else min(count, ceilings[ngram]) for ngram, count in found.items()])


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def rouge_l(answer: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """Returns the F1 of the longest common subsequence of words, against the reference that suits the answer best."""
    if not answer:
        return 0.0
    return max(2 * LCSseq.similarity(answer, words) / (len(answer) + len(words)) for words in references)
