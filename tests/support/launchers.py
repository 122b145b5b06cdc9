import os
import subprocess

from tests.support.runs import ROOT


def launched(command, variables, folder):
    """The words that a shell script passes to Python, which is replaced by a program that prints them."""
    python = folder / "python3"
    python.write_text('#!/bin/sh\ncase $1 in */install.py) echo "$0" ;; *) printf "%s\\n" "$@" ;; esac\n')
    python.chmod(0o755)
    environment = {"PATH": f"{folder}:{os.environ['PATH']}", "PROJECT_ROOT": "project", **variables}
    script, *words = command.split()
    done = subprocess.run(["bash", ROOT / script, *words], env=environment, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.replace(f"{ROOT}/", "").splitlines()
