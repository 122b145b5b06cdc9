"""`golf serve`: answers OpenAI's chat requests and keeps feedback, or runs a task for an Atropos trainer."""

import argparse
import asyncio
import signal
from collections.abc import Coroutine
from dataclasses import fields
from pathlib import Path
from typing import Any

from golf.cli.evaluating import number
from golf.core.errors import UserError
from golf.integrations.atropos.settings import SECTIONS, load_settings, option_names
from golf.tasks.table import TASK_CHOICES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "words",
        nargs="*",
        metavar="MODEL | [serve|process] key=value",
        help="a run, a model, an adapter or a service's folder. For Atropos: serve (the default) feeds a trainer, and "
        f"process writes groups to a file; then task={TASK_CHOICES} or env=NAME, and any tasks.* setting",
    )
    add = parser.add_argument_group("serving a model").add_argument
    add("--log", type=Path, metavar="FILE", help="keep replies and feedback here, for golf train task=feedback")
    add("--service", metavar="FOLDER", help="keep them in this folder, and follow what golf round promotes there")
    add("--host", default="127.0.0.1", help="any other than loopback needs a key in GOLF_API_KEY")
    add("--port", type=number(int, 0, 65535), default=8000, help="0 takes a free one")
    add("--context", type=number(int, 2), default=32768, metavar="N", help="the most tokens of a prompt and its reply")
    add("--temperature", type=number(float, 0), help="where a request gives none (default: as the run validated)")
    add("--max-tokens", type=number(int, 1), help="likewise")
    add("--thinking", action=argparse.BooleanOptionalAction, help="for models with a thinking mode")
    add("--hardware", choices=("cpu", "gpu"), help="default: vLLM, or our sampler if there is no GPU")
    add("--tensor-parallel", type=number(int, 1), metavar="N", help="GPUs for one copy of the model")
    parser.add_argument("--config", metavar="FILE", help="for Atropos: YAML with env, openai and tasks")
    parser.add_argument("--slurm", help=argparse.SUPPRESS)
    for section, settings in SECTIONS.items():
        used = {setting.name for setting in fields(settings)}
        for name in option_names(section):
            parser.add_argument(f"--{section}.{name}", metavar="X", help=None if name in used else argparse.SUPPRESS)


def run(args: argparse.Namespace) -> None:
    mode, *overrides = args.words if args.words and "=" not in args.words[0] else ["serve", *args.words]
    if mode == "evaluate":
        raise UserError("There is no mode evaluate. Use serve or process; to evaluate a model, use `golf eval`.")
    if mode not in ("serve", "process"):
        return _serve_model(mode, overrides, args)
    if args.log or args.service:
        raise UserError("--log and --service keep the feedback on a model. Name one: golf serve MODEL.")
    from golf.integrations.atropos import modes

    if (args.slurm or "false").lower() != "false":
        raise UserError("Servers are not found through Slurm. Name one with --openai.base_url, and leave --slurm out.")
    flags = {name: text for name, text in vars(args).items() if "." in name and text is not None}
    settings = load_settings(mode, args.config, flags, overrides)

    _until_stopped(modes.run(mode, settings, settings.tasks.task_set()))


def _until_stopped(serving: Coroutine[Any, Any, object]) -> None:
    """A scheduler ends its jobs with SIGTERM. As after Ctrl-C, vLLM's processes must end, and Atropos hear of it."""
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        asyncio.run(serving)
    finally:
        signal.signal(signal.SIGTERM, handler)


def _serve_model(model: str, words: list[str], args: argparse.Namespace) -> None:
    from golf.evaluation.job import EvalOptions
    from golf.evaluation.sources import locate
    from golf.serving.server import serve
    from golf.serving.service import Service

    for_atropos = [
        *words,
        *(f"--{name}" for name, text in vars(args).items() if ("." in name or name == "config") and text),
    ]
    if for_atropos:
        raise UserError(f"{for_atropos[0]} is for the Atropos modes, serve and process. A model takes flags alone.")
    if args.service:
        locate(model)
        Service(args.service).create(model)
    names = ("temperature", "max_tokens", "thinking", "hardware", "tensor_parallel")
    options = EvalOptions(**{name: value for name in names if (value := getattr(args, name)) is not None})
    _until_stopped(serve(args.service or model, options, args.host, args.port, args.log, args.context))
