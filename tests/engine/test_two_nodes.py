"""A real Ray cluster of two nodes, each in a network namespace. Opt in with GOLF_TEST_TWO_NODES=1, as root."""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from tests.engine import networks
from tests.support.runs import ROOT, assert_same_run, golf, read_lines, write_lines

pytestmark = pytest.mark.skipif(not os.environ.get("GOLF_TEST_TWO_NODES"), reason="GOLF_TEST_TWO_NODES is not set")
A, STEPS = "actor_rollout_ref.actor", 4
RAY = Path(sys.executable).with_name("ray")
HEAD = "10.77.0.1:6379"


class Cluster:
    def __init__(self, stack):
        self.head, self.second = stack.enter_context(networks.two_machines())
        self._stack = stack
        self._home = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # short, for Ray's socket paths
        (self._home / "ray_bootstrap_config.yaml").write_text("{}")  # or Ray asks which cloud it is on
        self.environment = os.environ | {
            "HOME": str(self._home),
            "GLOO_SOCKET_IFNAME": networks.INTERFACE,
            "RAY_ADDRESS": HEAD,
            "RAY_TMPDIR": str(self._home),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or the head looks for its address by way of a public one
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_enable_worker_prestart": "0",
            "RAY_prestart_worker_first_driver": "0",
            "HF_HUB_OFFLINE": "1",
            "PYTHONPATH": str(ROOT),
        }
        (self._home / ".ray").mkdir()
        (self._home / ".ray" / "auth_token").write_text(secrets.token_hex(32))

    def start(self, machine):
        role = "--head" if machine is self.head else f"--address={HEAD}"
        environment = self.environment | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": str(int(machine is not self.head))}
        sizes = ["--num-gpus=1", "--num-cpus=4", f"--object-store-memory={2**28}"]
        self._stack.callback(self.power_off, machine)
        with (self._home / "start.log").open("a") as log:
            command = [*machine.prefix, RAY, "start", role, f"--node-ip-address={machine.address}", *sizes]
            status = subprocess.run(command, env=environment, stdout=log, stderr=log, timeout=600).returncode
        assert status == 0, (self._home / "start.log").read_text()

    def power_off(self, machine):
        namespace = Path(f"/proc/{machine.pid}/ns/net").readlink()
        for process in psutil.process_iter():
            with suppress(OSError, psutil.Error):
                if process.pid != machine.pid and Path(f"/proc/{process.pid}/ns/net").readlink() == namespace:
                    process.kill()


def test_two_nodes_train_as_one_does_and_resume_after_losing_one(tiny_folder, tmp_path):
    hold, held = tmp_path / "hold", tmp_path / "held"
    (tmp_path / "reward.py").write_text(
        "import pathlib, time\n"
        "def reward(prompt, response, row):\n"
        f"    while row['id'] == 4 and pathlib.Path('{hold}').exists():\n"
        f"        pathlib.Path('{held}').touch()\n"
        "        time.sleep(0.2)\n"
        "    return response.split().count('a') / 8, 'say a'\n"
    )
    rows = [{"prompt": "say" + " b" * number, "id": number} for number in range(2 * STEPS)]
    task = [
        *("train", "hardware=cpu", f"task={tmp_path}/reward.py:reward", "tasks.custom.concurrency=1"),
        *(f"data.train_files={write_lines(tmp_path / 'data.jsonl', rows)}", "data.shuffle=false"),
        *("data.max_response_length=8", f"actor_rollout_ref.model.path={tiny_folder}", "trainer.save_freq=2"),
        *(f"{A}.optim.lr=1e-4", "tasks.custom.timeout=600"),
        f"+{A}.optim.override_optimizer_config={{eps:1e-3}}",  # or Adam would magnify rounding in gradients near zero
    ]
    one, two = tmp_path / "one", tmp_path / "two"
    on_two = [*task, "trainer.nnodes=2", f"trainer.default_local_dir={two}"]

    with ExitStack() as stack:
        cluster = Cluster(stack)
        at_head = {"prefix": cluster.head.prefix, "env": cluster.environment}
        cluster.start(cluster.head)
        golf(*task, f"trainer.default_local_dir={one}", **at_head)
        cluster.start(cluster.second)

        hold.touch()  # step 3 then waits for its grader
        command = [*cluster.head.prefix, sys.executable, "-m", "golf", *on_two]
        run = subprocess.Popen(command, env=cluster.environment, stderr=subprocess.PIPE, text=True)
        while not held.exists():
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.2)
        assert "LLMServerManager: ['golf_0', 'golf_1']" in (two / "train.log").read_text()
        rival = golf(*task, f"trainer.default_local_dir={tmp_path / 'rival'}", status=2, **at_head)
        assert "other jobs hold the rest" in rival.stderr
        cluster.power_off(cluster.second)
        message = run.communicate(timeout=500)[1]
        assert run.returncode == 1
        assert all(words in message for words in ("rank 1 died", "node", "Step 2 is saved")), message
        print(message)
        hold.unlink()

        assert "needs 2 x 1 GPUs" in golf(*on_two, status=2, **at_head).stderr
        cluster.start(cluster.second)
        job = [RAY, "job", "submit", "--address=http://127.0.0.1:8265", "--", sys.executable, "-m", "golf", *on_two]
        environment = {name: value for name, value in cluster.environment.items() if name != "RAY_ADDRESS"}
        done = subprocess.run(
            [*cluster.head.prefix, *job], env=environment, capture_output=True, text=True, timeout=900
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert f"resuming from {two}/global_step_2" in done.stdout

    norms = [[line["actor/grad_norm"] for line in read_lines(run / "metrics.jsonl")] for run in (one, two)]
    assert min(norms[0]) > 0
    assert norms[1] == pytest.approx(norms[0], rel=1e-4)
    print("gradient norms", norms, "largest difference in a weight", assert_same_run(two, one, STEPS))
