import os
import shutil
import subprocess
import sys

import pytest

from golf.core.errors import UserError
from golf.plan import driver
from golf.plan.driver import check_driver
from tests.support.nvidia import prepend_to_path, put_nvidia_smi, put_torch
from tests.support.runs import ROOT


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def set_up(version, cuda, **card):
        put_nvidia_smi(tmp_path / "bin", monkeypatch, version, **card)
        put_torch(tmp_path / "site", "2.11.0", cuda)
        prepend_to_path(tmp_path / "site", monkeypatch)
        monkeypatch.setattr(driver, "_cuda_of_driver_library", lambda: 0)  # in case this machine has a real one

    return set_up


@pytest.mark.parametrize(("version", "cuda"), [("580.65.06", "13.0"), ("525.60.13", "12.9"), ("610.12", "12.6")])
def test_a_driver_that_runs_the_build_is_named(machine, version, cuda):
    machine(version, cuda)
    assert check_driver() == f"driver {version}, torch 2.11.0 for CUDA {cuda}"


@pytest.mark.parametrize(
    ("version", "cuda", "needed", "way_out"),
    [("575.57.08", "13.0", 580, "use the CUDA 12 builds"), ("470.256.02", "12.9", 525, "hardware=cpu")],
)
def test_an_old_driver_is_refused_with_both_versions_and_the_ways_out(machine, version, cuda, needed, way_out):
    machine(version, cuda)
    with pytest.raises(UserError, match=f"driver {needed} or later, and this machine has {version}.*{way_out}"):
        check_driver()


def test_a_card_that_cuda_13_has_dropped_is_refused(machine):
    machine("580.65.06", "13.0", capability="7.0")
    with pytest.raises(UserError, match=r"7\.5 or more, and this one has 7\.0"):
        check_driver()


def test_a_torch_without_cuda_is_a_warning(machine):
    machine("470.256.02", None)
    assert "torch 2.11.0 is built without CUDA" in check_driver()


def test_answers_that_cannot_be_read_refuse_nothing(machine):
    machine("[N/A]", "13.0", capability="[N/A]")
    assert check_driver() == "driver of unknown version, torch 2.11.0 for CUDA 13.0"


def test_a_failing_nvidia_smi_is_no_gpu(machine):
    machine("NVML library version: 550.54", "13.0", status=18)
    assert check_driver() is None


@pytest.mark.parametrize("variable", ["PATH", "CUDA_VISIBLE_DEVICES"])
def test_no_visible_gpu_is_nothing_to_check(machine, monkeypatch, variable):
    machine("550.54.15", "13.0")
    monkeypatch.setenv(variable, "")
    assert check_driver() is None


def test_the_real_torch_is_read_as_it_describes_itself():
    import torch

    assert driver.find_torch() == driver.TorchBuild(torch.__version__, torch.version.cuda)


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and a C compiler")
@pytest.mark.parametrize(("supported", "status"), [(13000, 0), (12040, 1)])
def test_a_forward_compatibility_library_lifts_the_refusal(machine, tmp_path, supported, status):
    machine("550.54.15", "13.0")
    source = f"int cuDriverGetVersion(int *version) {{ *version = {supported}; return 0; }}"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", tmp_path / "libcuda.so.1"], input=source, text=True, check=True)
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "PYTHONPATH": f"{ROOT}:{tmp_path / 'site'}"}
    # -S hides every installed package, as they are hidden from the installer.
    command = [sys.executable, "-S", "-c", "from golf.plan.driver import check_driver; check_driver()"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (result.returncode, "needs NVIDIA driver 580" in result.stderr) == (status, bool(status))
