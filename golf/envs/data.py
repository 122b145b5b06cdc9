"""An environment's data: a known name, a file or a `Dataset`, as rows with `prompt` and `answer`."""

import os
import random
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from golf.core.errors import UserError
from golf.core.text import shorten
from golf.core.types import DataRow, Message
from golf.data.cells import is_missing
from golf.data.conversations import SYSTEM_COLUMNS, with_system_text
from golf.data.reading import read_rows
from golf.tasks.math.final_answer import last_box
from golf.tasks.math.rows import reference_of
from golf.tasks.rows import ground_truth_of, messages_of

#: Where each known name lies on the Hugging Face Hub.
KNOWN_DATASETS = {
    "gsm8k": "openai/gsm8k:main",
    "math": "DigitalLearningGmbH/MATH-lighteval:default",
    "openbookqa": "allenai/openbookqa:main",
}
_GSM8K_ENDING = re.compile(r"####[^\n#]{1,40}\s*\Z")


def extract_boxed_answer(text: str) -> str:
    """Returns the content of the last box, which is the one that a solution ends on, or else the whole text."""
    box = last_box(text)
    return ", ".join(box.values) if box else text


def extract_hash_answer(text: str) -> str | None:
    return text.rpartition("####")[2].strip() if "####" in text else None


def preprocess_dataset(
    dataset_name: Any = "gsm8k",
    split: str = "train",
    system_prompt: str | None = None,
    few_shot: Sequence[Message] | None = None,
    fewshot_prob: float = 1.0,
) -> Any:
    """Returns a `Dataset` with `prompt` and `answer`. Takes gsm8k, math, openbookqa, a file, a hub id or rows."""
    import datasets
    import pyarrow

    rng = random.Random(0)
    examples = [
        with_prompt(row, system_prompt, few_shot if rng.random() < fewshot_prob else None)
        for row in rows_of(dataset_name, split)
    ]
    columns = {name: [row.get(name) for row in examples] for name in {key: None for row in examples for key in row}}
    if len({type(answer) for answer in columns.get("answer", ()) if answer is not None}) > 1:
        columns["answer"] = [None if answer is None else str(answer) for answer in columns["answer"]]
    try:
        return datasets.Dataset.from_dict(columns)
    except (pyarrow.ArrowException, OverflowError) as error:
        raise UserError(f"Each column of the data must hold one type of value: {error}.") from None


def rows_of(source: Any, split: str = "train", name: str = "the data set") -> list[DataRow]:
    if isinstance(source, str) and source in KNOWN_DATASETS:
        return read_rows(f"{KNOWN_DATASETS[source]}:{split}")
    if isinstance(source, str | os.PathLike):
        return read_rows(str(source))
    if isinstance(source, Mapping) and split in source:  # a DatasetDict
        source = source[split]
    if isinstance(source, Mapping) or not isinstance(source, Iterable):
        raise UserError(f"{name} is {shorten(repr(source), 60)}. Give a name, a file, a Dataset or a list of rows.")
    rows = [DataRow(fields, f"{name}, row {number}") for number, fields in enumerate(source, 1)]
    for row in rows:
        if not isinstance(row.fields, Mapping):
            raise UserError(f'{row.origin}: a row must be a dict, such as {{"question": "...", "answer": "..."}}.')
    if not rows:
        raise UserError(f"{name} has no rows.")
    return rows


def with_prompt(row: DataRow, system_prompt: str | None, few_shot: Sequence[Message] | None) -> dict[str, Any]:
    """Returns the row's fields plus `prompt` and `answer`. A prompt of several messages gets no prefix."""
    fields = dict(row.fields)
    if "question_stem" in fields and is_missing(fields.get("prompt")):
        fields |= _multiple_choice(row)
    row = DataRow(fields, row.origin)
    # The row's system text is added to the environment's, which may explain its tools.
    messages = messages_of(DataRow({key: fields[key] for key in fields if key not in SYSTEM_COLUMNS}, row.origin))
    prefix = prompt_prefix(system_prompt, few_shot) if len(messages) == 1 else []
    added: dict[str, Any] = {"prompt": with_system_text(row, prefix + messages)}
    answer = ground_truth_of(row, ("ground_truth", "answer", "final_answer", "solution"))
    if isinstance(answer, str) and (_GSM8K_ENDING.search(answer[-100:]) or last_box(answer)):
        added["solution"], answer = fields.get("solution") or answer, reference_of(row)
    return fields | added | ({} if answer is None else {"answer": answer})


def prompt_prefix(system_prompt: str | None, few_shot: Sequence[Message] | None) -> list[Message]:
    if not all(isinstance(message, Mapping) for message in few_shot or ()):
        raise UserError("few_shot must be one conversation, a list of messages. Write CALCULATOR_FEW_SHOT[0].")
    system = [{"role": "system", "content": system_prompt}] if system_prompt else []
    return [*system, *map(dict, few_shot or ())]


def _multiple_choice(row: DataRow) -> dict[str, Any]:
    """OpenBookQA's layout."""
    fields = {name.lower(): value for name, value in row.fields.items()}
    match fields:
        case {"choices": {"label": list(labels), "text": list(texts)}, "answerkey": answer}:
            options = (f"{label}. {text}" for label, text in zip(labels, texts, strict=False))
            return {"question": "\n".join([str(fields["question_stem"]), *options]), "answer": answer}
    raise UserError(f"{row.origin}: `question_stem` needs `answerKey`, and `choices` with lists `label` and `text`.")
