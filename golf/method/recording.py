"""Groups as plain JSON values."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from golf.compute.losses import LOSSES, POLICY
from golf.core.estimates import mean
from golf.core.reasoning import text_record
from golf.core.types import Unjudgeable, Verdict
from golf.method.records import ORIGINS, Group, Repair, Round, Row
from golf.tasks.rows import ground_truth_of

_KEPT_REPLIES = 64  # of a validation, for the report


def group_record(group: Group) -> dict[str, Any]:
    candidates = _samples(group.candidates) if group.candidates else []
    for index, reason in group.rejections.items():
        candidates[index]["rejected"] = reason
    kept = {id(sample) for one in (*group.rounds, *(one.answers for one in group.repairs)) for sample in one.samples}
    others = [one for one in group.drawn if not kept.issuperset(map(id, one.samples))]
    return {
        "data_source": group.problem.data_source,
        "origin": group.problem.row.origin,
        "prompt": group.attempts.messages,
        "attempts": _samples(group.attempts),
        **({"attempts_from": group.attempts.origin} if group.attempts.origin in ("log", "demonstration") else {}),
        **({"tone": group.problem.logged.tone.value} if group.problem.logged else {}),
        "refinement_prompt": group.refinements.messages if group.refinements else None,
        "refinements": [] if not group.refinements else _samples(group.refinements) if group.targets else candidates,
        **({"targets": candidates} if group.targets else {}),
        **({"repairs": [_repair(one, group) for one in group.repairs]} if group.repairs else {}),
        **({"other_rounds": [{"prompt": one.messages, "answers": _samples(one)} for one in others]} if others else {}),
        "scaffolds": [
            {
                "replaces": slot if slot < len(group.attempts.samples) else None,
                "repair" if found.origin == "repair" else "target" if group.targets else "refinement": found.source,
                "text": found.text,
                "origin": found.origin,
            }
            for slot, found in group.scaffolds.items()
        ],
        **({"no_room": True} if group.no_room else {}),
        "rows": [row_record(row, group) for row in group.rows if row.loss],
    }


def row_record(row: Row, group: Group) -> dict[str, Any]:
    is_read = group.problem.task == "feedback" and row.origin in ("refinement", "refiner")
    return {
        "origin": str(row.origin),
        "source": None if row.source is None else int(row.source),
        "accepted_by": "the model that reads comments" if is_read else ORIGINS.get(row.origin, "the algorithm"),
        "loss": row.loss,
        "weight": float(row.weight),
        "advantage": float(row.advantage) if row.loss == POLICY or LOSSES[str(row.loss)].needs_advantage else None,
        "tokens": int(sum(row.mask) or len(row.tokens)),
    }


def reply_records(groups: Sequence[Group]) -> Iterator[dict[str, Any]]:
    """Each validation problem's mean score. Some also get their first answer, beside what a log says of it."""
    for place, group in enumerate(groups):
        problem, logged, verdicts = group.problem, group.problem.logged, group.attempts.verdicts
        score = mean(verdict.score for verdict in verdicts.values())
        record: dict[str, Any] = {"origin": problem.row.origin, "data_source": problem.data_source, "mean_score": score}
        if place % math.ceil(len(groups) / _KEPT_REPLIES):
            yield record
            continue
        yield record | {
            "prompt": problem.messages[-1]["content"],
            **({"logged": logged.text, "feedback": logged.feedback} if logged else {}),
            "reply": str(group.attempts.samples[0].text),
            "score": verdicts[0].score if 0 in verdicts else None,
        }


def answers(groups: Sequence[Group]) -> Iterator[dict[str, Any]]:
    """The attempts, with the fields of verl's generation dumps."""
    for group in groups:
        prompt = "\n".join(f"{message['role']}\n{message['content']}" for message in group.attempts.messages)
        for sample in _samples(group.attempts):
            truth = ground_truth_of(group.problem.row)
            yield {"input": prompt, "output": sample["text"], "gts": truth, "score": sample["score"]}


def _repair(repair: Repair, group: Group) -> dict[str, Any]:
    (answer,) = _samples(repair.answers)
    answered = {"attempt": group.attempts.samples, "repair": [one.answers.samples[0] for one in group.repairs]}
    start = [[kind, at] for kind, ones in answered.items() for at, one in enumerate(ones) if one is repair.earlier]
    return {
        "prompt": repair.answers.messages,
        "from": next(iter(start), None),
        "kept": repair.kept,
        "kept_tokens": repair.kept_tokens,
        **answer,
        **({"rejected": repair.rejected} if repair.rejected else {}),
    }


def _samples(drawn: Round) -> list[dict[str, Any]]:
    return [
        {**text_record(sample.text), "tokens": sample.written, "stop": sample.stop.value}
        | ({"messages": list(sample.messages)} if sample.messages else {})
        | (
            {"score": grade.score, "passed": grade.passed, "critique": grade.critique, "parts": dict(grade.parts)}
            if isinstance(grade, Verdict)
            else {"score": None, "error": grade.error}
            | ({"unjudgeable": True} if isinstance(grade, Unjudgeable) else {})
        )
        | ({"fault_at": grade.fault_at} if isinstance(grade, Verdict) and grade.fault_at is not None else {})
        for sample, grade in zip(drawn.samples, drawn.grades, strict=True)
    ]
