"""eval_scripts/generate_vllm.py and eval_pass_k.py: `golf eval` on math, with the flags of GOLF's released code."""

import argparse
import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from golf.cli import evaluating, exit_status
from golf.core.errors import UserError
from golf.data.reading import read_rows
from golf.evaluation import script_formats
from golf.evaluation.benchmarks import Dataset, load_dataset
from golf.evaluation.comparison import graded_responses
from golf.evaluation.defaults import make_job
from golf.evaluation.job import EvalOptions
from golf.evaluation.overrides import Overrides
from golf.evaluation.runner import EvalRunner, ProblemResult
from golf.evaluation.sources import locate
from golf.evaluation.summary import require_answers, summarise
from golf.evaluation.table import tables

_SWITCHES = {"remove_system": True, "force_generate": True, "skip_generation": False, "skip_scoring": False}
#: Accepted for old command lines. Our grader needs no help with reasoning, and the rest never did anything.
_IGNORED_FLAGS = ("add_think_before_answer", "no_split_think", "debug", "any_true", "output_eval")


def main(argv: Sequence[str], pass_k: bool) -> int:
    return exit_status(lambda: asyncio.run(_run(_parse(argv, pass_k), pass_k)))


def _parse(argv: Sequence[str], pass_k: bool) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Evaluates a model on math. docs/evaluation.md has the details.")

    def add(name: str, **options: object) -> None:
        parser.add_argument(*dict.fromkeys([f"--{name}", evaluating.flag(name)]), **options)  # type: ignore[arg-type]

    add("input_file", required=True, help="a file, a hub id or a benchmark")
    add("output_file", required=True, type=Path, help="X.jsonl; the other files go beside it")
    add("model_path", help=evaluating.MODEL_HELP)
    add("template", choices=script_formats.TEMPLATES, default="own")
    add("temperature", type=evaluating.number(float, 0), default=0.6)
    add("top_p", type=evaluating.number(float, 1e-6, 1), default=1.0)
    add("max_tokens", type=evaluating.number(int, 1), default=8192)
    add("n", type=evaluating.number(int, 1, evaluating.MAX_ANSWERS), default=1)
    add("num_processes", type=evaluating.number(int, 1), default=8, help="for symbolic comparisons")
    add("verify_timeout", type=evaluating.number(float, 0.1, 3600), default=60.0, help="CPU seconds for one of them")
    add("tensor_parallel", type=evaluating.number(int, 1), default=1)
    if pass_k:
        add("m", type=evaluating.number(int, 1), default=1, help="the stride of k")
    for name, default in _SWITCHES.items():
        add(name, type=_truth, nargs="?", const=True, default=default, metavar="True|False")
    add("reuse", action="store_true", help="go on with what an endpoint said before")
    for name in _IGNORED_FLAGS:
        add(name, nargs="?", const="True", help="has no effect")
    return parser.parse_args(argv)


async def _run(args: argparse.Namespace, pass_k: bool) -> None:
    started = time.monotonic()
    evaluating.warn_no_effect([f"--{name}" for name in _IGNORED_FLAGS if getattr(args, name) not in (None, "False")])
    stem = str(args.output_file.expanduser()).removesuffix(".jsonl")
    decoded = Path(f"{stem}.decoded.jsonl")
    if Path(args.input_file).expanduser().resolve() in (decoded.resolve(), Path(f"{stem}.jsonl").resolve()):
        raise UserError("--output_file would overwrite --input_file. Name another.")
    math = {"workers": args.num_processes, "cpu_seconds": args.verify_timeout, "instruction": ""}
    dataset = script_formats.with_template(load_dataset(args.input_file), args.template, args.remove_system)
    all_math = {row.fields["data_source"]: "math" for row in dataset.rows}  # whatever the file calls its sources
    overrides = Overrides("math", {"math": math, "sources": all_math})

    if args.skip_generation or (decoded.exists() and not args.force_generate):
        rows = script_formats.rows_to_grade(dataset, read_rows(str(decoded)), args.n)
        results = await graded_responses(rows, overrides.task_set(), lambda problem: problem.row.origin)
        name, has_tokens = decoded.name, script_formats.restore_lengths(results, rows)
    else:
        results, name, has_tokens = await _generate(args, dataset, overrides, decoded.parent)
        require_answers(results)
        script_formats.write_lines(decoded, script_formats.answer_lines(results, has_tokens, scored=False))
    if args.skip_scoring:
        return
    summary = await summarise(results, overrides.task_settings().math, refined=False, has_tokens=has_tokens)
    script_formats.write_lines(Path(f"{stem}.jsonl"), script_formats.answer_lines(results, has_tokens, scored=True))
    if pass_k:
        file = f"{stem}_pass_{args.n}.json"
        figures = script_formats.pass_k_fields(summary, results, args.m, time.monotonic() - started)
    else:
        file, figures = f"{stem}_summary.json", script_formats.summary_fields(summary)
    script_formats.write_lines(Path(file), [figures], indent=2)
    evaluating.print_results(figures, tables([summary | {"model": name}]))


async def _generate(
    args: argparse.Namespace, dataset: Dataset, overrides: Overrides, folder: Path
) -> tuple[list[ProblemResult], str, bool]:
    if not args.model_path:
        raise UserError("Name the model with --model_path, or grade earlier answers with --skip_generation.")
    template = script_formats.TEMPLATES[args.template]
    source = locate(args.model_path)
    options = EvalOptions(
        **{name: getattr(args, name) for name in ("n", "temperature", "top_p", "max_tokens", "tensor_parallel")},
        top_k=-1,
        reuse=args.reuse,
        thinking=None if source.kind == "endpoint" else template.thinking,
        template=template.chat,
        output_dir=folder / "progress",
        overrides=overrides,
    )
    job = make_job(source, options, [replace(dataset, is_benchmark=True)])
    async with EvalRunner(job) as runner:
        return await runner.evaluate([dataset]), await runner.name(), not job.estimates_tokens


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise argparse.ArgumentTypeError("must be True or False")
    return text.lower() in ("true", "1")
