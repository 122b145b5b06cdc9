"""Small benchmarks in their published layouts, and a model and a judge behind one server."""

import asyncio
import json
import re

from golf.evaluation.judged.runner import evaluate
from golf.judging.settings import JudgeSettings
from golf.sampling.endpoint import EndpointSampler
from tests.tasks.chat.server import section, verdict_line


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".jsonl":
        content = "".join(json.dumps(row) + "\n" for row in content)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def write_arena(folder, prompts, version="arena-hard-v0.1", category="arena-hard-v0.1", baseline="gpt-4-0314"):
    data = folder / "data" / version
    write(data / "question.jsonl", [{"uid": text, "category": category, "prompt": text} for text in prompts])
    write(data / f"model_answer/{baseline}.jsonl", [arena_answer(text, "baseline") for text in prompts])


def arena_answer(uid, text):
    return {"uid": uid, "messages": [{"role": "assistant", "content": {"answer": text}}]}


def is_for_judge(prompt):
    return prompt.startswith("You review")


def comparing(margin_of):
    """The model answers "mine". `margin_of(question)` is how far the judge finds it ahead, or else a raw reply."""

    def reply(prompt):
        if not is_for_judge(prompt):
            return "<think>hidden</think>mine"
        margin = margin_of(section(prompt, "conversation"))
        if not isinstance(margin, int):
            return margin
        margin *= 1 if section(prompt, "response-A") == "mine" else -1
        return verdict_line(prompt, {2: "A>>B", 1: "A>B", 0: "A=B", -1: "B>A", -2: "B>>A"}[margin])

    return reply


def scores_line(prompt):
    return re.search(r'"(Scores \w+)"', prompt)[1]


def requests_to(server, model):
    return [request for request in server.requests if request["model"] == model]


def run(name, folder, judge=None, **options):
    async def go():
        sampler = EndpointSampler("player", retries=0, concurrency=4)
        settings = JudgeSettings(
            **{"model": "judge", "cache_dir": None, "retries": 0, "concurrency": 4} | (judge or {})
        )
        try:
            return await evaluate(name, sampler, settings, folder / "out", **{"files": folder, "reuse": True} | options)
        finally:
            await sampler.close()

    return asyncio.run(go())
