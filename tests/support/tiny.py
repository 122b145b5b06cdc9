"""A real two-layer Llama with a vocabulary of a few words, small enough to train in a test."""

import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

SPECIAL = ["<end>", "<bos>", "<user>", "<assistant>", "<system>"]
WORDS = ["?", *"abcdefgh", "say", "secret", "is", "Attempt", "Feedback:"]
TEMPLATE = (
    "<bos>{% for message in messages %}<{{ message.role }}> {{ message.content }} <end>{% endfor %}"
    "{% if add_generation_prompt %}<assistant>{% endif %}"
)
#: Granite 4's 350M as it is published: a hybrid's class with attention layers alone, and scaled logits.
GRANITE_4 = {
    **{"layer_types": ["attention"] * 2, "position_embedding_type": "rope", "shared_intermediate_size": 96},
    **{"num_local_experts": 0, "num_experts_per_tok": 0, "logits_scaling": 4, "embedding_multiplier": 12},
    **{"attention_multiplier": 0.125, "residual_multiplier": 0.263, "mamba_n_heads": 8},
}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def tiny_tokenizer():
    vocabulary = {word: index for index, word in enumerate(SPECIAL + WORDS)}
    backend = Tokenizer(models.WordLevel(vocabulary, unk_token="?"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    backend.post_processor = processors.TemplateProcessing(single="<bos> $A", special_tokens=[("<bos>", 1)])
    backend.add_special_tokens(SPECIAL)
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="<end>", pad_token="<end>", bos_token="<bos>", chat_template=TEMPLATE
    )


def tiny_model(model_type="llama", seed=0, **changes):
    torch.manual_seed(seed)
    sizes = {
        "vocab_size": len(SPECIAL + WORDS),
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 32,
        "initializer_range": 0.1,
        "tie_word_embeddings": True,
        "eos_token_id": 0,
        "bos_token_id": 1,
        "pad_token_id": None,
    }
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **sizes | changes))


def save(model, folder):
    model.save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return folder
