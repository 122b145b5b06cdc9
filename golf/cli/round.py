"""`golf round`: the verdict goes to standard output as JSON, and in words to standard error."""

import argparse
import json
import sys

from golf.serving.service import Service


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("service", metavar="FOLDER", help="the folder of `golf serve --service`, or a new one with --model")
    add("overrides", nargs="*", default=[], metavar="key=value", help="as for golf train task=feedback")
    add("--model", help="the model in service, to start a new folder")
    add(
        "--log",
        action="append",
        default=[],
        metavar="FILE",
        help="further feedback, such as a tool's export; may repeat",
    )


def run(args: argparse.Namespace) -> None:
    from golf.serving.rounds import run_round
    from golf.serving.verdict import describe

    service = Service(args.service)
    if args.model:
        service.create(args.model)
    service.read()
    result = run_round(service, args.log, args.overrides)
    print(describe(result), file=sys.stderr)
    print(json.dumps(result))
