"""The prompt templates and output files that users of GOLF's released evaluation scripts know."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from golf.core.durable import replacing
from golf.core.errors import UserError
from golf.core.estimates import mean
from golf.core.types import DataRow, Message, StopReason
from golf.evaluation.benchmarks import Dataset
from golf.evaluation.runner import ProblemResult
from golf.evaluation.summary import Metrics, records_of
from golf.tasks.math.rows import reference_of
from golf.tasks.rows import data_source_of, messages_of

_BOXED = "Work through it step by step, and put the final answer in \\boxed{}."
_TAGS = "Reason inside <think> </think>, then give the final answer alone inside <answer> </answer>."
_HELPFUL = "You are a helpful assistant."
_CHATML = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n' }}{% endfor %}"
    "{{ '<|im_start|>assistant\n' }}"
)
_DIALOGUE = (
    "{% for m in messages %}{{ ('' if m.role == 'system' else 'User: ') + m.content + '\n' }}{% endfor %}Assistant:"
)


@dataclass(frozen=True)
class Template:
    system: str = ""
    request: str = ""  # follows the question
    chat: str | None = None  # replaces the model's chat template
    thinking: bool | None = None


TEMPLATES = {
    "own": Template(system=_TAGS),
    "refine": Template(system=_HELPFUL, request=_BOXED, thinking=False),
    "luffy": Template(),
    "llama": Template(system=_BOXED),
    "qwen": Template(system=_BOXED, chat=_CHATML),
    "simplerl": Template(system=_HELPFUL, request=_BOXED, chat=_CHATML),
    "prime": Template(system=_TAGS, request="Put the final answer in \\boxed{}.", chat=_DIALOGUE),
    "prime_sft": Template(request="Put the final answer in \\boxed{}."),
    "prime_code": Template(system=_TAGS, request="Solve it with a program in a ```python block.", chat=_DIALOGUE),
    "no": Template(chat="{{ messages[-1].content }}"),
}


def with_template(dataset: Dataset, name: str, remove_system: bool) -> Dataset:
    template = TEMPLATES[name]

    def prompt(row: DataRow) -> list[Message]:
        *earlier, last = (turn for turn in messages_of(row) if not (remove_system and turn["role"] == "system"))
        if template.system and not (earlier and earlier[0]["role"] == "system"):
            earlier.insert(0, {"role": "system", "content": template.system})
        if template.request and not (r"\boxed" in template.request and r"\boxed" in last["content"]):
            last = {**last, "content": f"{last['content']}\n{template.request}"}
        return [*earlier, last]

    def templated(row: DataRow) -> DataRow:
        fields = {"prompt": prompt(row), "answer": reference_of(row), "data_source": data_source_of(row, "math")}
        return DataRow(fields, row.origin)

    return replace(dataset, rows=[templated(row) for row in dataset.rows])


def rows_to_grade(dataset: Dataset, decoded: Sequence[DataRow], n: int) -> list[DataRow]:
    """Pairs the lines of X.decoded.jsonl, n for each problem in order, with their problems."""
    if len(decoded) != n * len(dataset.rows):
        raise UserError(
            f"There are {len(decoded)} saved answers, not {n} for each of {len(dataset.rows)} problems. "
            "Give the --input_file and --n that they were generated with."
        )
    rows = []
    for place, line in enumerate(decoded):
        row = dataset.rows[place // n]
        if not isinstance(line.fields.get("generated_text"), str) or reference_of(line) != row.fields["answer"]:
            raise UserError(f"{line.origin} is no answer to {row.origin}. Give the --input_file that it came from.")
        saved = {name: line.fields.get(name) for name in ("truncated", "response_tokens")}
        rows.append(replace(row, fields={**row.fields, **saved, "response": line.fields["generated_text"]}))
    return rows


def restore_lengths(results: Sequence[ProblemResult], rows: Sequence[DataRow]) -> bool:
    """Returns whether the saved answers state their lengths, which the released scripts' do not."""
    lengths = [row.fields["response_tokens"] for row in rows]
    if not all(isinstance(length, int) for length in lengths):
        return False
    answers = (answer for record in records_of(results) for answer in record["attempts"])
    for answer, length in zip(answers, lengths, strict=True):
        answer["tokens"] = length
    return True


def answer_lines(results: Sequence[ProblemResult], has_tokens: bool, scored: bool) -> Iterator[dict[str, Any]]:
    for one in results:
        prompt = "\n\n".join(message["content"] for message in one.problem.messages)
        for answer in one.record["attempts"] if one.record else ():
            yield {
                "prompt": prompt,
                "data_source": one.problem.data_source,
                "generated_text": answer["text"],
                "answer": one.problem.ground_truth,
                **({"correctness": answer.get("passed")} if scored else {}),
                "response_tokens": answer["tokens"] if has_tokens else None,
                "truncated": answer["stop"] == StopReason.LENGTH.value,
            }


def summary_fields(summary: Metrics) -> Metrics:
    n, sources = summary["n"], summary["sources"]

    def at_n(figures: Metrics) -> Metrics:
        return {key: figures.get(key) for key in (f"avg@{n}", f"pass@{n}", "grader_failures")}

    return {
        "overall_accuracy": summary["pass@1"],
        "overall_avg_response_tokens": summary["mean_tokens"],
        **at_n(summary),
        "overall_avg_accuracy_by_source": mean(figures["pass@1"] for figures in sources.values()),
        "overall_avg_tokens_by_source": mean(figures["mean_tokens"] for figures in sources.values()),
        "data_source_results": {
            name: {
                "accuracy": figures["pass@1"],
                "avg_response_tokens": figures["mean_tokens"],
                "sample_count": figures["answers"],
                **at_n(figures),
            }
            for name, figures in sources.items()
        },
    }


def pass_k_fields(summary: Metrics, results: Sequence[ProblemResult], stride: int, seconds: float) -> Metrics:
    n, sources = summary["n"], summary["sources"]
    ks = sorted({1, *range(stride, n + 1, stride)})
    records = records_of(results)
    solved = [record["data_source"] for record in records if any(a.get("passed") for a in record["attempts"])]
    return {
        **{
            name: {
                "pass_at_1": figures["pass@1"],
                f"pass_at_{n}": figures.get(f"pass@{n}"),
                "pass_at_k_results": [figures.get(f"pass@{k}") for k in ks],
                "k": ks,
                "sample_count": figures["problems"],
                "correct_count": solved.count(name),
                "grader_failures": figures["grader_failures"],
            }
            for name, figures in sources.items()
        },
        f"overall_pass_at_{n}_by_source": mean(figures.get(f"pass@{n}") for figures in sources.values()),
        "timing_info": {
            "total_processing_time_seconds": seconds,
            "average_time_per_sample_seconds": seconds / len(results),
            "processing_speed_samples_per_second": len(results) / seconds,
        },
    }


def write_lines(path: Path, values: Iterable[Any], indent: int | None = None) -> None:
    try:
        with replacing(path) as partial, partial.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(value, indent=indent) + "\n" for value in values)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Choose another --output_file.") from None
