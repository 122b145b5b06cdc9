"""What an algorithm makes of a problem: a record of what happened, and the rows to train."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from golf.compute.losses import LOSSES, POLICY
from golf.core.types import (
    Grade,
    Message,
    NotApplicable,
    NoVerdict,
    Problem,
    Sample,
    Unjudgeable,
    Verdict,
)

#: Who can have written a row, and who accepted it for training.
ORIGINS = {
    **dict.fromkeys(("attempt", "refinement", "repair", "refiner", "correction", "teacher"), "the grader"),
    **dict.fromkeys(("log", "user_correction"), "a user"),
    "demonstration": "the data",
    "general": "nobody, since it is only held in place",
    "algorithm": "the algorithm",
}
_FROM_FEEDBACK = ("refinement", "repair", "refiner", "correction", "log", "user_correction")


@dataclass(frozen=True)
class Row:
    """One sequence to train: the loss covers `tokens`, which follow `prompt`."""

    prompt: Sequence[int]
    tokens: Sequence[int]
    score: float = 0.0
    advantage: float = 0.0
    log_probs: Sequence[float] = ()  # the sampler's, under this prompt; an off-policy row has none
    mask: Sequence[int] = ()  # as in Sample
    loss: str | None = POLICY  # the name of a registered loss; with None the row shows in metrics only
    weight: float = 1.0  # a factor on its loss
    #: Other prompts, by name. The loss gets the old policy's log-probs of `tokens` under each.
    contexts: Mapping[str, Sequence[int]] = field(default_factory=dict)
    round: int = 0  # verl's advantage estimators compare a problem's rows within each round
    origin: str = "algorithm"  # who wrote its tokens: a key of ORIGINS
    source: int | None = None  # its answer's index among those of that origin

    @property
    def off_policy(self) -> bool:
        return not self.log_probs

    @property
    def owes_to_feedback(self) -> bool:
        """Whether it would not be trained without a critique, a correction or a user's rating."""
        return self.origin in _FROM_FEEDBACK or (self.origin == "attempt" and bool(self.contexts))

    @property
    def signal(self) -> float:
        """Roughly how hard it pulls: its weight, times its tokens, times any advantage that its loss multiplies by."""
        if self.loss is None:
            return 0.0
        by_advantage = self.loss == POLICY or LOSSES[self.loss].needs_advantage
        return abs(self.weight * (self.advantage if by_advantage else 1)) * (sum(self.mask) or len(self.tokens))


@dataclass(frozen=True)
class Round:
    """The graded answers to one prompt."""

    messages: Sequence[Message]
    prompt: Sequence[int]  # the tokens of `messages`
    samples: Sequence[Sample]
    grades: Sequence[Grade]
    origin: str = "attempt"

    def joined(self, more: "Round") -> "Round":
        return replace(self, samples=[*self.samples, *more.samples], grades=[*self.grades, *more.grades])

    @property
    def verdicts(self) -> dict[int, Verdict]:
        """The verdicts by index of their sample. One that the grader failed on takes no part in anything.

        An answer that itself made the grader fail stands here with the lowest score, and 0 at most.
        """
        lowest = min([0.0, *(grade.score for grade in self.grades if isinstance(grade, Verdict))])
        last = Verdict(lowest, False, "The answer could not be graded.", score_only=True)
        ranked = (last if isinstance(grade, Unjudgeable) else grade for grade in self.grades)
        return {index: grade for index, grade in enumerate(ranked) if isinstance(grade, Verdict)}

    @property
    def failures(self) -> list[NoVerdict]:
        return [grade for grade in self.grades if isinstance(grade, NoVerdict)]

    @property
    def is_incomplete(self) -> bool:
        """Whether the grader's own failure has left an answer out."""
        return any(not isinstance(failure, NotApplicable | Unjudgeable) for failure in self.failures)

    @property
    def passed(self) -> list[int]:
        return [index for index, verdict in self.verdicts.items() if verdict.passed]

    @property
    def failed(self) -> list[int]:
        return [index for index, verdict in self.verdicts.items() if not verdict.passed]

    @property
    def owed(self) -> list[int]:
        """The answers whose critiques a model has yet to write."""
        return [index for index, verdict in self.verdicts.items() if verdict.provisional]

    def row(self, index: int) -> Row:
        """Returns a graded sample as a row with the policy loss, and no advantage yet."""
        sample = self.samples[index]
        score = self.verdicts[index].score
        return Row(
            self.prompt, sample.tokens, score, 0.0, sample.log_probs, sample.mask, origin=self.origin, source=index
        )

    def rows(self) -> list[Row]:
        return [self.row(index) for index in self.verdicts]


@dataclass(frozen=True)
class Scaffold:
    """A whole answer that passed, as it is trained under the original prompt. `golf.method.targets` makes them."""

    source: int  # its index in its round
    text: str
    tokens: Sequence[int]
    score: float
    mask: Sequence[int] = ()
    origin: str = "refinement"  # who wrote it


@dataclass(frozen=True)
class Repair:
    """One try at mending a failed answer: the place that it went on from, and the round of its one new answer."""

    kept: int  # characters of its text that the answer before it had written
    kept_tokens: int
    answers: Round
    rejected: str = ""  # why it is no target, though it passed
    earlier: Sample | None = None  # the attempt or the try that it went on from


@dataclass
class Group:
    """All that happened to one problem. The trainer takes `rows`; the rest goes to the metrics and the report."""

    problem: Problem
    attempts: Round
    refinements: Round | None = None
    targets: Round | None = None  # teachers' answers, or the refiner's; the policy did not sample them
    no_room: bool = False  # the problem leaves no room in a refinement prompt for even a part of an attempt
    scaffolds: dict[int, Scaffold] = field(default_factory=dict)  # by slot: the attempt that each replaces, if any
    rejections: dict[int, str] = field(default_factory=dict)  # why a passing candidate cannot be a scaffold
    rows: list[Row] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)  # each is logged as method/<name>, averaged over groups
    drawn: Sequence[Round] = ()  # every round that was sampled, kept or not; the trainer fills it in
    calls: Mapping[str, int] = field(default_factory=dict)  # to other models; likewise
    repairs: list[Repair] = field(default_factory=list)

    @property
    def candidates(self) -> Round | None:
        """The round that scaffolds are taken from."""
        return self.targets or self.refinements

    @property
    def complaint(self) -> str:
        """What a log has said against a reply to this problem."""
        return self.problem.logged.complaint if self.problem.logged else ""

    @property
    def critiques(self) -> list[str]:
        """That, and what the grader has said of the failed attempts and repairs, each once."""
        rounds = [self.attempts, *(repair.answers for repair in self.repairs)]
        said = [self.complaint, *(one.verdicts[index].feedback for one in rounds for index in one.failed)]
        return [*dict.fromkeys(filter(None, said))]

    @property
    def all_failed(self) -> bool:
        return bool(self.attempts.failed) and not self.attempts.passed

    @property
    def later_rounds(self) -> list[Round]:
        """All that was sampled beyond the attempts: refinements, repairs, and an algorithm's own rounds."""
        attempts = {*map(id, self.attempts.samples)}
        return [one for one in self.drawn if attempts.isdisjoint(map(id, one.samples))]

    @property
    def rounds(self) -> list[Round]:
        return [self.attempts, self.refinements] if self.refinements else [self.attempts]
