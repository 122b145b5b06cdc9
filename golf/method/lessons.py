"""What the failed tries at one problem have shown, as a prompt and as biases for the next try."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence

from golf.core.types import Message, Sample, Verdict
from golf.method.fault_places import culprits, quotes, without_culprits
from golf.method.rollouts import Rollouts

# Added to logits. A small model often overlooks a critique, and these make it try what that names.
_BANNED = -100.0  # a token that has failed at this very place; vLLM takes no lower bias
_OFFERED = 5.0  # at the fault, the start of a name that the critique offers
_OBJECTED_TO = -5.0  # from there on, the start of a name that a critique has objected to


class Lessons:
    def __init__(self, rollouts: Rollouts, show_critiques: bool, request: str | None, *critiques: str):
        self._rollouts, self._show_critiques, self._request = rollouts, show_critiques, request
        self._critiques = list(critiques) if show_critiques else []
        self._objections: dict[int, float] = {}
        self._banned: dict[tuple[int, ...], set[int]] = defaultdict(set)  # by the tokens before them

    def read(self, sample: Sample, verdict: Verdict) -> None:
        if self._show_critiques:
            self._critiques.append(without_culprits(verdict.feedback, sample))
            self._objections |= self._first_tokens(culprits(verdict.feedback, sample), _OBJECTED_TO)

    def ban(self, sample: Sample, cut: int) -> None:
        self._banned[tuple(sample.tokens[:cut])].update(sample.tokens[cut : cut + 1])

    def biases(self, sample: Sample, verdict: Verdict, cut: int | None) -> dict[str, dict[int, float]]:
        """Bans the token at the cut, if there is one. Returns the biases of ResumedSampling for a try from there."""
        offers: dict[int, float] = {}
        if cut is not None:
            self.ban(sample, cut)
            critique = without_culprits(verdict.feedback, sample) if self._show_critiques else ""
            offers = self._first_tokens(quotes(critique), _OFFERED)
        bans = dict.fromkeys(sorted(self._banned[tuple(sample.tokens[: cut or 0])]), _BANNED)
        return {"bias": self._objections | offers | bans, "later_bias": dict(self._objections)}

    def prompt(self) -> Sequence[Message]:
        """Puts the latest critiques that fit before the problem. A small model that saw its failure would repeat it."""
        messages, chat = self._rollouts.problem.messages, self._rollouts.chat
        last = max((place for place, message in enumerate(messages) if message["role"] == "user"), default=0)
        lines = [*dict.fromkeys(line for critique in self._critiques for line in critique.splitlines() if line.strip())]

        def showing(count: int) -> Sequence[Message]:
            paragraphs = (
                chat.as_plain_text("\n".join(lines[len(lines) - count :])),
                messages[last]["content"],
                self._request,
            )
            told = {**messages[last], "content": "\n\n".join(filter(None, paragraphs))}
            return [*messages[:last], told, *messages[last + 1 :]]

        counts, limit = range(len(lines) + 1), self._rollouts.settings.max_prompt_tokens
        fitting = bisect.bisect(counts, limit, key=lambda count: len(chat.prompt_tokens(showing(count))))
        return showing(fitting - 1) if fitting else messages

    def _first_tokens(self, names: Iterable[str], bias: float) -> dict[int, float]:
        spellings = (self._rollouts.chat.answer_tokens(space + name) for name in names for space in ("", " "))
        return {tokens[0]: bias for tokens in spellings if tokens}
