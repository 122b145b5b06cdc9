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

from golf.report.quoting import quoted_as
from golf.report.runs import finite, json_object

MAX_STEPS = 40
MAX_TEXT_CHARACTERS = 6000
_DAMAGE = (
    LookupError,
    TypeError,
    ValueError,
    OverflowError,
    AttributeError,
    StopIteration,
)  # from reading a malformed record

Record = dict[str, Any]


@dataclass
class GroupSelection:
    recorded_steps: int
    groups: list[Record] = field(default_factory=list)
    steps_read: int = 0
    groups_read: int = 0
    damaged: int = 0


def select_groups(run: Path, room: int) -> GroupSelection:
    """Reads evenly spread steps, one at a time, and gives each an equal part of `room` bytes."""
    files = sorted(
        (int(name[1]), path)
        for path in run.glob("groups/step_*.jsonl")
        if (name := re.fullmatch(r"step_(\d+)", path.stem))
    )
    selection = GroupSelection(len(files))
    fits = sum(path.stat().st_size for _, path in files) <= room
    if not fits and len(files) > MAX_STEPS:
        files = [files[index * (len(files) - 1) // (MAX_STEPS - 1)] for index in range(MAX_STEPS)]
    used = 0
    for step, path in files:
        selection.steps_read += 1
        allowed = room * selection.steps_read // len(files)
        chosen: list[Record] = []
        for group in _varied_first(_read_step(step, path, selection), step):
            _mark_quoted(group, group.pop("record"))  # here, since it is too slow for every group that is read
            size = len(json.dumps(group))
            if not fits and used and used + size > allowed:
                break
            used += size
            chosen.append(group)
        selection.groups += sorted(chosen, key=lambda group: group["number"])
    return selection


def _read_step(step: int, path: Path, selection: GroupSelection) -> list[Record]:
    groups = []
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                groups.append(_group(json_object(line) or {}) | {"step": step, "number": number})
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


def _group(record: Record) -> Record:
    """Converts a recorded group for the page, field by field, so that the page can rely on their types."""
    attempts, refinements = ([_sample(sample) for sample in record[key]] for key in ("attempts", "refinements"))
    targets = [_sample(sample) for sample in record.get("targets", ())]
    repairs = [_repair(repair) for repair in record.get("repairs", ())]
    scaffolds = [
        {
            "replaces": None if entry["replaces"] is None else int(entry["replaces"]),
            "kind": (kind := next(kind for kind in ("repair", "target", "refinement") if kind in entry)),
            "source": int(entry[kind]),
            "origin": _text(entry.get("origin", kind)),
            "text": _text(entry["text"]),
        }
        for entry in record["scaffolds"]
    ]
    samples, outcome = attempts + refinements + repairs + targets, _outcome(attempts, bool(scaffolds))
    flags = {
        "all-fail": outcome in ("failed", "rescued"),
        "scaffold": bool(scaffolds),
        "rejected": any(sample["rejected"] for sample in samples),
        "cut-off": any(sample["cut_off"] for sample in samples),
        "ungraded": any(sample["score"] is None for sample in samples),
        "turns": any(sample["messages"] for sample in samples),
    }
    return {
        "source": _text(record["data_source"]),
        "origin": _text(record["origin"]),
        "outcome": outcome,
        "flags": [name for name, holds in flags.items() if holds],
        "prompt": _messages(record["prompt"]),
        "attempts": attempts,
        "refinement_prompt": _messages(record["refinement_prompt"]),
        "refinements": refinements,
        "repairs": repairs,
        "targets": targets,
        "scaffolds": scaffolds,
        "record": record,
    }


def _mark_quoted(group: Record, record: Record) -> None:
    with suppress(*_DAMAGE):
        request = record["refinement_prompt"][-1]["content"] if group["refinement_prompt"] else ""
        for index, number in quoted_as(record["attempts"], request).items():
            group["attempts"][index]["quoted_as"] = number


def _outcome(attempts: list[Record], has_scaffold: bool) -> str:
    passed = [sample["passed"] for sample in attempts if sample["score"] is not None]
    if not passed:
        return "no-verdict"
    if any(passed):
        return "solved" if all(passed) else "mixed"
    return "rescued" if has_scaffold else "failed"


def _sample(sample: Record) -> Record:
    messages = _messages(sample.get("messages"))
    return {
        "text": "" if messages else _text(sample["text"]),
        "messages": messages,
        "tokens": int(sample["tokens"]),
        "cut_off": sample["stop"] == "length",
        "score": finite(sample["score"]),
        "passed": bool(sample.get("passed")),
        "critique": _text(sample.get("critique") or sample.get("error")),
        "parts": {name: finite(value) for name, value in sample.get("parts", {}).items()},
        "rejected": _text(sample.get("rejected")),
    }


def _repair(repair: Record) -> Record:
    """A text that is shortened for the page no longer has its kept part marked."""
    sample, kept = _sample(repair), int(repair["kept"])
    whole = sample["text"] == repair["text"]
    return sample | {"kept": sample["text"][:kept] if whole else ""}


def _messages(messages: list[Record] | None) -> list[Record]:
    return [
        {
            "role": _text(message["role"]),
            "text": _text(message.get("content")),
            "calls": [_call(call.get("function", call)) for call in message.get("tool_calls") or ()],
        }
        for message in messages or ()
    ]


def _call(function: Record) -> str:
    return f"{_text(function.get('name'))}({_text(function.get('arguments'))})"


def _text(value: Any) -> str:
    """Keeps both ends of a long text, since the answer comes last."""
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
    if len(text) <= MAX_TEXT_CHARACTERS:
        return text
    half = MAX_TEXT_CHARACTERS // 2
    return f"{text[:half]}\n\n[... {len(text) - 2 * half:,} characters left out of the report ...]\n\n{text[-half:]}"
