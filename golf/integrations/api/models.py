"""Loads a model into the user's process. The run's workers load copies of their own."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from golf.core.errors import UserError, loading_failure
from golf.run.models import model_folder


def get_model(model_name: str, model_kwargs: Mapping[str, Any] | None = None) -> Any:
    """Loads a model in float32 on the CPU: bfloat16 would round small updates away, and the run needs the GPUs."""
    from transformers import AutoModelForCausalLM

    options = dict(model_kwargs or {})
    if "torch_dtype" not in options:
        options.setdefault("dtype", "float32")
    try:
        return AutoModelForCausalLM.from_pretrained(model_folder(str(model_name)), **options)
    except OSError as error:
        raise UserError(
            f"cannot load {model_name}: {loading_failure(error, 'Name a model folder or hub id.')}"
        ) from None


def get_tokenizer(model_name: str) -> Any:
    """Loads a tokenizer. A base model without a chat template borrows that of its `-Instruct` sibling."""
    from transformers import AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(model_folder(str(model_name)))
    except (OSError, ValueError) as error:
        raise UserError(f"cannot load the tokenizer of {model_name}: {loading_failure(error)}") from None
    if not tokenizer.chat_template and not Path(model_name).exists():
        with suppress(OSError, ValueError):
            return AutoTokenizer.from_pretrained(f"{model_name}-Instruct")
    return tokenizer


def get_model_and_tokenizer(model_name: str, model_kwargs: Mapping[str, Any] | None = None) -> tuple[Any, Any]:
    return get_model(model_name, model_kwargs), get_tokenizer(model_name)
