"""What comes out of a group: a record of what happened, and the rows to train."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from golf.types import Grade, Message, Problem, Sample, Verdict


@dataclass(frozen=True)
class Round:
    """The answers to one prompt."""

    messages: Sequence[Message]
    prompt: Sequence[int]
    samples: Sequence[Sample]
    grades: Sequence[Grade]

    def joined(self, more: "Round") -> "Round":
        return replace(self, samples=[*self.samples, *more.samples], grades=[*self.grades, *more.grades])

    @property
    def verdicts(self) -> dict[int, Verdict]:
        """By index, for the samples that were graded. The others take no part in anything."""
        return {index: grade for index, grade in enumerate(self.grades) if isinstance(grade, Verdict)}

    @property
    def passed(self) -> list[int]:
        return [index for index, verdict in self.verdicts.items() if verdict.passed]

    @property
    def failed(self) -> list[int]:
        return [index for index, verdict in self.verdicts.items() if not verdict.passed]


@dataclass(frozen=True)
class Scaffold:
    """A passing refinement or target, as it is trained under the original prompt."""

    source: int  # its index among the refinements or targets
    text: str
    tokens: Sequence[int]
    score: float
    mask: Sequence[int] = ()


@dataclass(frozen=True)
class Row:
    round: int  # 0 for attempts and scaffolds, 1 for refinements; each is a group of its own
    prompt: Sequence[int]
    tokens: Sequence[int]
    score: float
    advantage: float
    log_probs: Sequence[float] = ()  # the sampler's; a scaffold has none under this prompt
    scaffold_prompt: Sequence[int] | None = None  # marks a scaffold: the prompt that it was sampled under
    carries_loss: bool = True
    mask: Sequence[int] = ()  # as in Sample

    @property
    def is_scaffold(self) -> bool:
        return self.scaffold_prompt is not None


@dataclass
class Group:
    problem: Problem
    attempts: Round
    refinements: Round | None = None
    targets: Round | None = None  # teachers' answers; the policy did not sample them
    no_room: bool = False  # the problem leaves no room in the prompt for even a part of an attempt
    scaffolds: dict[int, Scaffold] = field(default_factory=dict)  # by slot: the attempt that each replaces, if any
    rejections: dict[int, str] = field(default_factory=dict)  # why a passing candidate cannot be a scaffold
    rows: list[Row] = field(default_factory=list)

    @property
    def candidates(self) -> Round | None:
        """What scaffolds are taken from."""
        return self.refinements or self.targets

    @property
    def all_failed(self) -> bool:
        return bool(self.attempts.failed) and not self.attempts.passed

    @property
    def rounds(self) -> list[Round]:
        return [self.attempts, self.refinements] if self.refinements else [self.attempts]
