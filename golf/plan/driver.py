"""Checks that NVIDIA's driver can run the installed torch, without importing torch.

The installer calls this before anything is installed, so it needs the standard library alone.
"""

import ctypes
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from golf.core.errors import UserError

# The oldest driver for each major version of CUDA, from NVIDIA's table of minor version compatibility.
OLDEST_DRIVER = {11: 450, 12: 525, 13: 580}
OLDEST_CAPABILITY = 7.5  # of the cards that CUDA 13 and vLLM support: Turing


@dataclass(frozen=True)
class Driver:
    version: str | None  # None if nvidia-smi lists a GPU but does not give the version
    capability: float | None  # the compute capability of the oldest card

    def runs(self, cuda_major: int) -> bool:
        """Says whether a build for this CUDA starts here. What is not known gets the benefit of the doubt."""
        if self.version is None or int(self.version.split(".")[0]) >= OLDEST_DRIVER.get(cuda_major, 0):
            return True
        return _cuda_of_driver_library() >= cuda_major

    @property
    def has_old_card(self) -> bool:
        return self.capability is not None and self.capability < OLDEST_CAPABILITY


@dataclass(frozen=True)
class TorchBuild:
    version: str
    cuda: str | None

    @property
    def cuda_major(self) -> int | None:
        return int(self.cuda.split(".")[0]) if self.cuda else None


def check_driver() -> str | None:
    """Returns a line for the plan, or None without a GPU. Raises if torch could not use the GPU with this driver."""
    if not (driver := find_driver()):
        return None
    named = f"driver {driver.version or 'of unknown version'}"
    torch = find_torch()
    if not (torch and torch.cuda_major):
        found = f"torch {torch.version} is built without CUDA" if torch else "torch is not installed"
        return f"{named}, but {found}, so a run cannot use the GPU. docs/installing.md says what to install."
    if not driver.runs(torch.cuda_major):
        raise UserError(
            f"torch {torch.version} is built for CUDA {torch.cuda}, which needs NVIDIA driver "
            f"{OLDEST_DRIVER[torch.cuda_major]} or later, and this machine has {driver.version}. {ways_out(driver)}"
        )
    if torch.cuda_major >= 13 and driver.has_old_card:
        raise UserError(
            f"torch {torch.version} is built for CUDA {torch.cuda}, which needs a card of compute capability "
            f"{OLDEST_CAPABILITY} or more, and this one has {driver.capability}. Use a newer card, or hardware=cpu."
        )
    return f"{named}, torch {torch.version} for CUDA {torch.cuda}"


def ways_out(driver: Driver) -> str:
    """Says what a user with too old a driver can do."""
    update = "Update the driver or, on a data-centre card, put NVIDIA's cuda-compat package on LD_LIBRARY_PATH."
    without_vllm = "actor_rollout_ref.rollout.name=golf"
    if driver.runs(12):
        return (
            f"{update} Or use the CUDA 12 builds, which a launcher installs into .venv when no other environment is "
            f"active. With {without_vllm}, any CUDA 12 build of torch trains without vLLM. See docs/installing.md."
        )
    return (
        f"{update} Training without vLLM, with {without_vllm}, needs driver {OLDEST_DRIVER[12]} too. "
        "hardware=cpu needs none. See docs/installing.md."
    )


def find_driver() -> Driver | None:
    """Asks nvidia-smi. Returns None if there is no visible GPU."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    version = re.search(r"\b\d{3,4}\.\d+(\.\d+)?\b", _nvidia_smi("--query-gpu=driver_version", "--format=csv,noheader"))
    if not version and not re.search(r"^GPU \d", _nvidia_smi("-L"), re.MULTILINE):
        return None
    listed = _nvidia_smi("--query-gpu=compute_cap", "--format=csv,noheader")  # old drivers lack this query
    capabilities = map(float, re.findall(r"^\s*(\d{1,2}\.\d)\s*$", listed, re.MULTILINE))
    return Driver(version[0] if version else None, min(capabilities, default=None))


def find_torch() -> TorchBuild | None:
    """Reads torch/version.py. The package's metadata will not do, since PyPI's wheels do not name their CUDA."""
    for folder in sys.path:
        if (file := Path(folder, "torch", "version.py")).is_file():
            values = dict(re.findall(r"""^(\w+)[^=\n]*= *['"](.+)['"]""", file.read_text(), re.MULTILINE))
            return TorchBuild(values.get("__version__", "of unknown version"), values.get("cuda"))
    return None


def _nvidia_smi(*arguments: str) -> str:
    try:
        answer = subprocess.run(["nvidia-smi", *arguments], capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return answer.stdout


def _cuda_of_driver_library() -> int:
    """Returns the major version of CUDA that the loader's libcuda supports, or 0.

    A forward-compatibility package replaces this library, while nvidia-smi goes on naming the kernel's old driver.
    """
    version = ctypes.c_int(0)
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return 0
    return version.value // 1000
