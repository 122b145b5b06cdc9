"""A byte-level tokenizer whose template rewrites history, and a sampler that says what a test tells it to."""

import asyncio

from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from golf.core.chat_format import ChatFormat
from golf.core.types import Sampling
from golf.envs.task import WeightedEnv
from golf.method.algorithm import run_group
from golf.method.algorithms import Golf, Grpo
from golf.method.rollouts import Rollouts, RolloutSettings
from golf.tasks.settings import task_settings
from golf.tasks.task_set import TaskSet

# Like Qwen3's, it drops the reasoning of earlier turns.
TEMPLATE = (
    "{% if tools %}<|open|>tools\n{{ tools | tojson }}<|close|>\n{% endif %}"
    "{% for message in messages %}<|open|>{{ message.role }}\n"
    "{{ message.content.split('</think>')[-1] if message.role == 'assistant' else message.content }}<|close|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|open|>assistant\n{% endif %}"
)
QUESTION = [{"question": "What is 6 * 7?", "answer": "42"}]
CALL = '<reasoning>r</reasoning><tool>{"name": "calculator", "args": {"expression": "6 * 7"}}</tool>'
RIGHT = "<reasoning>r</reasoning><answer>42</answer>"
WRONG = "<reasoning>r</reasoning><answer>41</answer>"


def byte_chat():
    """`ab` is also one token, so that text and tokens do not determine each other."""
    vocabulary = {piece: index for index, piece in enumerate([*sorted(pre_tokenizers.ByteLevel.alphabet()), "ab"])}
    backend = Tokenizer(models.BPE(vocabulary, [("a", "b")]))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(["<|open|>", "<|close|>"])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<|close|>", chat_template=TEMPLATE)
    return ChatFormat(tokenizer, [tokenizer.eos_token_id])


class Scripted:
    """`script` gets the context as text and the sample's index. Its reply is spelt one character at a time."""

    def __init__(self, script):
        self.chat, self.script, self.calls = byte_chat(), script, []

    async def sample(self, messages, n, sampling):
        return await self.extend(self.chat.prompt_tokens(messages), n, sampling)

    async def extend(self, prompt, n, sampling, affinity=""):
        samples = []
        for index in range(n):
            text = self.script(self.chat.tokenizer.decode(prompt), index)
            tokens = [token for character in text for token in self.chat.text_tokens(character)]
            tokens += [] if text.endswith(sampling.stop) else self.chat.stop_ids
            tokens = tokens[: sampling.max_tokens]
            samples.append(self.chat.sample(tokens, [-0.5] * len(tokens), sampling.stop))
        self.calls.append((list(prompt), [list(sample.tokens) for sample in samples]))
        return samples


def saying(*turns):
    """For environments without worked examples."""
    return Scripted(lambda context, _: turns[min(context.count("<|open|>assistant"), len(turns)) - 1])


def task_set(environment=None, load_model=None, **settings):
    weighted_envs = [WeightedEnv("mine", environment)] if environment else []
    return TaskSet(task_settings(settings), "env", load_model or str, weighted_envs)


def play(environment, sampler, n=1, max_tokens=2000, refine=False, row=0, layout="quoted", **settings):
    """Takes one of the environment's rows through a whole group."""
    tasks = environment if isinstance(environment, TaskSet) else task_set(environment, **settings)
    problem = tasks.problem(tasks.environment_rows("train")[row])
    algorithm, sizes = (
        Golf(layout=layout) if refine else Grpo(),
        RolloutSettings(n, Sampling(max_tokens), 5000, step=int(hasattr(sampler, "extend"))),
    )

    async def run():
        try:
            await tasks.check([problem])
            chat = getattr(sampler, "chat", None) or byte_chat()
            return await run_group(algorithm, Rollouts(problem, tasks.task_of(problem), sampler, chat, sizes, seed=0))
        finally:
            await tasks.close()
            if hasattr(sampler, "close"):
                await sampler.close()

    return asyncio.run(run())


def episode(*arguments, **options):
    attempts = play(*arguments, **options).attempts
    return attempts.samples[0], attempts.grades[0]
