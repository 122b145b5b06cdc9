"""Chooses the recorded groups that a page has room for. A long run's groups take gigabytes."""

import json
import random
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

from golf.report.critiques import CritiqueCounts
from golf.report.quoting import quoted_as
from golf.report.runs import Run, json_object
from golf.report.shown_group import shown_group

FEWEST_STEPS = 40
_DAMAGE = (LookupError, TypeError, ValueError, OverflowError, AttributeError, StopIteration)  # of a malformed record

Record = dict[str, Any]


@dataclass
class GroupSelection:
    recorded_steps: int
    groups: list[Record] = field(default_factory=list)
    steps_read: int = 0
    groups_read: int = 0
    damaged: int = 0
    critiques: Record = field(default_factory=dict)


def select_groups(run: Run, room: int) -> GroupSelection:
    """Reads evenly spread steps, as many as could fill `room` bytes, and gives each an equal part of it."""
    files = sorted(
        (int(name[1]), path)
        for path in run.path.glob("groups/step_*.jsonl")
        if (name := re.fullmatch(r"step_(\d+)", path.stem))
    )
    selection, critiques = GroupSelection(len(files)), CritiqueCounts()
    fits = (size := sum(path.stat().st_size for _, path in files)) <= room
    if not fits and (count := max(FEWEST_STEPS, len(files) * room // size)) < len(files):
        files = [files[index * (len(files) - 1) // (count - 1)] for index in range(count)]
    used = 0
    for step, path in files:
        selection.steps_read += 1
        allowed = room * selection.steps_read // len(files)
        groups, chosen = _read_step(step, path, run.from_log, selection), list[Record]()
        critiques.add(step, (attempt for group in groups for attempt in group["attempts"]))
        for group in _varied_first(groups, step):
            _mark_quoted(group, group.pop("record"))  # here, since it is too slow for every group that is read
            size = len(json.dumps(group))
            if not fits and used and used + size > allowed:
                break
            used += size
            chosen.append(group)
        selection.groups += sorted(chosen, key=lambda group: group["number"])
    selection.critiques = critiques.table()
    return selection


def _read_step(step: int, path: Path, from_log: bool, selection: GroupSelection) -> list[Record]:
    groups = []
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                groups.append(shown_group(json_object(line) or {}, from_log) | {"step": step, "number": number})
            except _DAMAGE:
                selection.damaged += 1
    selection.groups_read += len(groups)
    return groups


def _varied_first(groups: list[Record], step: int) -> list[Record]:
    """Takes the kinds of group in turn, so that a rare kind is shown however little room there is."""
    kinds = defaultdict(list)
    for group in random.Random(step).sample(groups, len(groups)):
        kinds[group["outcome"], "ungraded" in group["flags"]].append(group)
    queues = random.Random(step).sample(list(kinds.values()), len(kinds))
    return [group for turn in zip_longest(*queues) for group in turn if group]


def _mark_quoted(group: Record, record: Record) -> None:
    with suppress(*_DAMAGE):
        request = record["refinement_prompt"][-1]["content"] if group["refinement_prompt"] else ""
        for index, number in quoted_as(record["attempts"], request).items():
            group["attempts"][index]["quoted_as"] = number
