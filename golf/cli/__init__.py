"""The `golf` command. Each subcommand is a module with `add_arguments` and `run`, imported only when it is used."""

import argparse
import errno
import importlib
import os
import select
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

from golf.core.console import printable_output
from golf.core.errors import GraderDown, RunFailed, UserError
from golf.core.privacy import hide_secrets, learn_secrets, own_umask
from golf.integrations.api.display import setup_logging

COMMANDS = {
    "train": "train a model with GOLF or GRPO",
    "score": "grade rows that carry a response; no model, no Ray",
    "data": "prepare a recipe's training and test files",
    "merge": "turn checkpoints into folders that Transformers loads",
    "eval": "evaluate models, checkpoints, endpoints or saved answers",
    "chat": "talk to a checkpoint, alone or beside its base model",
    "probe": "measure what a method's feedback would rescue, without training",
    "report": "write one HTML file about one or more runs",
    "sft": "fine-tune a model on conversations or reference answers",
    "serve": "serve a model and keep its users' feedback, or run a task for an Atropos trainer",
    "round": "learn from a service's feedback, and put the result in service if it is better",
    "rollback": "put a service's previous model back in service",
}


def main(argv: Sequence[str] | None = None) -> int:
    return exit_status(lambda: _run(argv))


def _run(argv: Sequence[str] | None) -> None:
    parser = argparse.ArgumentParser(
        prog="golf",
        description="Reinforcement learning from written feedback.",
        epilog="commands:\n" + "\n".join(f"  {name:10}{summary}" for name, summary in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="see golf COMMAND --help")
    chosen = parser.parse_args(argv)

    command = importlib.import_module(f"golf.cli.{chosen.command}")
    command_parser = argparse.ArgumentParser(prog=f"golf {chosen.command}", description=COMMANDS[chosen.command])
    command_parser.set_defaults(own_process=argv is None)
    command.add_arguments(command_parser)
    # Overrides may stand on both sides of a flag, which argparse cannot combine with a command's own subcommands.
    intermixed = getattr(command, "INTERMIXED", True)
    parse = command_parser.parse_intermixed_args if intermixed else command_parser.parse_args
    command.run(parse(chosen.arguments))


@printable_output()
@own_umask()
def exit_status(command: Callable[[], None]) -> int:
    """Runs `command` and returns its exit status. Each warning and foreseen error is one message on standard error."""
    setup_logging()
    learn_secrets()
    try:
        command()
        with suppress(BrokenPipeError):
            print(end="", flush=True)
    except (UserError, GraderDown, RunFailed) as error:
        with suppress(BrokenPipeError):
            print(f"golf: {hide_secrets(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1
    except MemoryError:
        print("golf: out of memory. Shorten the largest rows, split the data, or allow more memory.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        if not _closed_pipes():  # it was some other pipe
            raise
        return 128 + signal.SIGPIPE
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        print(
            f"golf: cannot write {error.filename or 'the output'}: {error.strerror}. Free some space.", file=sys.stderr
        )
        return 1
    finally:
        unwritable = [1]
        with suppress(OSError):
            print(end="", flush=True)
            unwritable = []
        for descriptor in (*unwritable, *_closed_pipes()):  # or Python would complain when it flushes them at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    return 0


def _closed_pipes() -> list[int]:
    """Returns those of standard output and error whose reader has gone, as `head` does once it has enough."""
    poller = select.poll()
    for descriptor in (1, 2):
        poller.register(descriptor, select.POLLOUT)
    return [descriptor for descriptor, events in poller.poll(0) if events & (select.POLLERR | select.POLLHUP)]
