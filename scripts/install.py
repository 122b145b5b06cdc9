"""Prints the path of a Python that has GOLF's dependencies and the extras named, installing what is missing.

    install.py [EXTRA ...] [-- ARGUMENT ...]

The arguments are those of the command to come. They say whether it needs a GPU, vLLM or Megatron.
The active environment is used if it has verl and torch, and is only ever added to. Otherwise it is `.venv`.
This runs before anything is installed, so it uses the standard library alone, and that of Python 3.9, as macOS has it.
"""

import operator
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple, NoReturn, Optional

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
REQUIREMENTS = ROOT / "requirements.txt"
DEFAULT_NVCC = "/usr/local/cuda/bin/nvcc"
SUPPORTED = ("3.12", "3.11", "3.10")  # by verl
EXACTING = ("verl", "megatron-core", "mbridge")  # GOLF fails, or is wrong, with another version of these
TRANSFORMER_ENGINE = "transformer-engine"

# What the `gpu` extra pins. PyPI has these for CUDA 13 alone, and their makers publish builds for CUDA 12.9.
TORCH, VLLM = "2.11.0", "0.24.0"
WITH_TORCH = ("torchvision==0.26.0", "torchaudio==2.11.0")
CUDA_12 = "cu129"
TORCH_INDEX = f"https://download.pytorch.org/whl/{CUDA_12}"
VLLM_WHEEL = (
    f"https://github.com/vllm-project/vllm/releases/download/v{VLLM}/"
    f"vllm-{VLLM}+{CUDA_12}-cp38-abi3-manylinux_2_28_{platform.machine()}.whl"
)


class Needs(NamedTuple):
    """What the command to come will use."""

    gpu: bool
    vllm: bool
    megatron: bool


def needs_of(extras: list, arguments: list, has_gpu: bool) -> Needs:
    """Reads the overrides as `golf train` will: with or without pluses and quotes, and the last one wins."""
    given = {"model_engine": "megatron"} if os.environ.get("USE_MEGATRON") == "1" else {}
    for key, _, value in (argument.partition("=") for argument in arguments):
        given[key.lstrip("+")] = value.strip("'\"")
    cpu_only = given.get("hardware") == "cpu"
    only_looks = bool({"--dry-run", "--rehearse"} & set(arguments)) and not has_gpu
    megatron = "megatron" in (given.get("model_engine"), given.get("actor_rollout_ref.actor.strategy"))
    megatron = "megatron" in extras or (megatron and not (cpu_only or only_looks or {"-h", "--help"} & set(arguments)))
    gpu = megatron or "gpu" in extras or (has_gpu and not cpu_only)
    vllm = "gpu" in extras or (gpu and not given.get("actor_rollout_ref.rollout.name", "").startswith("golf"))
    return Needs(gpu, vllm, megatron)


def refuse(message: str) -> NoReturn:
    print(f"golf: {message}", file=sys.stderr)
    sys.exit(2)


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


def satisfies(version: str, requirement: str) -> bool:
    """Compares release numbers alone, by the three operators that pyproject.toml uses."""

    def numbers(text: str) -> list:
        return [*map(int, re.match(r"\d+(\.\d+)*", text)[0].split(".")), 0, 0][:3]

    compare = {"==": operator.eq, ">=": operator.ge, "<": operator.lt}
    bounds = re.findall(r"(==|>=|<)([\d.]+)", requirement)
    return all(compare[sign](numbers(version), numbers(bound)) for sign, bound in bounds)


def wrong_versions(needed: list, have: dict) -> list:
    found = [requirement for requirement in needed if package(requirement) in EXACTING & have.keys()]
    return [requirement for requirement in found if not satisfies(have[package(requirement)], requirement)]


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


def pip_install(*arguments: str, advice: str = "", variables: Optional[dict] = None) -> None:  # noqa: UP045
    command = [sys.executable, "-m", "pip", "install", *arguments]
    if subprocess.run(command, stdout=sys.stderr, env={**os.environ, **(variables or {})}).returncode:
        sys.exit(f"golf: pip could not complete {sys.prefix}; its reasons are above. {advice}".strip())


def pip_add(*arguments: str, **options) -> None:
    """Installs while holding the large packages as they are."""
    have = installed()
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as kept:
        kept.writelines(f"{name}=={have[name]}\n" for name in ("torch", "vllm", "transformers") if name in have)
        kept.flush()
        pip_install("-c", kept.name, *arguments, **options)


def choose_cuda(driver) -> int:
    """Returns the newest CUDA that has builds of torch and vLLM and that this driver runs."""
    from golf.plan.driver import OLDEST_CAPABILITY, OLDEST_DRIVER, ways_out

    without_gpu = "To use the CPU, train with hardware=cpu, or give other scripts an empty CUDA_VISIBLE_DEVICES."
    if driver and driver.has_old_card:
        refuse(
            f"the builds of torch {TORCH} and vLLM {VLLM} need a card of compute capability {OLDEST_CAPABILITY} or "
            f"more, and this one has {driver.capability}. {without_gpu}"
        )
    if driver and not driver.runs(12):
        refuse(
            f"this machine has NVIDIA driver {driver.version}. torch {TORCH} and vLLM {VLLM} need {OLDEST_DRIVER[12]} "
            f"or later for CUDA 12, and {OLDEST_DRIVER[13]} for CUDA 13. {ways_out(driver)} {without_gpu}"
        )
    return 12 if driver and not driver.runs(13) else 13


