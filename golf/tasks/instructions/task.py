"""Instruction following: the verifiable constraints of IFEval, IFEvalG and IFBench."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from golf.core.errors import GraderDown
from golf.core.types import DataRow, Grade, NoVerdict, Problem, Sample, Verdict
from golf.tasks.base import Task
from golf.tasks.instructions.catalogue import Constraint, is_from_ifbench
from golf.tasks.instructions.finding import Finding, amount
from golf.tasks.instructions.places import first_break
from golf.tasks.instructions.reading import constraints_of
from golf.tasks.instructions.settings import InstructionsSettings
from golf.tasks.rows import data_source_of, messages_of

# One thread keeps the event loop free. More would gain nothing, and race to load the word lists.
_THREAD = ThreadPoolExecutor(max_workers=1, thread_name_prefix="instructions")


class InstructionsTask(Task):
    refinement_request = (
        "Now answer the original request again, meeting every one of its constraints. "
        "Your whole reply is checked, so write only the answer, with no word about the attempts or the feedback."
    )

    def __init__(self, settings: InstructionsSettings) -> None:
        self.settings = settings

    def problem(self, row: DataRow) -> Problem:
        messages, constraints = messages_of(row), constraints_of(row)
        # Published files name no source, and validation must not pool the two benchmarks.
        benchmark = "ifbench" if any(is_from_ifbench(constraint.id) for constraint in constraints) else "ifeval"
        return Problem("instructions", data_source_of(row, benchmark), messages, constraints, row)

    async def grade(self, problem: Problem, samples: Sequence[Sample]) -> list[Grade]:
        return await asyncio.get_running_loop().run_in_executor(
            _THREAD, lambda: [self._grade(problem, sample) for sample in samples]
        )

    def _grade(self, problem: Problem, sample: Sample) -> Grade:
        try:
            return grade_answer(problem.ground_truth, sample, self.settings)
        except ImportError as error:
            raise GraderDown(f"Constraints cannot be checked: {error}. Install requirements.txt again.") from error
        except Exception as error:
            return NoVerdict(f"a constraint's check failed: {error!r}")


def grade_answer(constraints: Sequence[Constraint], sample: Sample, settings: InstructionsSettings) -> Verdict:
    answer = sample.answer
    strict = [check_strictly(constraint, answer) for constraint in constraints]
    loose = [
        finding if finding.followed else _pass_loosely(constraint, answer) or finding
        for constraint, finding in zip(constraints, strict, strict=True)
    ]
    findings = loose if settings.mode == "loose" else strict
    passed = _met(findings) == len(findings)
    broken = [one for one, finding in zip(constraints, findings, strict=True) if not finding.followed]
    return Verdict(
        score=_met(findings) / len(findings) if settings.partial_credit else float(passed),
        passed=passed,
        critique=_critique(findings, sample.truncated),
        fault_at=sample.place_in_text(min((first_break(one, answer) for one in broken), default=None)),
        # Counts rather than shares: instruction-level accuracy pools the constraints of all prompts.
        parts={
            "prompt_strict": float(_met(strict) == len(strict)),
            "prompt_loose": float(_met(loose) == len(loose)),
            "constraints": float(len(constraints)),
            "constraints_met_strict": float(_met(strict)),
            "constraints_met_loose": float(_met(loose)),
        },
    )


def check_strictly(constraint: Constraint, answer: str) -> Finding:
    finding = constraint.check(answer)
    return finding if answer.strip() else replace(finding, followed=False, found="no answer")


def _pass_loosely(constraint: Constraint, answer: str) -> Finding | None:
    """IFEval's allowance for a greeting, a sign-off and Markdown emphasis."""
    lines = answer.split("\n")
    cuts = [answer, *("\n".join(kept).strip() for kept in (lines[1:], lines[:-1], lines[1:-1]))]
    variants = dict.fromkeys([*cuts, *(cut.replace("*", "") for cut in cuts)])
    findings = (constraint.check(variant) for variant in variants if variant != answer and variant.strip())
    return next((finding for finding in findings if finding.followed), None)


def _met(findings: Sequence[Finding]) -> int:
    return sum(finding.followed for finding in findings)


def _critique(findings: Sequence[Finding], truncated: bool) -> str:
    """Faults come first. What was met is named too, so that a refinement does not trade one for the other."""
    lines = [f"The answer meets {amount(_met(findings), 'constraint')} of {len(findings)}."]
    lines += [f"- Not met. Required: {f.required}. Found: {f.found}." for f in findings if not f.followed]
    lines += [f"- Met: {f.required}. Found: {f.found}." for f in findings if f.followed]
    if truncated and _met(findings) < len(findings):
        lines.append("The answer was cut off at the length limit; write a shorter one.")
    return "\n".join(lines)
