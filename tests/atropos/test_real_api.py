"""The client against Atropos's own API server. That needs only two of atroposlib's dependencies.

To turn this test on:

    python -m venv ../atropos-venv
    ../atropos-venv/bin/pip install fastapi uvicorn
    ../atropos-venv/bin/pip install --no-deps atroposlib==0.4.0
    GOLF_ATROPOS_PYTHON=$PWD/../atropos-venv/bin/python pytest tests/atropos/test_real_api.py
"""

import os
import socket
import subprocess
import sys
import time

import httpx
import pytest

from tests.atropos.servers import ids


@pytest.fixture
def real_api():
    python = os.environ.get("GOLF_ATROPOS_PYTHON")
    if not python:
        pytest.skip("GOLF_ATROPOS_PYTHON does not name an interpreter that has atroposlib")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [python, "-m", "uvicorn", "atroposlib.api:app", "--fd", str(listener.fileno())]
        server = subprocess.Popen(command, pass_fds=[listener.fileno()])
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=60) as client:
                yield client
        finally:
            server.terminate()
            server.wait()


def test_a_trainer_receives_whole_batches(real_api, options, inference):
    run = {"batch_size": 6, "max_token_len": 64, "starting_step": 0, "num_steps": 5, "save_checkpoint_interval": 5}
    real_api.post("/register", json=run | {"wandb_group": "", "wandb_project": "", "checkpoint_dir": ""})
    command = [sys.executable, "-m", "golf", "serve", *options, f"--env.rollout_server_url={real_api.base_url}"]
    environment = subprocess.Popen([*command, "--env.include_messages=true"], stderr=subprocess.PIPE, text=True)
    try:
        assert any("waiting for a trainer" in line for line in environment.stderr)
        batches = []
        while len(batches) < run["num_steps"]:
            ended = environment.poll() is not None
            if batch := real_api.get("/batch").json()["batch"]:
                batches.append(batch)
            assert batch or not ended, environment.stderr.read()
            time.sleep(0.05)
        assert environment.wait(60) == 0
    finally:
        environment.kill()

    prompt, answers = ids("<bos> <user> say a <end> <assistant>"), [ids(answer) for answer in inference.answers]
    assert [len(batch) for batch in batches] == [2] * 5
    for group in (group for batch in batches for group in batch):
        assert group["tokens"] == [prompt + answer for answer in answers]
        assert group["masks"] == [[-100] * len(prompt) + answer for answer in answers]
        assert group["inference_logprobs"][1] == [1.0] * len(prompt) + [-token / 32 for token in answers[1]]
        assert (group["env_id"], group["scores"][0], len(group["messages"])) == (0, 1, 3)
