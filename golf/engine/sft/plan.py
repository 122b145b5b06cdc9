"""Reads the data of `golf train task=bleu` and makes one row of each reference."""

import hashlib
import logging
from array import array
from collections.abc import Sequence
from typing import Any

from omegaconf import DictConfig

from golf.config.compose import RunConfig
from golf.core.chat_format import ChatFormat
from golf.core.errors import UserError
from golf.core.types import Problem
from golf.engine.sft.job import SftJob, SftRow
from golf.plan.plan import read_problems
from golf.registry.task_set import TaskSet
from golf.tasks.rows import character_limit, prompt_characters

logger = logging.getLogger(__name__)


def make_job(run: RunConfig, tasks: TaskSet) -> SftJob:
    config, data, model = run.config, run.config.data, run.config.model
    train, validation = (read_problems(run, tasks, split) for split in ("train", "val"))
    if other := next((problem for problem in (*train, *validation) if problem.task != "reference"), None):
        raise UserError(
            f"{other.row.origin}: rows of data_source {other.data_source!r} have no reference answers to train on. "
            f"To use their ground truth as one, set tasks.sources.{other.data_source}=bleu."
        )
    chat = ChatFormat.load(
        model.tokenizer_path or model.path,
        dict(data.apply_chat_template_kwargs),
        model.custom_chat_template,
        model.trust_remote_code,
    )
    # The format reward puts a request for these tags into the prompt, and the answers must not teach to ignore it.
    layout = "<think></think><answer>{}</answer>" if "format" in run.tasks.reference.rewards else "{}"
    job = SftJob(
        config, _rows(train, chat, data, layout, "training"), _rows(validation, chat, data, layout, "validation")
    )
    if not job.steps_per_epoch:
        raise UserError(
            f"data.train_batch_size={data.train_batch_size} is more than the {len(job.train)} training rows that fit "
            "the length limits. Lower it, raise data.max_length, or add rows."
        )
    return job


def identity(job: SftJob) -> dict[str, Any]:
    """Returns the settings that must not change when a run resumes."""
    config, digest = job.config, hashlib.sha256()
    for row in job.train:
        digest.update(array("i", [*row.prompt, -1, *row.answer, -2]))
    return {
        "method.name": "sft",  # tells this run from one of `golf train` in the same folder
        "model.path": config.model.path,
        "model.lora_rank": config.model.lora_rank,
        "training data": f"{len(job.train)} references ({digest.hexdigest()[:12]})",
        "data.train_batch_size": config.data.train_batch_size,
        "trainer.n_gpus_per_node": config.trainer.n_gpus_per_node,
        "seed": config.seed,
    }


def describe(job: SftJob) -> str:
    config = job.config
    lines = {
        "run": f"sft, {config.model.path}, seed {config.seed}",
        "hardware": f"{config.hardware}, {config.engine.strategy}, 1 x {config.trainer.n_gpus_per_node} ranks",
        "training rows": _summary(job.train),
        "validation rows": _summary(job.validation) if job.validation else "none; set data.val_files",
        "steps": f"{job.total_steps}, of {config.data.train_batch_size} rows each ({job.steps_per_epoch} an epoch)",
        "learning rate": f"{config.optim.lr}",
        "folder": config.trainer.default_local_dir,
    }
    return "\n".join(f"{name:20}{text}" for name, text in lines.items())


def _rows(problems: Sequence[Problem], chat: ChatFormat, data: DictConfig, layout: str, split: str) -> list[SftRow]:
    end = chat.end_of_turn()
    prompt_limit = min(data.max_length - 1, data.max_prompt_length or data.max_length)
    rows, left_out, cut = [], 0, 0
    for problem in problems:
        if (size := prompt_characters(problem.messages)) > character_limit(prompt_limit):
            _refuse_if_strict(data, problem, f"the prompt has {size:,} characters, and {prompt_limit} tokens fit")
            left_out += 1
            continue
        prompt = array("i", chat.prompt_tokens(problem.messages))
        if len(prompt) > prompt_limit:
            _refuse_if_strict(data, problem, f"the prompt has {len(prompt)} tokens, and {prompt_limit} fit")
            left_out += 1
            continue
        room = min(data.max_length - len(prompt), data.max_response_length or data.max_length)
        for reference in problem.ground_truth:
            answer = [*chat.answer_tokens(layout.format(reference)), end]
            if len(answer) > room:
                _refuse_if_strict(data, problem, f"a reference has {len(answer)} tokens, and {room} fit")
                cut += 1
            # A cut answer loses its end token too, or it would teach the model to stop in mid-sentence.
            rows.append(SftRow(prompt, array("i", answer[:room])))
    if left_out:
        logger.warning(
            "%d of %d %s prompts are over %d tokens and are left out", left_out, len(problems), split, prompt_limit
        )
    if cut:
        logger.warning("%d of %d %s references are cut off at the length limit", cut, len(rows), split)
    return rows


def _refuse_if_strict(data: DictConfig, problem: Problem, reason: str) -> None:
    if data.truncation == "error":
        raise UserError(f"{problem.row.origin}: {reason}. Raise the length limits, or set data.truncation=right.")


def _summary(rows: Sequence[SftRow]) -> str:
    longest = max(len(row.prompt) + len(row.answer) for row in rows)
    return (
        f"{len(rows)} references, {sum(len(row.answer) for row in rows)} answer tokens; the longest row has {longest}"
    )
