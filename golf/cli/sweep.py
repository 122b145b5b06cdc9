"""`golf train --multirun`: a run for each combination of Hydra's sweep, each in a folder and a process of its own."""

import argparse
import hashlib
import logging
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice, product
from pathlib import Path
from statistics import fmean, stdev

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from golf.config.files import compose_with_file
from golf.core.errors import RunFailed, UserError
from golf.core.privacy import hide_secrets
from golf.core.settings import TEXT_SETTINGS, format_overrides, names_a_path
from golf.evaluation.table import aligned
from golf.report import summary
from golf.report.page import write_report
from golf.report.runs import read_runs

logger = logging.getLogger(__name__)
MAX_RUNS = 1000
_NAMES = ("trainer.default_local_dir", "trainer.experiment_name")
_PLAIN = re.compile(r"[\w.+-]{1,40}", re.ASCII)


def sweep(args: argparse.Namespace) -> None:
    """A run that fails does not stop the others. The same command resumes them all."""
    if args.print_config or args.rehearse:
        raise UserError("--multirun goes with --dry-run or --preview, and with no other check.")
    choices = [_choices(argument) for argument in args.overrides]
    swept, fixed = [one for one in choices if len(one) > 1], [one[0] for one in choices if len(one) == 1]
    keys = [_key(one[0]) for one in swept]
    if not swept or set(keys) & set(_NAMES):
        raise UserError("--multirun needs a setting with several values, as in seed=0,1,2. It names the runs itself.")
    jobs = [*islice(product(*swept), MAX_RUNS + 1)]
    if len(jobs) > MAX_RUNS:
        raise UserError(f"a sweep may have {MAX_RUNS:,} runs.")
    folder = _sweep_folder(args.config, fixed, jobs[0], keys)
    places = {job: folder / _run_name(job, keys) for job in jobs}

    def overrides(job: tuple[str, ...]) -> list[str]:
        names = dict(zip(_NAMES, (places[job], f"{folder.name}_{places[job].name}"), strict=True))
        return [*fixed, *job, *format_overrides(names)]

    for job in jobs:  # so that a mistake in the last is found before the first has trained
        compose_with_file(args.config, overrides(job))
    flags = ["--dry-run"] * args.dry_run + [f"--preview={args.preview}"] * bool(args.preview)
    failed = []
    for number, job in enumerate(jobs, 1):
        logger.info("run %d of %d: %s", number, len(jobs), " ".join(job))
        command = [sys.executable, "-m", "golf", "train", *overrides(job), *flags]
        command += [f"--config={args.config}"] * bool(args.config)
        with subprocess.Popen(command, stdout=None if flags else sys.__stderr__) as process:
            try:
                failed += [" ".join(job)] * bool(process.wait())
            except KeyboardInterrupt:  # the run has had it too, and is saving
                process.wait()
                raise
    if not flags and (started := {job: place for job, place in places.items() if (place / "metrics.jsonl").exists()}):
        write_report([*started.values()], folder / "report.html")
        print(hide_secrets(_table(started, keys)), folder / "report.html", sep="\n\n")
    if failed:
        raise RunFailed(f"{len(failed)} of {len(jobs)} runs did not end: {'; '.join(failed)}")


def _choices(argument: str) -> list[str]:
    """A text, or a file's name, keeps its commas."""
    if _key(argument) in TEXT_SETTINGS or names_a_path(argument.partition("=")[2]):
        return [argument]
    try:
        parsed = OverridesParser.create().parse_override(argument)
        if not parsed.is_sweep_override():
            return [argument]
        if len([*islice(parsed.sweep_iterator(), MAX_RUNS + 1)]) > MAX_RUNS:
            raise UserError(f"a sweep may have {MAX_RUNS:,} runs.")
        (jobs,) = BasicSweeper.split_arguments([parsed], None)
    except (HydraException, UnicodeError):
        return [argument]  # our own grammar may read it, and otherwise names the mistake
    return [*dict.fromkeys(job[0] for job in jobs)]


def _key(argument: str) -> str:
    return argument.partition("=")[0].lstrip("+")


def _short(key: str, keys: Sequence[str]) -> str:
    last = key.rpartition(".")[2]
    return last if sum(other.rpartition(".")[2] == last for other in keys) == 1 else key


def _run_name(job: Sequence[str], keys: Sequence[str]) -> str:
    def spelt(value: str) -> str:
        digest = hashlib.sha256(value.encode(errors="replace")).hexdigest()[:6]
        return (
            value
            if _PLAIN.fullmatch(value)
            else f"{re.sub(r'[^A-Za-z0-9.]+', '-', hide_secrets(value))[-24:]}-{digest}"
        )

    return "_".join(f"{_short(_key(one), keys)}-{spelt(one.partition('=')[2])}" for one in job)


def _sweep_folder(file: Path | None, fixed: Sequence[str], first: Sequence[str], keys: Sequence[str]) -> Path:
    """It depends on which keys are swept and not on their values, so that a sweep can be widened later."""
    run = compose_with_file(file, [*fixed, *first])
    usual = Path(run.config.trainer.default_local_dir)
    if run.user_keys & set(_NAMES):
        return usual
    return usual.with_name("_".join(["sweep", run.config.task, *(_short(key, keys) for key in keys)]))


def _table(places: dict[tuple[str, ...], Path], keys: Sequence[str]) -> str:
    runs, by_setting = read_runs([*places.values()]), defaultdict[tuple[str, ...], list[float]](list)
    rows = [
        [*(_short(key, keys) for key in keys), "validation", "change, at 95%", *map(str.lower, summary.totals(runs[0]))]
    ]
    for job, run in zip(places, runs, strict=True):
        score, values = summary.score_of(run), [one.partition("=")[2] for one in job]
        rows.append([*values, str(score or "-"), score.change if score else "", *summary.totals(run).values()])
        setting = tuple("mean" if key == "seed" else value for key, value in zip(keys, values, strict=True))
        by_setting[setting] += [score.after] if score else []
    for setting, scores in by_setting.items():
        rows += [[*setting, f"{fmean(scores):.3g}, deviation {stdev(scores):.2g}"]] if len(scores) > 1 else []
    return aligned(rows)
