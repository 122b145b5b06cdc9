"""Compares methods on the tasks of feedback_tasks.py, through `golf train`. Needs the `benchmark` extra.

Every method is tuned in the same way on validation problems, and then runs on other seeds against the test problems.
One that is named with a rate, as in `--methods grpo,golf_plus:3e-4` or `grpo:3e-4:constant`, is not tuned.
The same command goes on where it stopped, and several may share a folder. Overrides after the flags go to every run.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from feedback_report import Curve, curve_of, table
from feedback_tasks import TASKS, write_rows

from golf.core.errors import UserError
from golf.core.settings import format_overrides
from golf.run.folder import RunFolder

HERE = Path(__file__).parent.absolute()
METHODS = {
    **{name: {"method": name} for name in ("grpo", "golf_plus", "golf", "sdpo")},
    # Controls. `pasted` is told the critiques that recur in golf_plus's first run, and is tested before its one step.
    "no_critique": {"method": "golf_plus", "method.show_critiques": False},
    "random_place": {"method": f"{HERE}/controls.py:RandomPlace"},
    "labelled": {"method": f"{HERE}/controls.py:Labelled"},  # for booking alone
    "pasted": {
        "method": "grpo",
        "trainer.val_before_train": True,
        "trainer.test_freq": -1,
        "trainer.total_training_steps": 1,
    },
}
TUNING_SEED = 100
SHARED = (
    *("hardware=cpu", "precision=auto", "data.train_batch_size=8", "actor_rollout_ref.rollout.n=4"),
    *("trainer.save_freq=-1", "actor_rollout_ref.actor.checkpoint.save_contents=[model]"),
)
PASTED_LINES = 8


@dataclass(frozen=True)
class Study:
    task: str
    folder: Path
    steps: int
    overrides: Sequence[str]

    def write_data(self, data: Path) -> None:
        for name, rows in TASKS[self.task].splits(data).items():
            write_rows(self.folder / f"{name}.jsonl", rows)

    def run_folder(self, method: str, rate: float, schedule: str, seed: int) -> RunFolder:
        return RunFolder(self.folder / f"{method}_{rate:g}_{schedule}_{self.steps}steps_seed{seed}")

    def run(self, method: str, rate: float, schedule: str, seed: int) -> Curve | None:
        """Returns None while another process has the run."""
        task, tuning = TASKS[self.task], seed == TUNING_SEED
        folder = self.run_folder(method, rate, schedule, seed)
        test = self.with_critiques(rate, schedule) if method == "pasted" else self.folder / "test.jsonl"
        settings = {
            "seed": seed,
            "data.train_files": self.folder / "train.jsonl",
            "data.val_files": self.folder / "val.jsonl" if tuning else test,
            "actor_rollout_ref.actor.optim.lr": rate,
            "actor_rollout_ref.actor.optim.lr_scheduler_type": schedule,
            "trainer.total_training_steps": self.steps,
            "trainer.test_freq": self.steps if tuning else self.steps // task.checks,
            "trainer.val_before_train": False,
            "trainer.default_local_dir": folder.path,
            **METHODS[method],
        }
        try:
            with RunFolder(folder.path / "claim").locked():
                if not (done := folder.path / "claim" / "done").exists():
                    arguments = [*SHARED, *task.overrides, *format_overrides(settings), *self.overrides]
                    subprocess.run([sys.executable, "-m", "golf", "train", *arguments], check=True, stdout=sys.stderr)
                    done.touch()
        except UserError:
            return None
        return curve_of(folder.read_metrics(), task.score)

    def with_critiques(self, rate: float, schedule: str) -> Path:
        """Writes the test problems with the commonest lines of the critiques that repairs were shown before them."""
        files = (self.run_folder("golf_plus", rate, schedule, 0).path / "groups").glob("*.jsonl")
        lines: Counter[str] = Counter()
        for group in (json.loads(line) for file in sorted(files) for line in file.read_text().splitlines()):
            for repair in group.get("repairs", ())[-1:]:
                lines.update(repair["prompt"][-1]["content"].removesuffix(group["prompt"][-1]["content"]).split("\n"))
        if not (notes := "\n".join(line for line, count in lines.most_common(PASTED_LINES) if line and count > 1)):
            sys.exit("`pasted` needs seed 0 of golf_plus at the same rate, with critiques that recur.")
        rows = [json.loads(line) for line in (self.folder / "test.jsonl").read_text().splitlines()]
        for row in rows:
            request, key = (row, "prompt") if isinstance(row["prompt"], str) else (row["prompt"][-1], "content")
            request[key] = f"{notes}\n\n{request[key]}"
        write_rows(path := self.folder / "test_with_critiques.jsonl", rows)
        return path

    def tune(self, method: str) -> tuple[float, str] | None:
        """Tries each rate with a cosine decay, and the best of them without. Ties go to what was tried first."""
        rates = TASKS[self.task].model.rates
        found = {(rate, "cosine"): self.run(method, rate, "cosine", TUNING_SEED) for rate in rates}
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
    parser.add_argument("--methods", type=lambda text: text.split(","), default=["grpo", "golf_plus"])
    parser.add_argument("--seeds", type=int, default=3, help="how many; 0 only tunes")
    parser.add_argument("--steps", type=int, help="of 8 prompts; by default 9 for Granite and 24 for SmolLM2")
    parser.add_argument("--folder", type=Path, default=Path("GOLF/feedback"))
    args = parser.parse_intermixed_args()
    named = {name: setting for name, *setting in (method.split(":") for method in args.methods)}
    if unknown := (set(args.tasks) - set(TASKS)) | (named.keys() - METHODS.keys()):
        parser.error(f"there is no task or method {unknown.pop()}")

    for task in args.tasks:
        study = Study(task, args.folder.absolute() / task, args.steps or TASKS[task].model.steps, args.overrides)
        study.write_data(args.data)
        chosen = {
            method: (float(setting[0]), [*setting, "cosine"][1]) if setting else study.tune(method)
            for method, setting in named.items()
        }
        curves: dict[str, list[Curve | None]] = {method: [] for method in chosen}
        for seed in range(args.seeds):  # seed by seed, so that a slow spell of the machine falls on every method
            for method, setting in chosen.items():
                curves[method].append(setting and study.run(method, *setting, seed))
        if not all(map(all, curves.values())):
            print(f"Other processes still have some runs of {task}. The same command reports once they have ended.")
        elif args.seeds:
            print(f"\n{task}\n\n{table(curves, chosen)}\n")


if __name__ == "__main__":
    main()
