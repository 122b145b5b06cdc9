"""Teachers' answers in the data, which LUFFY and AMPO take as scaffolds in place of refinements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from golf.core.errors import UserError
from golf.core.types import Problem
from golf.method.injection import Injecting
from golf.method.records import Round
from golf.method.rollouts import Rollouts
from golf.tasks.rows import extra


@dataclass
class InjectingTargets(Injecting):
    """An algorithm whose scaffolds come from a column of the data."""

    targets: str = "target"  # the column, which holds a text, an assistant's message, or a list of either

    def __post_init__(self) -> None:
        super().__post_init__()
        rule = "needs the policy that wrote a scaffold, which is unknown for method.targets"
        self._require(self.ratio != "importance", "ratio", rule)

    @property
    def reads_critiques(self) -> bool:
        return False

    def check(self, problems: Sequence[Problem]) -> None:
        if not sum(len(self.target_texts(problem)) for problem in problems):
            raise UserError(
                f"this method takes its scaffolds from the column `{self.targets}`, which no training row fills. "
                "Add teachers' answers, name their column with method.targets, or use method=golf."
            )

    def target_texts(self, problem: Problem) -> list[str]:
        """A row of task=bleu that lacks the column has its references."""
        given = extra(problem.row, self.targets) or (problem.ground_truth if problem.task == "reference" else None)
        return [text for text in _texts(given, problem, self.targets) if text.strip()]

    async def graded_targets(self, rollouts: Rollouts) -> Round | None:
        """Returns None for a row without any."""
        texts = self.target_texts(rollouts.problem)
        return await rollouts.grade(texts) if texts else None


def _texts(value: Any, problem: Problem, column: str) -> list[str]:
    if value is None:
        return []
    if isinstance(value, str):
        return [value]
    if isinstance(value, Mapping) and isinstance(value.get("content"), str):
        return [value["content"]] if value.get("role", "assistant") == "assistant" else []
    if isinstance(value, list | tuple):
        return [text for item in value for text in _texts(item, problem, column)]
    raise UserError(f"{problem.row.origin}: `{column}` must hold a text, an assistant's message or a list of them.")
