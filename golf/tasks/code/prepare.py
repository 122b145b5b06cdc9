"""Writes the code recipe's files from LiveCodeBench v6."""

import argparse
import json
import random
from datetime import date
from typing import Any

from golf.core.errors import UserError
from golf.core.types import DataRow
from golf.data.reading import read_rows
from golf.data.writing import verl_row, write_splits
from golf.tasks.code import livecodebench
from golf.tasks.code.layouts import read_problem

REPOSITORY = "livecodebench/code_generation_lite"
V6_FILE = "test6.jsonl"  # the problems that release 6 added
_SINCE, _BEFORE, _TEST_SHARE, _SEED = date(2025, 2, 1), date(2025, 5, 1), 0.25, 0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--input", nargs="+", metavar="FILE", help=f"files in LiveCodeBench's layout (default: the hub's {V6_FILE})")
    day: dict[str, Any] = {"type": date.fromisoformat, "metavar": "YYYY-MM-DD"}
    add("--since", default=_SINCE, help="the first contest date to keep (default: %(default)s)", **day)
    add("--before", default=_BEFORE, help="the first contest date to leave out (default: %(default)s)", **day)
    add(
        "--split",
        choices=("problems", "tests"),
        default="problems",
        help="hold out whole problems (default), or train on half of each problem's tests, as SDPO does",
    )
    add("--test-share", type=float, help="the share of problems to hold out (default: 0.25)")
    add("--seed", type=int, default=_SEED)


def prepare(args: argparse.Namespace) -> None:
    if args.test_share is not None and args.split == "tests":
        raise UserError("--test-share has no effect with --split tests, which holds out no problems. Leave one out.")
    share = _TEST_SHARE if args.test_share is None else args.test_share
    if not 0 < share < 1:
        raise UserError(f"--test-share is {share}; give a number between 0 and 1.")
    problems = _problems(args.input or [_download()], args.since, args.before)
    if len(problems) < 2:
        raise UserError(
            f"{len(problems)} problems date from {args.since} to before {args.before}, and a split needs 2. "
            "Widen --since and --before."
        )

    rng = random.Random(args.seed)
    if args.split == "problems":
        held_out, rest = _split(problems, share, rng)
        train, test = [_verl_row(row, "train") for row in rest], [_verl_row(row, "test") for row in held_out]
    else:
        train = [_verl_row(row, "train", private_only=True, halve=rng) for row in problems]
        test = [_verl_row(row, "test", private_only=True) for row in problems]
    write_splits(args.output_dir, {"train": train, "test": test}, "livecodebench_v6_")


def held_out_problems() -> list[DataRow]:
    """Returns the problems that the recipe's default split does not train on."""
    return _split(_problems([_download()], _SINCE, _BEFORE), _TEST_SHARE, random.Random(_SEED))[0]


def _problems(sources: list[str], since: date, before: date) -> list[DataRow]:
    rows = (row for source in sources for row in read_rows(source) if since <= _date(row) < before)
    # Releases overlap, and a problem that came twice could land on both sides.
    return list({str(row.fields.get("question_content")): row for row in rows}.values())


def _split(problems: list[DataRow], share: float, rng: random.Random) -> tuple[list[DataRow], list[DataRow]]:
    rng.shuffle(problems)
    held_out = min(max(1, round(share * len(problems))), len(problems) - 1)
    return problems[:held_out], problems[held_out:]


def _download() -> str:
    """The repository needs a loading script, which is code, so the file is fetched by itself."""
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download(REPOSITORY, V6_FILE, repo_type="dataset")
    except Exception as error:  # The network and the hub each raise their own kinds.
        raise UserError(f"Cannot download {V6_FILE} of {REPOSITORY}: {error}\nName a copy with --input.") from None


def _date(row: DataRow) -> date:
    try:
        return date.fromisoformat(str(row.fields.get("contest_date"))[:10])
    except ValueError:
        raise UserError(
            f"{row.origin}: `contest_date` must be a date such as 2025-02-01. Is this a LiveCodeBench file?"
        ) from None


def _verl_row(
    row: DataRow, split: str, private_only: bool = False, halve: random.Random | None = None
) -> dict[str, Any]:
    if private_only:
        row = DataRow({**row.fields, livecodebench.PUBLIC: None}, row.origin)
    problem = read_problem(row)
    tests = livecodebench.tests_of(row.fields)
    if halve:
        count = len(tests["inputs"])
        kept = sorted(halve.sample(range(count), max(1, count // 2)))
        tests |= {side: [tests[side][index] for index in kept] for side in ("inputs", "outputs")}
    details = {name: str(row.fields.get(name) or "") for name in ("question_id", "platform", "difficulty")}
    return verl_row("livecodebench", problem.messages, json.dumps(tests), split=split, **details)
