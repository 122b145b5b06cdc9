"""Opt-in: `golf serve` and a round's scores on vLLM's CPU build, which is told that it has a GPU."""

import json
import os
import subprocess
import time

import psutil
import pytest
import torch

from golf.core.chat_format import ChatFormat
from golf.serving.service import Service, ServiceState
from tests.serving.conftest import Served
from tests.support import tiny
from tests.vllm.conftest import python_path, required, run_python

SCORING = """
import asyncio, sys
from golf.core.chat_format import ChatFormat
from golf.sampling.vllm_engine import VllmEngineSampler

async def main():
    sampler = VllmEngineSampler(sys.argv[1], ChatFormat.load(sys.argv[1]), 1, 1)
    print(await sampler.token_log_probs([1, 9, 10], [[11, 12, 0]]))
    sampler.close()

asyncio.run(main())
"""
ON_A_CPU = {"VLLM_CPU_KVCACHE_SPACE": "1", "VLLM_CPU_OMP_THREADS_BIND": "nobind", "TORCH_COMPILE_DISABLE": "1"}


def likeliest_reply(model, chat, text):
    prompt = chat.prompt_tokens([{"role": "user", "content": text}])
    tokens = model.generate(torch.tensor([prompt]), max_new_tokens=6, do_sample=False)[0, len(prompt) :]
    return tiny.tiny_tokenizer().decode(tokens, skip_special_tokens=True).strip()


def test_it_streams_the_model_s_reply_and_takes_a_promoted_model(cpu_build, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: none (UUID: GPU-0)'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    models = [tiny.tiny_model(seed=seed, tie_word_embeddings=False) for seed in (0, 1)]
    folders = [str(tiny.save(model, tmp_path / f"model_{number}")) for number, model in enumerate(models)]
    first, second = (likeliest_reply(model, ChatFormat.load(folders[0]), "say a") for model in models)
    assert first != second

    service = Service(tmp_path / "service")
    command = [required("GOLF_VLLM_PYTHON"), "-m", "golf", "serve", folders[0], "--service", service.path]
    command += ["--hardware=gpu", "--port=0", "--temperature=0", "--max-tokens=6"]
    environment = os.environ | ON_A_CPU | python_path(cpu_build) | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            served = Served(process, process.stdout.readline().strip())
            reply = served.ask()
            assert reply.choices[0].message.content.strip() == first
            pieces = [chunk.choices[0].delta.content or "" for chunk in served.ask(stream=True)]
            assert "".join(pieces) == reply.choices[0].message.content
            assert served.post("feedback", json={"id": reply.id, "rating": "up"}).json()["stored"]

            service.write(ServiceState(folders))
            deadline = time.monotonic() + 600
            while (text := served.ask().choices[0].message.content.strip()) == first and time.monotonic() < deadline:
                time.sleep(1)
            assert text == second
            engines = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.terminate()
    assert engines and not psutil.wait_procs(engines, 30)[1]


def test_its_log_probs_are_the_model_s(cpu_build, tiny_folder):
    (found,) = json.loads(run_python("-c", SCORING, tiny_folder, paths=[cpu_build], **ON_A_CPU))
    log_probs = tiny.tiny_model()(torch.tensor([[1, 9, 10, 11, 12]])).logits[0, 2:].log_softmax(-1)
    assert found == pytest.approx(log_probs[range(3), [11, 12, 0]].tolist(), abs=0.05)
