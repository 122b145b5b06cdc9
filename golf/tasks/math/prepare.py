"""Writes the math recipe's files: the training and test sets of Critique-GRPO (Zhang et al. 2025, arXiv 2506.03106)."""

import argparse
import random
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from golf.core.errors import UserError
from golf.core.types import DataRow
from golf.data.downloading import download
from golf.data.reading import read_rows
from golf.data.writing import convert_rows, verl_row, write_splits
from golf.tasks.math.rows import hint_of, question_of, reference_of
from golf.tasks.math.settings import MathSettings
from golf.tasks.rows import data_source_of

RECIPE_URL = "https://raw.githubusercontent.com/zhangxy-2019/critique-GRPO/e8f03a2/openr1_math_4k_train_qwenformat"
#: The set that the recipe's 4,000 training problems come from.
FULL_SET = "Elliott/Openr1-Math-46k-8192"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--train-file", metavar="SOURCE", help="a file or hub id, in place of the recipe's training set")
    add("--test-file", metavar="SOURCE", help="a file or hub id, in place of the recipe's test set")
    add("--train-size", type=int, metavar="N", help="keep N training rows, the same ones on every run")
    add("--url", default=RECIPE_URL, help="a mirror of the folder with the recipe's train.parquet and test.parquet")


def prepare(args: argparse.Namespace) -> None:
    named = {split: source for split, source in (("train", args.train_file), ("test", args.test_file)) if source}
    splits = {}
    for split in ("train", "test"):
        rows = read_rows(named[split]) if split in named else _download(f"{args.url.rstrip('/')}/{split}.parquet")
        is_own = split in named and Path(named[split]).expanduser().exists()
        splits[split] = convert_rows(rows, partial(_verl_row, split), skip_bad=not is_own)
    if args.train_size is not None:
        splits["train"] = _drawn(splits["train"], args.train_size)
    write_splits(args.output_dir, splits, "openr1_math_4k_")


def _download(url: str) -> list[DataRow]:
    remedy = (
        "Name your own copies with --train-file and --test-file. "
        f"`--train-file {FULL_SET} --train-size 4000` draws a similar training set from the hub."
    )
    with tempfile.TemporaryDirectory() as folder:
        path = download(url, Path(folder, "rows.parquet"), remedy)
        try:
            rows = read_rows(str(path))
        except UserError as error:
            raise UserError(f"Cannot download {url}: {error} {remedy}") from None
    return [replace(row, origin=row.origin.replace(str(path), url)) for row in rows]


def _verl_row(split: str, row: DataRow, index: int) -> dict[str, Any]:
    messages, reference = question_of(row, MathSettings.instruction), reference_of(row)
    return verl_row(data_source_of(row, "math"), messages, reference, split=split, index=index, hint=hint_of(row))


def _drawn(rows: list[dict[str, Any]], size: int) -> list[dict[str, Any]]:
    if not 0 < size <= len(rows):
        raise UserError(f"--train-size is {size}. Use a number from 1 to {len(rows)}, the size of the training set.")
    return [rows[index] for index in sorted(random.Random(0).sample(range(len(rows)), size))]
