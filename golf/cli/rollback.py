"""`golf rollback`: prints the model that is in service again. A running server takes it by itself."""

import argparse

from golf.serving.service import Service


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("service", metavar="FOLDER", help="a service's folder")


def run(args: argparse.Namespace) -> None:
    print(Service(args.service).roll_back())
