"""Real chat templates, which TRL ships, on a real tokenizer that is given their special tokens."""

import importlib.util
from functools import cache
from pathlib import Path

from transformers import AutoTokenizer

from golf.core.chat_format import ChatFormat

GRANITE = "ibm-granite/granite-4.0-350m"
FOLDER = Path(importlib.util.find_spec("trl").origin).with_name("chat_templates")
#: Each template's special tokens. Sampling stops at those before the bar.
TOKENS = {
    "qwen3": "<|im_end|> | <|im_start|>",
    "qwen2_5": "<|im_end|> | <|im_start|>",
    "llama3_1": "<|eot_id|> <|eom_id|> | <|begin_of_text|> <|start_header_id|> <|end_header_id|>",
    "gemma3": "<end_of_turn> | <start_of_turn>",
    "gptoss": "<|return|> <|call|> | <|start|> <|end|> <|channel|> <|message|> <|constrain|>",
    "phi3": "<|end|> | <|user|> <|assistant|> <|system|>",
    "glm4moe": "<|user|> <|observation|> | <|assistant|> <|system|>",
    "deepseek_r1_distill": "<｜end▁of▁sentence｜> | <｜User｜> <｜Assistant｜>",
}


@cache
def chat_of(name, thinking=False):
    if name == "granite":
        return ChatFormat.load(GRANITE)
    tokenizer = AutoTokenizer.from_pretrained(GRANITE)  # it splits text as Llama 3 and Qwen do
    stops, _, others = (part.split() for part in TOKENS[name].partition(" | "))
    tokenizer.add_special_tokens(
        {"additional_special_tokens": stops + others, "eos_token": stops[0], "bos_token": "<s>"}
    )
    tokenizer.chat_template = (FOLDER / f"{name}.jinja").read_text()
    return ChatFormat(tokenizer, tokenizer.convert_tokens_to_ids(stops), {"enable_thinking": thinking})
