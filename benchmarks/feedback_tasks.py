"""The tasks of benchmarks/feedback.py: their data, their model and the settings that all methods share on them."""

import importlib
import json
import random
import sys
from dataclasses import dataclass
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"
CLINC = ("clinc150/train.jsonl", "clinc150/val.jsonl", "clinc150/test.jsonl")
RESTAURANTS = ("restaurants8k/train_2.json", None, "restaurants8k/test.json")


@dataclass(frozen=True)
class Model:
    overrides: tuple[str, ...]
    rates: tuple[float, ...]  # that tuning tries
    steps: int  # of 8 prompts, which for GRPO are 32 rollouts
    validation_problems: int
    test_problems: int


SMOLLM = Model(("data.max_prompt_length=200",), (3e-5, 1e-4, 3e-4), 24, 100, 200)
GRANITE = Model(
    (
        "actor_rollout_ref.model.path=ibm-granite/granite-4.0-350m",
        "actor_rollout_ref.actor.ppo_mini_batch_size=2",
        "trainer.max_rollouts=260",  # the step that reaches it is the last, so that a run has about 300
    ),
    *((2e-6, 5e-6, 1e-5, 1.5e-5), 9, 64, 64),
)


@dataclass(frozen=True)
class Task:
    example: str
    files: tuple[str | None, ...]  # under --data, for training, validation and test; none if the example makes its own
    answer_tokens: int
    model: Model
    checks: int = 1  # tests in a run
    score: str = "golf/val_reward"
    grader: str | None = "grade"  # None is task=if, with partial credit

    @property
    def overrides(self) -> list[str]:
        task = [f"task='{EXAMPLES / self.example}.py:{self.grader}'", "tasks.custom.concurrency=1"]
        task = task if self.grader else ["task=if", "tasks.instructions.partial_credit=true"]
        return [*task, f"data.max_response_length={self.answer_tokens}", *self.model.overrides]

    def splits(self, data: Path) -> dict[str, list[dict]]:
        sys.path.insert(0, str(EXAMPLES))  # one example may import another
        rows, held_out = importlib.import_module(self.example).rows, self.model.validation_problems
        if self.files:
            train, validation, test = (rows(data / name) if name else [] for name in self.files)
        else:
            train, validation, test = rows(1400)[:1200], [], rows(1400)[1200:]
        for part in (train, validation, test):
            random.Random(0).shuffle(part)
        if not validation:
            validation, train = train[:held_out], train[held_out:]
        return {"train": train, "val": validation[:held_out], "test": test[: self.model.test_problems]}


def write_rows(path: Path, rows: list[dict]) -> None:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))


_PASSED = "val-aux/custom/passed/mean"
TASKS = {
    "sql": Task("sql", (), 40, GRANITE, score=_PASSED),
    "booking": Task("booking", RESTAURANTS, 48, GRANITE, score=_PASSED),
    "calls": Task("calls", RESTAURANTS, 40, GRANITE, 3, _PASSED),
    "rules": Task("rules", CLINC, 32, GRANITE, score="val-aux/ifeval/prompt_strict/mean", grader=None),
    "routing": Task("routing", CLINC, 10, SMOLLM),
    "routing_by_critique": Task("routing", CLINC, 10, SMOLLM, grader="criticise"),
    "slots": Task("slots", RESTAURANTS, 12, SMOLLM),
    "keywords": Task("keywords", CLINC, 12, SMOLLM),
}
