"""`golf sft`: `golf train method=sft`, which then prints the path of the trained model."""

import argparse
from pathlib import Path

from golf.cli import train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    train.add_arguments(parser, "data.train_files=FILE, model.path=MODEL, hardware=cpu|gpu, or any key of golf train")


def run(args: argparse.Namespace) -> None:
    from golf.run.models import export_model

    args.overrides = ["method=sft", *args.overrides]
    if config := train.run(args, prints_steps=False):
        # `golf train` files its runs under the name of the model's folder.
        name = f"{Path(config.actor_rollout_ref.model.path).name}-sft"
        print(export_model(Path(config.trainer.default_local_dir), name))
