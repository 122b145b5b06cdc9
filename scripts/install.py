"""Prints the path of a Python that has GOLF's dependencies and the extras named, installing what is missing.

The active environment is used if it has verl and torch, and is only ever added to. Otherwise it is `.venv`.
This runs before anything is installed, so it uses the standard library alone, and that of Python 3.9, as macOS has it.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
SUPPORTED = ("3.12", "3.11", "3.10")  # by verl


def installed() -> dict:
    return {normalised(name): found.version for found in distributions() if (name := found.metadata.get("Name"))}


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def package(requirement: str) -> str:
    return normalised(re.split(r"[^\w.-]", requirement)[0])


def declared(extras: list) -> list:
    """Reads the lists in pyproject.toml by pattern, since Python 3.10 has no TOML parser."""
    text = re.sub(r"#.*", "", (ROOT / "pyproject.toml").read_text())
    lists = dict(re.findall(r'^([\w-]+) = \[((?:\s*"[^"]*",?)*)\s*\]', text, re.MULTILINE))
    return [requirement for name in ["dependencies", *extras] for requirement in re.findall(r'"(.*?)"', lists[name])]


def has_gpu() -> bool:
    return (
        bool(shutil.which("nvidia-smi")) and b"GPU " in subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout
    )


def supported_python() -> str:
    if ".".join(platform.python_version_tuple()[:2]) in SUPPORTED:
        return sys.executable
    for python in filter(None, (shutil.which(f"python{version}") for version in SUPPORTED)):
        if subprocess.run([python, "-V"], capture_output=True).returncode == 0:  # pyenv's shims may lead nowhere
            return python
    sys.exit(f"golf: verl needs Python 3.10 to 3.12, and python3 is {platform.python_version()}. Put one on the PATH.")


def make_venv() -> None:
    python = supported_python()
    print(f"golf: making {VENV}", file=sys.stderr)
    if subprocess.run([python, "-m", "venv", str(VENV)], stdout=sys.stderr).returncode:
        sys.exit(f"golf: {python} could not make {VENV}; its reasons are above.")


def pip_install(*arguments: str) -> None:
    if subprocess.run([sys.executable, "-m", "pip", "install", *arguments], stdout=sys.stderr).returncode:
        sys.exit(f"golf: pip could not complete {sys.prefix}; its reasons are above.")


def main(extras: list) -> None:
    have = installed()
    in_our_venv = Path(sys.prefix).resolve() == VENV.resolve()
    if not in_our_venv and not {"verl", "torch"} <= have.keys():
        if not (VENV / "bin" / "pip").exists():
            make_venv()
        python = str(VENV / "bin" / "python")
        os.execv(python, [python, __file__, *extras])

    gpu_set = ["megatron"] if os.environ.get("USE_MEGATRON") == "1" else ["gpu"] if has_gpu() else []
    needed = declared([*extras, *gpu_set])
    missing = [requirement for requirement in needed if package(requirement) not in have]
    if in_our_venv and (missing or "golf" not in have or (gpu_set and "vllm" not in have)):
        pins = [] if gpu_set else ["-r", str(ROOT / "requirements.txt")]  # vLLM brings its own torch
        wanted = ",".join([*extras, *gpu_set])
        pip_install(*pins, "-e", f"{ROOT}[{wanted}]" if wanted else str(ROOT))
    elif missing:
        with tempfile.NamedTemporaryFile("w", suffix=".txt") as kept:
            kept.writelines(f"{name}=={have[name]}\n" for name in ("torch", "vllm", "transformers") if name in have)
            kept.flush()
            pip_install("-c", kept.name, *missing)
    if not in_our_venv and have["verl"] != "0.9.1":
        sys.exit(f"golf: {sys.prefix} has verl {have['verl']}, and GOLF needs 0.9.1. Upgrade it, or deactivate it.")
    print(sys.executable)


if __name__ == "__main__":
    main(sys.argv[1:])
