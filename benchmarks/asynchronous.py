"""Steps an hour and test accuracy on feedback.py's routing, with a slow judge, by `trainer.max_staleness`.

The judge is the task's own rule, which waits before each answer. Overrides after the flags go to every run.
"""

import argparse
import asyncio
import runpy
from pathlib import Path
from statistics import fmean

ROUTING = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "routing.py"))
RUN = ("golf_plus", 3e-4, "cosine")


async def grade(prompt: str, response: str, row: dict, seconds: float) -> dict:
    await asyncio.sleep(seconds)
    return ROUTING["grade"](prompt, response, row)


def main() -> None:
    from feedback import Study
    from feedback_report import interval

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds clinc150/")
    parser.add_argument("--seconds", type=float, default=3, help="that the judge takes for an answer")
    parser.add_argument("--staleness", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=24)
    parser.add_argument("--folder", type=Path, default=Path("GOLF/asynchronous"))
    args = parser.parse_intermixed_args()

    shared = [f"task='{Path(__file__).absolute()}:grade'", f"+tasks.custom.kwargs.seconds={args.seconds}"]
    shared += ["tasks.custom.concurrency=64", f"trainer.test_freq={args.steps}", *args.overrides]
    runs: dict[int, list[list[dict]]] = {staleness: [] for staleness in args.staleness}
    for seed in range(args.seeds):
        for staleness in runs:
            folder = args.folder.absolute() / f"{args.seconds:g}s_staleness{staleness}"
            study = Study("routing", folder, args.steps, [*shared, f"trainer.max_staleness={staleness}"])
            study.write_data(args.data)
            if not study.run(*RUN, seed):
                parser.exit(1, f"another process has a run in {folder}\n")
            runs[staleness].append(study.run_folder(*RUN, seed).read_metrics())

    print("| `max_staleness` | steps an hour | test accuracy | trainer idle | sampler idle |\n|---|---|---|---|---|")
    for staleness, seeds in runs.items():
        speeds = [3600 / fmean(line["timing_s/step"] for line in lines) for lines in seeds]
        scores = [lines[-1]["golf/val_reward"] for lines in seeds]
        step, trainer, sampler = (
            sum(line[key] for lines in seeds for line in lines)
            for key in ("timing_s/step", "perf/trainer_idle_s", "perf/sampler_idle_s")
        )
        speed = f"{fmean(speeds):.0f} ({min(speeds):.0f} to {max(speeds):.0f})"
        accuracy = f"{interval(scores)} ({', '.join(f'{score:.2f}' for score in scores)})"
        print(f"| {staleness} | {speed} | {accuracy} | {trainer / step:.0%} | {sampler / step:.0%} |")


if __name__ == "__main__":
    main()
