"""The inject step: a passing refinement or teacher's answer joins the group as an off-policy scaffold."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, cast

from golf.compute.losses import POLICY, SHAPINGS
from golf.core.concurrency import finish_all
from golf.core.types import ScoringSampler
from golf.method.records import Group, Round, Row, Scaffold
from golf.method.rollouts import Rollouts
from golf.method.targets import Imitating


@dataclass
class Injecting(Imitating):
    """An algorithm with the `inject` step and its settings."""

    injection: str = "adaptive"
    success_threshold: float = 0.125
    hybrid_probability: float = 0.3
    margin: float = 0.05  # by which a candidate must beat the best attempt, under injection=margin
    scaffolds_per_group: int = 1
    selection: str = "random"
    scaffolds_in_baseline: bool = True  # false: attempts get the advantages that they would have had without one
    ratio: str = "probability"
    shaping: str = "saturating"
    shaping_constant: float = 0.1  # of `saturating`
    shaping_exponent: float = 0.5  # of `pow`
    scaffold_weight: float = 1.0
    _INJECTIONS: ClassVar[tuple[str, ...]] = ("adaptive", "hybrid", "always", "margin")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_choice("injection", *self._INJECTIONS)
        self._require_choice("selection", "random", "best", "likeliest")
        self._require_choice("ratio", "probability", "importance")
        self._require_choice("shaping", *SHAPINGS, "ppo")
        self._require(self.scaffolds_per_group >= 0, "scaffolds_per_group", "must not be negative")
        for key in ("success_threshold", "hybrid_probability"):
            self._require(0 <= getattr(self, key) <= 1, key, "must be between 0 and 1")
        for key in ("margin", "shaping_constant", "shaping_exponent"):
            self._require(getattr(self, key) > 0, key, "must be positive")

    @property
    def injects(self) -> bool:
        return self.scaffolds_per_group > 0

    def unused_settings(self) -> Iterator[str]:
        yield from super().unused_settings()
        is_read = dict.fromkeys(Injecting.__annotations__.keys() - {"scaffolds_per_group"}, True) | {
            "success_threshold": self.injection in ("adaptive", "hybrid"),
            "hybrid_probability": self.injection == "hybrid",
            "margin": self.injection == "margin",
            "ratio": self.shaping != "ppo",
            "shaping_constant": self.shaping == "saturating",
            "shaping_exponent": self.shaping == "pow",
        }
        yield from (key for key, read in is_read.items() if not (read and self.injects))

    def open_slots(self, attempts: Round, rollouts: Rollouts) -> list[int]:
        """Returns the failed attempts that scaffolds may replace, at random. It is empty if none is due."""
        # Rounded first, or 0.07 * 100 would need 8 passes.
        needed = math.ceil(round(self.success_threshold * len(attempts.verdicts), 9))
        due = (
            self.injection in ("always", "margin")
            or len(attempts.passed) < needed
            or (self.injection == "hybrid" and rollouts.rng.random() < self.hybrid_probability)
        )
        return rollouts.rng.sample(attempts.failed, min(self.scaffolds_per_group, len(attempts.failed)) if due else 0)

    async def inject(self, group: Group, slots: Sequence[int], rollouts: Rollouts) -> list[Row]:
        """Fills `slots` from the group's refinements or targets. Returns the first round's rows, with advantages."""
        attempts = {index: group.attempts.row(index) for index in group.attempts.verdicts}
        rows = dict(attempts)
        if slots:
            usable = await self._ranked(await self.find_scaffolds(group, rollouts), rollouts)
            group.scaffolds = dict(zip(slots, usable, strict=False))
            rows |= {slot: self._row(one, group) for slot, one in group.scaffolds.items()}
        rows = dict(zip(rows, rollouts.with_advantages(rows.values()), strict=True))
        if not self.scaffolds_in_baseline:
            unaided = zip(attempts, rollouts.with_advantages(attempts.values()), strict=True)
            rows |= {slot: row for slot, row in unaided if slot not in group.scaffolds}
        return list(rows.values())

    async def find_scaffolds(self, group: Group, rollouts: Rollouts) -> list[Scaffold]:
        """Returns the usable candidates. Where the policy's refinements hold none, it asks the refiner."""
        usable = await self.usable_scaffolds(group, rollouts)
        if not (usable or group.targets) and group.refinements and rollouts.refiner:
            group.targets = await rollouts.ask_refiner(group.refinements.messages)
            return await self.usable_scaffolds(group, rollouts) if group.targets else []
        return usable

    async def usable_scaffolds(self, group: Group, rollouts: Rollouts) -> list[Scaffold]:
        """Returns the successful candidates that may be scaffolds. `group.rejections` gets the reasons for the rest."""
        if not (candidates := group.candidates):
            return []
        origin = "refinement" if not group.targets else "refiner" if group.refinements else "teacher"
        indices = self._successful(group.attempts, candidates)
        made = await finish_all(self.make_target(group, candidates, index, origin, rollouts) for index in indices)
        group.rejections = {index: one for index, one in zip(indices, made, strict=True) if isinstance(one, str)}
        return [one for one in made if isinstance(one, Scaffold)]

    def _successful(self, attempts: Round, candidates: Round) -> list[int]:
        if self.injection != "margin":
            return candidates.passed
        best = max(verdict.score for verdict in attempts.verdicts.values())
        return [index for index, one in candidates.verdicts.items() if round(one.score - best, 9) >= self.margin]

    async def _ranked(self, usable: Sequence[Scaffold], rollouts: Rollouts) -> list[Scaffold]:
        """Returns them in order of preference, with ties at random."""
        shuffled = rollouts.rng.sample(usable, len(usable))
        if self.selection == "best":
            shuffled.sort(key=lambda scaffold: -scaffold.score)
        elif self.selection == "likeliest" and len(shuffled) > 1:
            texts = list(dict.fromkeys(scaffold.text for scaffold in shuffled))
            scores = await cast(ScoringSampler, rollouts.sampler).score(rollouts.problem.messages, texts)
            log_probs = dict(zip(texts, scores, strict=True))
            # For each token, or the shortest would always win.
            shuffled.sort(key=lambda scaffold: -log_probs[scaffold.text] / max(1, len(scaffold.tokens) - 1))
        return shuffled

    def _row(self, scaffold: Scaffold, group: Group) -> Row:
        sampled_under = group.refinements.prompt if group.refinements and scaffold.origin == "refinement" else None
        loss = POLICY if self.shaping == "ppo" else self.shaping
        return Row(
            group.attempts.prompt,
            scaffold.tokens,
            scaffold.score,
            mask=scaffold.mask,
            loss=loss,
            weight=self.scaffold_weight,
            origin=scaffold.origin,
            source=scaffold.source,
            contexts={"behaviour": sampled_under}
            if sampled_under and self.ratio == "importance" and loss != POLICY
            else {},
        )
