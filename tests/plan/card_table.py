"""The table of which model fits which card. `python -m tests.plan.card_table` writes it into docs/scaling.md."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from golf.config.hardware import STARTER_CARDS
from golf.plan.memory import estimate, fits
from golf.plan.model_config import read_model_config
from golf.plan.model_shape import model_shape
from golf.plan.remedies import tuned
from tests.plan.support import GIB, A, M, cards, planned
from tests.support.architectures import CONFIGS, write_config

PAGE = Path(__file__).parents[2] / "docs" / "scaling.md"
COLUMNS = {
    "one 24 GB card": ("24gb", 1, STARTER_CARDS["24gb"]),
    "one 80 GB card": ("80gb", 1, STARTER_CARDS["80gb"]),
    "eight 80 GB cards": ("none", 8, STARTER_CARDS["80gb"]),
}


def cell(work, card):
    for training, rank, dtype in [("all weights", 0, "fp32"), ("LoRA", 32, "fp32"), ("16-bit LoRA", 32, "bf16")]:
        trial = work.changed({f"{M}.lora_rank": rank, f"{A}.fsdp_config.model_dtype": dtype})
        if (savings := tuned(trial, {}, card)) is not None:
            peak = max(phase.total for phase in estimate(trial.changed(savings), card) if phase.name != "sampling")
            return f"{training}, {peak / GIB:.0f} GiB" + ("" if fits(trial, card) else " †")
    return "no"


def page_with_table(hub):
    """`hub` holds a folder for each model."""
    smallest = f"{M}.path={hub}/Qwen/Qwen3-0.6B"
    columns = [
        (planned("task=math", smallest, f"starter={starter}", *cards(count, gib)).work, gib * GIB)
        for starter, count, gib in COLUMNS.values()
    ]
    rows = [["model", *COLUMNS], ["---"] * (1 + len(COLUMNS))]
    for name in CONFIGS:
        shape = model_shape(read_model_config(f"{hub}/{name}"))
        rows.append([name.partition("/")[2], *(cell(replace(work, shape=shape), card) for work, card in columns)])
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    page, tables = re.subn(r"^\| model \| one .*\n(\|.*\n)*", table, PAGE.read_text(), flags=re.MULTILINE)
    assert tables == 1
    return page


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as hub:
        for name in CONFIGS:
            write_config(name, hub)
        PAGE.write_text(page_with_table(hub))
