import io

import pytest
from omegaconf import OmegaConf

from golf.core.console import Console
from golf.run.folder import RunFolder
from golf.run.manifest import Identity
from golf.run.wandb_run import wandb_is_asked_for
from tests.support.launchers import launched


@pytest.fixture(autouse=True)
def no_account(monkeypatch, tmp_path):
    for name in ("WANDB_API_KEY", "WANDB_MODE", "WANDB_BASE_URL", "WANDB_RUN_ID", "WANDB_RESUME", "NETRC"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))


def test_a_resumed_run_keeps_its_wandb_run_and_a_new_one_does_not(tmp_path, monkeypatch):
    wandb = pytest.importorskip("wandb")
    from golf.engine.reporting import Reporter

    for name, value in {"MODE": "offline", "DIR": str(tmp_path), "ERROR_REPORTING": "false", "CONSOLE": "off"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    trainer = {"project_name": "p", "experiment_name": "e", "logger": ["wandb"], "val_only": False}
    folder = RunFolder(tmp_path)

    def started_at(step):
        folder.start(step, Identity({}))
        reporter = Reporter(OmegaConf.create({"trainer": trainer}), folder, Console(io.StringIO(), io.StringIO()), 2)
        run_id = wandb.run.id
        reporter.finish(True)
        wandb.teardown()
        return run_id

    first = started_at(0)
    folder.checkpoint(1).mkdir()
    assert started_at(1) == first != started_at(0)


@pytest.mark.parametrize(("variables", "logs"), [({}, False), ({"WANDB_MODE": "offline"}, True)])
def test_a_saved_login_is_no_request_to_upload(tmp_path, monkeypatch, variables, logs):
    (tmp_path / ".netrc").write_text("machine api.wandb.ai\n  login user\n  password key\n")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    words = launched("exp_scripts/bleuberi_sft.sh", {"HOME": str(tmp_path), **variables}, tmp_path)
    assert ("trainer.logger=[console,wandb]" in words) == wandb_is_asked_for() == logs
