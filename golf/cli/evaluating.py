"""The arguments and output that `golf eval` and `golf probe` share."""

import argparse
import json
import logging
import math
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from golf.evaluation.job import EvalOptions
from golf.evaluation.overrides import Overrides
from golf.evaluation.sources import ModelSource, locate
from golf.sampling.settings import OPTIONAL_PARAMETERS

logger = logging.getLogger(__name__)

MODEL_HELP = "a model folder, a hub id, a run's folder, a checkpoint in it, or endpoint[:MODEL] for OPENAI_BASE_URL"
_USAGE = "The settings are task=, env=, method= and KEY=VALUE under tasks., env. and method.; the rest are flags."
_SETTING = re.compile(r"\+*(?:task|env|method|hardware|seed|\w+\.[^=]+)=")
MAX_ANSWERS = 4096


def number(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    """Returns an argparse type for a finite number from `low` to `high`."""

    def read(text: str) -> Any:
        if not (low <= (value := kind(text)) <= high and value < math.inf):
            raise argparse.ArgumentTypeError(f"must be {low} or more" + (f", up to {high}" if high < math.inf else ""))
        return value

    read.__name__ = kind.__name__  # argparse names it in its message
    return read


def _parameters(text: str) -> list[str]:
    if not set(names := text.split(",")) <= set(OPTIONAL_PARAMETERS):
        raise argparse.ArgumentTypeError(f"choose from {','.join(OPTIONAL_PARAMETERS)}")
    return names


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "arguments", nargs="*", default=[], metavar="MODEL", help=f"{MODEL_HELP}; and any key=value settings"
    )
    add = parser.add_argument_group("sampling", "A checkpoint's defaults are those of its run.").add_argument
    add("-n", "--n", type=number(int, 1, MAX_ANSWERS), help="answers to each problem")
    add("--temperature", type=number(float, 0))
    add("--top-p", type=number(float, 1e-6, 1))
    add("--top-k", type=number(int, 1))
    add("--max-tokens", type=number(int, 1), help="of an answer (default: 4096, or 512 on a CPU)")
    add("--max-prompt-tokens", type=number(int, 1), help="of a refinement prompt (default: 8192, or 1024 on a CPU)")
    add("--thinking", action=argparse.BooleanOptionalAction, help="for models with a thinking mode (default: off)")
    add("--system", metavar="TEXT", help="replaces the rows' system prompt; an empty text removes it")
    add("--seed", type=int)
    add = parser.add_argument_group("running").add_argument
    add("--output-dir", type=Path, metavar="DIR", help=f"where answers are saved (default: {EvalOptions.output_dir})")
    add("--reuse", action="store_true", default=None, help="go on with what an endpoint or a judge said before")
    add("--trust-code", action="store_true", default=None, help="run the reward or environment that a run names")
    add("--hardware", choices=("cpu", "gpu"), help="default: vLLM on every GPU, or our sampler if there is none")
    add("--tensor-parallel", type=number(int, 1), metavar="N", help="GPUs for each copy of the model (default: 1)")
    add("--concurrency", type=number(int, 1, 4096), metavar="N", help="requests to an endpoint at once (default: 64)")
    add("--timeout", type=number(float, 0.001), metavar="SECONDS", help="for one try of a request (default: 1800)")
    add("--patience", type=number(float, 0), metavar="SECONDS", help="to wait for a busy endpoint (default: 600)")
    add("--omit", type=_parameters, action="extend", metavar="A,B", help="parameters not to send to an endpoint")
    add("--tokenizer", metavar="MODEL", help="counts an endpoint's tokens, which are otherwise estimated")


def sort_arguments(args: argparse.Namespace) -> tuple[list[ModelSource], list[str], Overrides]:
    """Returns the models, the data and the settings. A setting may stand among either."""

    def is_setting(word: str) -> bool:
        return bool(_SETTING.match(word)) and not os.path.lexists(word)

    settings = list(filter(is_setting, [*args.arguments, *args.data]))
    overrides = Overrides.parse(settings, _USAGE, groups=("tasks", "env", "method"))
    sources = {word: locate(word) for word in args.arguments if word not in settings}
    names = Counter(source.name for source in sources.values())
    distinct = [replace(source, name=word) if names[source.name] > 1 else source for word, source in sources.items()]
    return distinct, [word for word in dict.fromkeys(args.data) if word not in settings], overrides


def options_of(args: argparse.Namespace, sources: Sequence[ModelSource], overrides: Overrides) -> EvalOptions:
    given = {field.name: getattr(args, field.name, None) for field in fields(EvalOptions)}
    options = EvalOptions(**{name: value for name, value in given.items() if value is not None})  # type: ignore[arg-type]
    local = any(source.kind != "endpoint" for source in sources)
    served = any(source.kind == "endpoint" for source in sources)
    applies = {
        "hardware": local,
        "tensor_parallel": local and options.uses_gpus,
        **dict.fromkeys(("concurrency", "timeout", "patience", "omit", "tokenizer"), served),
        "max_prompt_tokens": options.refine or options.probe,
    }
    unused = [flag(name) for name, used in applies.items() if given[name] is not None and not used]
    warn_no_effect(unused + [f"method.{key}" for key in overrides.method if not (options.refine or options.probe)])
    return replace(options, overrides=overrides, output_dir=options.output_dir.expanduser())


def print_results(summary: object, table: str) -> None:
    print(json.dumps(summary, indent=2), flush=True)
    print(table, file=sys.stderr)


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def warn_no_effect(settings: Sequence[str]) -> None:
    if settings:
        logger.warning("These settings have no effect here: %s.", ", ".join(settings))
