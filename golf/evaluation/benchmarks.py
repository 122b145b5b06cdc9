"""The data to evaluate on: a benchmark by name, or any rows that training would take."""

import hashlib
import json
import os
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from golf.core.errors import UserError
from golf.core.types import DataRow
from golf.data.reading import read_rows
from golf.tasks.rows import interpreted_cells

_LIVECODEBENCH = "livecodebench"

#: Each name is also the `data_source` that chooses the task.
BENCHMARKS = {
    "aime24": "HuggingFaceH4/aime_2024:train",
    "aime25": "math-ai/aime25:test",
    "amc23": "math-ai/amc23:test",
    "math500": "HuggingFaceH4/MATH-500:test",
    "minerva": "math-ai/minervamath:test",
    "olympiadbench": "math-ai/olympiadbench:test",
    "gsm8k": "openai/gsm8k:main:test",
    "ifeval": "google/IFEval:train",
    "ifbench": "allenai/IFBench_test:train",
    _LIVECODEBENCH: "livecodebench/code_generation_lite",
    "humaneval": "openai/openai_humaneval:test",
    "mbpp": "google-research-datasets/mbpp:sanitized:test",
}
_MBPP_TEST_IDS = range(11, 511)  # the published file also holds the prompting, validation and training problems


@dataclass(frozen=True)
class Dataset:
    name: str
    rows: Sequence[DataRow]
    is_benchmark: bool = False

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for row in self.rows:
            digest.update(json.dumps(dict(row.fields), default=str).encode())
            # Answers that were saved while these cells were ignored, or taken literally, belong to other problems.
            for cell in interpreted_cells(row):
                digest.update(json.dumps(cell).encode())
        return f"{len(self.rows)} rows ({digest.hexdigest()[:16]})"

    def subset(self, limit: int | None, seed: int) -> "Dataset":
        """Returns a random subset, in the file's order. The first rows of a sorted file would misrepresent it."""
        if limit is None or limit >= len(self.rows):
            return self
        kept = sorted(random.Random(seed).sample(range(len(self.rows)), limit))
        return replace(self, rows=[self.rows[index] for index in kept])


def plain_name(name: str) -> str:
    """Normalises a name, so that MATH-500 and math500 are equal."""
    return name.lower().replace("-", "").replace("_", "")


def load_dataset(argument: str, prompt_column: str = "prompt") -> Dataset:
    """Reads `BENCHMARK`, `BENCHMARK=FILE`, or whatever `read_rows` takes."""
    given, _, file = argument.partition("=")
    name = plain_name(given)
    if name in BENCHMARKS and not (file and os.path.lexists(argument)):
        rows = read_rows(file) if file else _from_the_hub(name)
        if name == "mbpp":
            rows = [row for row in rows if row.fields.get("task_id") in _MBPP_TEST_IDS] or rows
        rows = [replace(row, fields={**row.fields, "data_source": name}) for row in rows]
        return Dataset(name, rows, is_benchmark=True)
    if not Path(argument).exists() and given.replace("-", "").replace("_", "").isalnum():
        raise UserError(f"There is no benchmark or file {given}. `golf eval --help` lists the benchmarks.")
    name = argument if argument.startswith("starter:") else Path(argument).name.partition(".")[0]
    return Dataset(name, read_rows(argument, prompt_column))


def _from_the_hub(name: str) -> list[DataRow]:
    try:
        if name == _LIVECODEBENCH:
            from golf.tasks.code.prepare import held_out_problems

            return held_out_problems()
        return read_rows(BENCHMARKS[name])
    except UserError as error:
        raise UserError(f"{str(error).splitlines()[0]}\nName a copy with --data {name}=FILE.") from None
