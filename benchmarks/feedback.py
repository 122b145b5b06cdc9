"""Compares methods on public data, through `golf train`. Needs the `benchmark` extra.

Every method is tuned in the same way on validation problems, and then runs on other seeds against the test problems.
One that is named with a rate, as in `--methods grpo,golf_plus:3e-4`, takes that with a cosine decay and is not tuned.
The same command goes on where it stopped, and several may share a folder. Overrides after the flags go to every run.
"""

import argparse
import json
import random
import runpy
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from feedback_report import Curve, curve_of, draw, table

from golf.core.errors import UserError
from golf.core.settings import format_overrides
from golf.run.folder import RunFolder

ROOT = Path(__file__).parents[1]
METHODS = {name: name for name in ("grpo", "golf_plus", "sdpo")} | {
    "supervised": f"{ROOT}/benchmarks/supervised.py:Supervised"
}
# For each task: its files under --data for training, validation and test, and the most tokens of an answer.
TASKS = {
    "routing": ("clinc150/train.jsonl", "clinc150/val.jsonl", "clinc150/test.jsonl", 10),
    "slots": ("restaurants8k/train_2.json", None, "restaurants8k/test.json", 12),
    "keywords": ("clinc150/train.jsonl", "clinc150/val.jsonl", "clinc150/test.jsonl", 12),
}
VALIDATION_PROBLEMS, TEST_PROBLEMS, TUNING_SEED = 100, 200, 100
RATES = (3e-5, 1e-4, 3e-4)
SHARED = (
    *("hardware=cpu", "precision=auto", "tasks.custom.concurrency=1", "data.max_prompt_length=200"),
    *("data.train_batch_size=8", "actor_rollout_ref.rollout.n=4", "trainer.save_freq=-1"),
)


@dataclass(frozen=True)
class Study:
    task: str
    folder: Path
    steps: int
    overrides: Sequence[str]

    def write_data(self, data: Path) -> None:
        rows = runpy.run_path(str(ROOT / "examples" / f"{self.task}.py"))["rows"]
        train, validation, test = (rows(data / name) if name else [] for name in TASKS[self.task][:3])
        for part in (train, validation, test):
            random.Random(0).shuffle(part)
        if not validation:
            validation, train = train[:VALIDATION_PROBLEMS], train[VALIDATION_PROBLEMS:]
        self.folder.mkdir(parents=True, exist_ok=True)
        for name, part in [("train", train), ("val", validation[:VALIDATION_PROBLEMS]), ("test", test[:TEST_PROBLEMS])]:
            if not (path := self.folder / f"{name}.jsonl").exists():
                path.write_text("".join(json.dumps(row) + "\n" for row in part))

    def run_folder(self, method: str, rate: float, schedule: str, seed: int) -> RunFolder:
        return RunFolder(self.folder / f"{method}_{rate:g}_{schedule}_{self.steps}steps_seed{seed}")

    def run(self, method: str, rate: float, schedule: str, seed: int) -> Curve | None:
        """Returns None while another process has the run."""
        tuning = seed == TUNING_SEED
        folder = self.run_folder(method, rate, schedule, seed)
        settings = {
            "task": f"{ROOT}/examples/{self.task}.py:grade",
            "method": METHODS[method],
            "seed": seed,
            "data.train_files": self.folder / "train.jsonl",
            "data.val_files": self.folder / ("val.jsonl" if tuning else "test.jsonl"),
            "data.max_response_length": TASKS[self.task][3],
            "actor_rollout_ref.actor.optim.lr": rate,
            "actor_rollout_ref.actor.optim.lr_scheduler_type": schedule,
            "trainer.total_training_steps": self.steps,
            "trainer.test_freq": self.steps if tuning or method == "supervised" else self.steps // 4,
            "trainer.val_before_train": False,
            "trainer.default_local_dir": folder.path,
        }
        try:
            with RunFolder(folder.path / "claim").locked():
                if len(folder.read_metrics()) < self.steps:
                    arguments = [*SHARED, *format_overrides(settings), *self.overrides]
                    subprocess.run([sys.executable, "-m", "golf", "train", *arguments], check=True, stdout=sys.stderr)
        except UserError:
            return None
        return curve_of(folder.read_metrics())

    def tune(self, method: str) -> tuple[float, str] | None:
        """Tries each rate with a cosine decay, and the best of them without. Ties go to what was tried first."""
        found = {(rate, "cosine"): self.run(method, rate, "cosine", TUNING_SEED) for rate in RATES}
        if all(found.values()):
            rate, _ = max(found, key=lambda setting: found[setting][-1].score)
            found[rate, "constant"] = self.run(method, rate, "constant", TUNING_SEED)
        if not all(found.values()):
            return None
        scores = {setting: curve[-1].score for setting, curve in found.items()}
        print(
            f"{method}, on validation: " + ", ".join(f"{rate:g} {how} {one:.2f}" for (rate, how), one in scores.items())
        )
        return max(scores, key=scores.__getitem__)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=lambda text: text.split(","), help=f"one or more of {','.join(TASKS)}")
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds clinc150/ and restaurants8k/")
    parser.add_argument("--methods", type=lambda text: text.split(","), default=list(METHODS))
    parser.add_argument("--seeds", type=int, default=5, help="how many; 0 only tunes")
    parser.add_argument("--steps", type=int, default=24, help="of 8 prompts, which for GRPO are 32 rollouts")
    parser.add_argument("--folder", type=Path, default=Path("GOLF/feedback"))
    args = parser.parse_intermixed_args()
    if unknown := set(args.tasks) - set(TASKS):
        parser.error(f"there is no task {unknown.pop()}")

    curves_by_task = {}
    for task in args.tasks:
        study = Study(task, args.folder.absolute() / task, args.steps, args.overrides)
        study.write_data(args.data)
        named = (method.partition(":") for method in args.methods)
        chosen = {method: (float(rate), "cosine") if rate else study.tune(method) for method, _, rate in named}
        curves: dict[str, list[Curve | None]] = {method: [] for method in chosen}
        for seed in range(args.seeds):  # seed by seed, so that a slow spell of the machine falls on every method
            for method, setting in chosen.items():
                curves[method].append(setting and study.run(method, *setting, seed))
        if not all(map(all, curves.values())):
            print(f"Other processes still have some runs of {task}. The same command reports once they have ended.")
        elif args.seeds:
            print(f"\n{task}\n\n{table(curves, chosen)}\n")
            curves_by_task[task] = curves
    if curves_by_task:
        draw(curves_by_task, args.folder / "scores.png")


if __name__ == "__main__":
    main()
