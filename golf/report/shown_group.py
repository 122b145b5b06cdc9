"""Converts a recorded group for the page, field by field, so that the page can rely on their types."""

import json
import re
from typing import Any

from golf.report.runs import finite

MAX_TEXT_CHARACTERS = 6000
_OF_TONES = {"praise": "liked", "complaint": "disliked"}
_STOOD_FOR_A_THUMB = "That was not a good reply."
_WORD = re.compile(r"\s*\S*")

Record = dict[str, Any]


def shown_group(record: Record, from_log: bool) -> Record:
    attempts, refinements = ([*map(_sample, record[key])] for key in ("attempts", "refinements"))
    targets, repairs = ([*map(_sample, record.get(key, ()))] for key in ("targets", "repairs"))
    _follow_repairs(record, {"attempt": attempts, "repair": repairs})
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
    outcome = _outcome(attempts, bool(scaffolds))
    if record.get("attempts_from") == "demonstration":
        outcome = _labelled(attempts, "demonstration")
    elif from_log or record.get("attempts_from") == "log":
        outcome = _of_a_log(record, attempts, refinements + targets, scaffolds)
    samples = attempts + refinements + repairs + targets
    flags = {
        "all-fail": outcome in ("failed", "rescued"),
        "scaffold": bool(scaffolds),
        "repaired": bool(repairs),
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
        "rows": [*map(_row, record["rows"])] if "rows" in record else None,
        "record": record,
    }


def _outcome(attempts: list[Record], has_scaffold: bool) -> str:
    passed = [sample["passed"] for sample in attempts if sample["score"] is not None]
    if not passed:
        return "no-verdict"
    if any(passed):
        return "solved" if all(passed) else "mixed"
    return "rescued" if has_scaffold else "failed"


def _of_a_log(record: Record, sent: list[Record], others: list[Record], scaffolds: list[Record]) -> str:
    """Labels the answers with what is known of them, which is no grader's verdict."""
    if "rows" not in record:  # a run of 0.1.0, in which nobody checked a rewrite
        _labelled(others, "not checked")
        sent[0]["critique"] = sent[0]["critique"].removeprefix(_STOOD_FOR_A_THUMB)
        return _labelled(sent, "no complaint" if sent[0]["passed"] else "disliked")
    if any(one["origin"] == "user_correction" for one in scaffolds):
        _labelled(others, "written by the user")
    tone = _labelled(sent, _OF_TONES.get(record.get("tone", ""), "no complaint"))
    return "improved" if scaffolds else tone


def _labelled(samples: list[Record], label: str) -> str:
    for sample in samples:
        sample["label"] = label
    return label


def _follow_repairs(record: Record, shown: dict[str, list[Record]]) -> None:
    """Marks what each try kept, and in the answer before it the place from which it went on."""
    recorded = {"attempt": record["attempts"], "repair": record.get("repairs", [])}
    faults = {(kind, at): one.get("fault_at") for kind, ones in recorded.items() for at, one in enumerate(ones)}
    for repair, given in zip(shown["repair"], recorded["repair"], strict=True):
        repair["prompt"], repair["kept_tokens"] = _messages(given["prompt"][-1:]), int(given.get("kept_tokens", 0))
        if start := tuple(given.get("from") or ()):
            repair["from"] = f"{_text(start[0])} #{int(start[1]) + 1}"
            if faults[start] is None and given["kept"]:
                faults[start] = given["kept"]
    for (kind, at), fault in faults.items():
        text, sample = recorded[kind][at]["text"], shown[kind][at]
        kept = int(recorded[kind][at].get("kept", 0))
        if sample["text"] == text and (kept or fault is not None):  # not in one that is shortened, or an episode
            sample["pieces"] = _pieces(text, kept, None if fault is None else int(fault), kind == "repair")


def _pieces(text: str, kept: int, fault: int | None, is_repair: bool) -> list[list[str]]:
    def plain(start: int, end: int) -> list[list[str]]:
        parts = [["kept", text[start : min(kept, end)]], ["new" * is_repair, text[max(kept, start) : end]]]
        return [part for part in parts if part[1]]

    if fault is None or not (word := _WORD.match(text, fault)):
        return plain(0, len(text))
    return [*plain(0, fault), ["fault", word[0]], *plain(word.end(), len(text))]


def _row(row: Record) -> Record:
    return {
        **{key: _text(row[key]) for key in ("origin", "accepted_by", "loss")},
        **{key: finite(row[key]) for key in ("source", "weight", "advantage", "tokens")},
    }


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
        "parts": {name: finite(value) for name, value in sample.get("parts", {}).items() if name != "passed"},
        "rejected": _text(sample.get("rejected")),
    }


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
