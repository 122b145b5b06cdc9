"""Breaks a run again and again, resumes it each time, and compares its end with that of an unbroken run."""

import argparse
import shutil
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))  # for the tests' helpers

from golf.run.folder import RunFolder
from tests.engine.faults import Fault, NeverStruck, train_with
from tests.support import tiny
from tests.support.runs import assert_same_run, golf, write_lines

STEPS = 30
_PLUS = ["method=golf_plus", "precision=float32"]
_AHEAD = ["trainer.max_staleness=1"]
RUNS = {"golf": [], "golf_plus": _PLUS, "golf_async": _AHEAD, "golf_plus_async": [*_PLUS, *_AHEAD]}
FAULTS = [
    Fault("kill group", r"validating, 1/\d+ groups"),
    # The best model's, while validation still improves often.
    Fault("kill driver", "file best.partial/actor/model_*", 3),
    Fault("kill group", "rename best"),
    Fault("kill driver", "rename best.partial"),
    Fault("kill group", "delete best.previous", 1),
    Fault("kill driver", "sampling and grading, 1/2 groups", 1),
    Fault("kill group", "sampling and grading, 0/2 groups", 4),
    Fault("kill driver", "updating", 1),
    Fault("kill group", "syncing weights", 4),
    Fault("kill driver", r"rename groups/step_\d+.jsonl.partial", 1),
    Fault("kill group", "open metrics.jsonl", 2),
    Fault("kill driver", r"validating, 2/\d+ groups", 3),
    Fault("kill group", "file global_step_*.partial/actor/optim_*", 1),
    Fault("kill driver", r"rename global_step_\d+.partial/checksums.json.partial", 1),
    Fault("kill group", r"rename global_step_\d+.partial", 1),
    Fault("kill driver", "rename latest_checkpointed_iteration.txt.partial", 1),
    Fault("kill group", "rename metrics.jsonl.partial"),  # while resuming
    Fault("kill driver", r"rename global_step_\d+", 1),
    Fault("kill group", r"delete global_step_\d+.partial", 1),
    Fault("kill driver", "starting the workers and loading the model"),
    Fault("kill worker", "sampling and grading, 1/2 groups", 1),
    Fault("ctrl-c", "updating", 1),
    Fault("terminate group", "sampling and grading, 1/2 groups", 1),
    Fault("ctrl-c twice", "updating", 1),
    Fault("kill driver", "shutting down"),
]


def write_task(folder: Path) -> list[str]:
    """A dense reward and a low rate, so that every step moves the weights."""
    (folder / "reward.py").write_text(
        "def reward(prompt, response, row):\n    return response.split().count('a') / 8, 'say a'\n"
    )
    rows = [{"prompt": "say" + " b" * count} for count in range(8)]
    return [
        *("hardware=cpu", f"task={folder}/reward.py:reward", "tasks.custom.concurrency=1"),
        f"actor_rollout_ref.model.path={tiny.save(tiny.tiny_model(), folder / 'model')}",
        f"data.train_files={write_lines(folder / 'train.jsonl', rows)}",
        f"data.val_files={write_lines(folder / 'val.jsonl', rows[:4])}",
        *("data.max_response_length=8", "actor_rollout_ref.rollout.val_kwargs.n=8"),
        *("actor_rollout_ref.actor.optim.lr=1e-4", f"trainer.total_training_steps={STEPS}"),
        *("trainer.test_freq=2", "trainer.save_freq=3", "trainer.max_actor_ckpt_to_keep=2"),
    ]


def asynchronous(fault: Fault) -> Fault:
    """Such a run does not count its groups as they are sampled, and has a sampler to lose."""
    if fault.at == "sampling and grading, 0/2 groups":
        return replace(fault, action="kill sampler", at="updating")
    return replace(fault, at="sampling and grading") if fault.at.startswith("sampling") else fault


def break_and_resume(name: str, folder: Path, overrides: list[str]) -> None:
    folder.mkdir(parents=True)
    task, unbroken, broken = [*write_task(folder), *RUNS[name], *overrides], folder / "unbroken", folder / "broken"
    golf("train", *task, f"trainer.default_local_dir={unbroken}")

    def compare() -> None:
        difference = assert_same_run(broken, unbroken, STEPS)
        assert RunFolder(broken).saved_steps() == RunFolder(unbroken).saved_steps()
        assert RunFolder(broken).best_record() == RunFolder(unbroken).best_record()
        assert (broken / "report.html").exists()
        print(f"{name}: the records are the same, and the weights differ by {difference:g}", flush=True)

    for fault in map(asynchronous, FAULTS) if name.endswith("async") else FAULTS:
        try:
            train_with(fault, broken, *task)
        except NeverStruck:  # the run ended first, so the fault gets a new one
            compare()
            shutil.rmtree(broken)
            train_with(fault, broken, *task)
        print(f"{name:16}{fault.action:17}{fault.at:58}saved: {RunFolder(broken).saved_steps()}", flush=True)
    golf("train", *task, f"trainer.default_local_dir={broken}")
    compare()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("--only", nargs="+", choices=RUNS, default=list(RUNS), help=f"each takes {len(FAULTS)} faults")
    args = parser.parse_intermixed_args()
    for name in args.only:
        break_and_resume(name, args.folder.absolute() / name, args.overrides)


if __name__ == "__main__":
    main()
