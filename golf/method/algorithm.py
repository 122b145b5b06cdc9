"""The Algorithm interface."""
# ruff: noqa: B027 (the empty methods are optional hooks)

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from golf.compute.losses import check_loss
from golf.core.chat_format import ChatFormat
from golf.core.errors import UserError
from golf.core.types import Problem, Sampler
from golf.method.records import Group
from golf.method.rollouts import Rollouts
from golf.sampling.connection import call_counts


@dataclass
class Algorithm(ABC):
    """Turns one problem into a Group, whose rows the trainer takes a gradient on. A subclass needs only `run`.

    A subclass is a dataclass, and each of its fields is a setting: `method.<field>=value`.
    """

    name: str = ""  # in the plan, the report and the name of the run's folder
    sample_weight: float = 1.0  # a factor on the weight of every on-policy row
    learning_rate_scale = 1.0  # no setting: `after_step` may change it, for that step's update

    @abstractmethod
    async def run(self, problem: Problem, rollouts: Rollouts) -> Group:
        """Samples and grades through `rollouts`, and returns the group with its rows.

        A step's calls run at once, on copies of this object in other processes, so they must not change it.
        """

    def __post_init__(self) -> None:
        """Raises UserError for a bad setting. A subclass that extends it calls this one too."""

    def check(self, problems: Sequence[Problem]) -> None:
        """Runs once on the training data, before any model loads. Raises UserError if it cannot train on it."""

    async def before_training(self, sampler: Sampler, chat: ChatFormat, longest_row: int) -> None:
        """Runs in the driver at each start, with the model as it is then. It may change `state`."""

    async def measure(self, sampler: Sampler, chat: ChatFormat, longest_row: int) -> dict[str, float]:
        """Runs in the driver at each validation, and returns further metrics."""
        return {}

    def after_step(self, groups: Sequence[Group]) -> None:
        """Runs in the driver with each step's groups. It may change `state`, which later calls of `run` then see."""

    @cached_property
    def state(self) -> dict[str, Any]:
        """JSON values that last from step to step. A checkpoint holds each as `<key>.json`, so keys are words."""
        return {}

    def most_samples(self, n: int) -> tuple[int, int]:
        """Returns the most attempts and the most further answers that a group draws, for the plan."""
        return n, 0

    def unused_settings(self) -> Iterator[str]:
        """Yields the fields that the others' values leave without effect, so that setting one gets a warning."""
        yield from ()

    @property
    def injects(self) -> bool:
        """Whether it makes off-policy rows, which rules out a critic."""
        return False

    @property
    def reads_critiques(self) -> bool:
        """Whether it may ask for any, for the plan's count of calls."""
        return True

    @property
    def validates_by_loss(self) -> bool:
        """Whether validation measures the loss of its own rows, in place of grading the model's answers."""
        return False

    @property
    def teacher_decay(self) -> float | None:
        """Which weights score the rows' contexts: with None the old policy's, or else a moving average of them.

        Each step keeps this share of the average, so 1 is the initial model, frozen.
        """
        return None

    @property
    def trained_rounds(self) -> int:
        """The number of rounds, of n rows each, that the loss's constant denominator counts for a prompt."""
        return 1

    def _require(self, holds: object, key: str, rule: str) -> None:
        if not holds:
            raise UserError(f"method.{key}={getattr(self, key)} {rule}")

    def _require_choice(self, key: str, *choices: str) -> None:
        self._require(getattr(self, key) in choices, key, f"is not one of {', '.join(choices)}")

    def _require_counts(self, *keys: str) -> None:
        for key in keys:
            self._require(getattr(self, key) is None or getattr(self, key) >= 1, key, "must be 1 or more, or null")


async def run_group(algorithm: Algorithm, rollouts: Rollouts) -> Group:
    """Runs an algorithm on one problem, and checks that the trainer can take what it returns."""
    call_counts.set(rollouts.calls)  # each group runs in a task of its own
    group, name = await algorithm.run(rollouts.problem, rollouts), type(algorithm).__name__
    await rollouts.wait_for_other_groups()
    if not isinstance(group, Group):
        raise UserError(f"{name}.run must return a Group, and returned {type(group).__name__}.")
    for loss in {row.loss for row in group.rows}:
        check_loss(loss, algorithm)
    rows = []
    for row in group.rows if rollouts.settings.step else ():  # only training has rows; an endpoint gives no tokens
        if not all(part and isinstance(part[0], int) for part in (row.prompt, row.tokens, *row.contexts.values())):
            raise UserError(f"{name}.run returned a row with no tokens as its prompt, its answer or a context.")
        if any(part and len(part) != len(row.tokens) for part in (row.log_probs, row.mask)):
            raise UserError(f"{name}.run returned a row whose log_probs or mask is not as long as its tokens.")
        weight = row.weight * (1.0 if row.off_policy else algorithm.sample_weight)
        rows.append(replace(row, weight=weight, log_probs=row.log_probs or ()))
    return replace(group, rows=rows, drawn=rollouts.drawn, calls=rollouts.calls)
