import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass

import httpx
import pytest
from openai import OpenAI


@dataclass
class Served:
    process: subprocess.Popen
    url: str

    def client(self, key="none"):
        return OpenAI(base_url=f"{self.url}/v1", api_key=key, max_retries=0)

    def post(self, route, **request):
        return httpx.post(f"{self.url}/v1/{route}", timeout=60, **request)

    def ask(self, text="say a", **options):
        return self.client().chat.completions.create(
            model="any", messages=[{"role": "user", "content": text}], **options
        )


@pytest.fixture(scope="module")
def serve():
    """Starts the real command. Its servers end with the module."""
    with ExitStack() as servers, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")

        def start(*arguments, **variables):
            command = [sys.executable, "-m", "golf", "serve", *map(str, arguments), "--port=0", "--hardware=cpu"]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | variables)
            servers.enter_context(process)
            servers.callback(process.kill)
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            return Served(process, url)

        yield start
