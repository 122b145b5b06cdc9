import logging
import os
import shlex

import pytest

from tests.support.architectures import CONFIGS, write_config


@pytest.fixture(scope="session")
def hub(tmp_path_factory):
    """A folder from within which the recipes' hub names find their configs."""
    folder = tmp_path_factory.mktemp("hub")
    for name in CONFIGS:
        write_config(name, folder)
    return folder


@pytest.fixture
def machine(hub, tmp_path, monkeypatch):
    """Starts with no GPU. `machine(24564, 24564)` gives it an nvidia-smi that reports cards of so many MiB."""
    program = tmp_path / "bin" / "nvidia-smi"
    program.parent.mkdir()

    def install(*sizes, driver="580.65.06"):
        listing = "".join(f"GPU {index}: NVIDIA Card (UUID: GPU-{index}abc-def)\n" for index in range(len(sizes)))
        answers = {"-L": listing, "*memory.total*": "".join(f"{size}\n" for size in sizes)}
        answers["*driver_version*"] = f"{driver}\n" * len(sizes)
        cases = "".join(f"{pattern}) printf %s {shlex.quote(text)};;\n" for pattern, text in answers.items())
        program.write_text(f'#!/bin/sh\ncase "$*" in\n{cases}esac\n')
        program.chmod(0o755)

    install()
    monkeypatch.chdir(hub)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PROJECT_ROOT", str(tmp_path))
    for name in ("CUDA_VISIBLE_DEVICES", "RAY_ADDRESS", "VLLM_ALLOW_LONG_MAX_MODEL_LEN"):
        monkeypatch.delenv(name, raising=False)
    return install


@pytest.fixture
def log(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("golf"), "propagate", True)
    caplog.set_level(logging.INFO, "golf")
    return caplog