def complete_venv(extras: list, needs: Needs, driver) -> None:
    """Installs into .venv, which is ours to change, the builds that this machine runs."""
    from golf.plan.driver import find_torch

    have, torch = installed(), find_torch()
    cuda = choose_cuda(driver) if needs.gpu else None
    megatron = megatron_requirements() if needs.megatron else []
    needed = [*declared(extras), *megatron]
    torch_runs = not needs.gpu or (torch and torch.cuda_major and (not driver or driver.runs(torch.cuda_major)))
    wanted = {"golf", *map(package, needed), *(["vllm"] if needs.vllm else [])}
    if wanted <= have.keys() and torch_runs and not wrong_versions(needed, have):
        return

    with_vllm = needs.vllm or (needs.gpu and "vllm" in have)  # its build must go on matching torch's
    advice = ""
    if cuda == 12:
        print(f"golf: driver {driver.version} cannot run CUDA 13, so this takes the CUDA 12.9 builds", file=sys.stderr)
        builds = ["--extra-index-url", TORCH_INDEX, f"torch=={TORCH}+{CUDA_12}"]
        if with_vllm:
            builds += [*(f"{requirement}+{CUDA_12}" for requirement in WITH_TORCH), f"vllm @ {VLLM_WHEEL}"]
            advice = (
                "The CUDA 12.9 builds are not on PyPI. If they are out of reach, update the driver to 580 or later, "
                "or activate an environment with verl and a CUDA 12 torch, and train without vLLM: "
                "actor_rollout_ref.rollout.name=golf."
            )
    elif cuda:
        builds = [f"torch=={TORCH}"]
    else:  # the pinned set would replace the torch that a GPU run has put here
        builds = [] if "vllm" in have or have.get("torch", "").startswith(TORCH) else ["-r", str(REQUIREMENTS)]
    named = ",".join([*extras, *(["gpu"] if with_vllm else [])])
    pip_install(*builds, "-e", f"{ROOT}[{named}]" if named else str(ROOT), *megatron, advice=advice)


def complete_active(extras: list, needs: Needs) -> None:
    """Adds what is missing to an environment of the user's, and changes nothing that it has."""
    from golf.core.errors import UserError
    from golf.plan.driver import check_driver

    have = installed()
    needed = [*declared(extras), *(megatron_requirements() if needs.megatron else [])]
    for requirement in wrong_versions(needed, have):
        name = package(requirement)
        refuse(
            f"{sys.prefix} has {name} {have[name]}, and GOLF needs {requirement}. "
            f"Run `pip install '{requirement}'`, or deactivate that environment."
        )
    missing = [requirement for requirement in needed if package(requirement) not in have]
    if needs.gpu and (missing or (needs.megatron and TRANSFORMER_ENGINE not in have)):
        try:
            check_driver()
        except UserError as error:
            refuse(str(error))
    if missing:
        pip_add(*missing)


def megatron_requirements() -> list:
    """Lists what the extra adds to `gpu`, less Transformer Engine, which can be built only once torch is there."""
    others = declared(["gpu"])
    return [line for line in declared(["megatron"]) if line not in others and package(line) != TRANSFORMER_ENGINE]


def require_compilers() -> None:
    """Looks for nvcc where Transformer Engine's build does."""
    home = os.environ.get("CUDA_HOME")
    nvcc = shutil.which(f"{home}/bin/nvcc") if home else shutil.which("nvcc") or shutil.which(DEFAULT_NVCC)
    if not (nvcc and shutil.which(os.environ.get("CXX", "c++").split()[-1])):
        refuse(
            "Megatron needs Transformer Engine, which is built with a C++ compiler and the CUDA toolkit, and "
            f"{'c++' if nvcc else 'nvcc'} was not found. Install it (CUDA_HOME names the toolkit), or use FSDP."
        )


def build_transformer_engine() -> None:
    """Builds without isolation, as its docs say. An isolated build would fetch another torch and compile for that."""
    (requirement,) = (line for line in declared(["megatron"]) if package(line) == TRANSFORMER_ENGINE)
    pip_add("setuptools", "wheel", "ninja")
    # The toolkit lacks the headers of cuDNN and NCCL, and torch's dependencies have them.
    headers = [Path(sysconfig.get_path("purelib"), "nvidia", name, "include") for name in ("cudnn", "nccl")]
    variables = {
        "CPATH": search_path([*headers, os.environ.get("CPATH")]),
        "PATH": search_path([Path(sys.executable).parent, os.environ.get("PATH")]),  # for ninja
    }
    print("golf: building Transformer Engine, which takes some minutes", file=sys.stderr)
    pip_add("--no-build-isolation", requirement, variables=variables, advice="See docs/installing.md.")


def search_path(folders: Sequence) -> str:
    return os.pathsep.join(map(str, filter(None, folders)))


def main(words: list) -> None:
    split = words.index("--") if "--" in words else len(words)
    extras, arguments = words[:split], words[split + 1 :]
    in_our_venv = Path(sys.prefix).resolve() == VENV.resolve()
    if not in_our_venv and not {"verl", "torch"} <= installed().keys():
        if not (VENV / "bin" / "pip").exists():
            make_venv()
        python = str(VENV / "bin" / "python")
        os.execv(python, [python, __file__, *words])

    sys.path.insert(0, str(ROOT))
    from golf.plan.driver import find_driver  # only now is this a Python that GOLF runs on

    driver = find_driver()
    needs = needs_of(extras, arguments, has_gpu=bool(driver))
    extras = [extra for extra in extras if extra not in ("gpu", "megatron")]
    must_build = needs.megatron and TRANSFORMER_ENGINE not in installed()
    if must_build:
        require_compilers()
    if in_our_venv:
        complete_venv(extras, needs, driver)
    else:
        complete_active(extras, needs)
    if must_build:
        build_transformer_engine()
    print(sys.executable)


if __name__ == "__main__":
    main(sys.argv[1:])
