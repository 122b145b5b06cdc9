"""Groups as plain JSON values."""

from collections.abc import Iterator, Sequence
from typing import Any

from golf.core.reasoning import text_record
from golf.core.types import Unjudgeable, Verdict
from golf.method.records import Group, Repair, Round
from golf.tasks.rows import ground_truth_of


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
        "refinement_prompt": group.refinements.messages if group.refinements else None,
        "refinements": [] if not group.refinements else _samples(group.refinements) if group.targets else candidates,
        **({"targets": candidates} if group.targets else {}),
        **({"repairs": [*map(_repair, group.repairs)]} if group.repairs else {}),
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
    }


def reply_record(group: Group) -> dict[str, Any]:
    """A validation's first answer to a problem, beside what a log says of it."""
    logged, grade = group.problem.logged, group.attempts.verdicts.get(0)
    return {
        "origin": group.problem.row.origin,
        "prompt": group.problem.messages[-1]["content"],
        **({"logged": logged.text, "feedback": logged.feedback} if logged else {}),
        "reply": str(group.attempts.samples[0].text),
        "score": grade and grade.score,
    }


def answers(groups: Sequence[Group]) -> Iterator[dict[str, Any]]:
    """The attempts, with the fields of verl's generation dumps."""
    for group in groups:
        prompt = "\n".join(f"{message['role']}\n{message['content']}" for message in group.attempts.messages)
        for sample in _samples(group.attempts):
            truth = ground_truth_of(group.problem.row)
            yield {"input": prompt, "output": sample["text"], "gts": truth, "score": sample["score"]}


def _repair(repair: Repair) -> dict[str, Any]:
    (answer,) = _samples(repair.answers)
    rejected = {"rejected": repair.rejected} if repair.rejected else {}
    return {"prompt": repair.answers.messages, "kept": repair.kept, **answer, **rejected}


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
