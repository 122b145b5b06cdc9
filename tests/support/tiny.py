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


_EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
_LINEAR = {
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
}
_SLIDING = {"sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"]}
_LONG_ROPE = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 16, "long_factor": [8.0] * 16}
#: Architectures by name: the model type and its settings.
PLAIN_ATTENTION = {
    **{name: (name, {}) for name in ("llama", "qwen2", "qwen3", "phi3", "olmo2", "cohere")},
    "mistral": ("mistral", {"sliding_window": 6}),
    "gemma3": ("gemma3_text", _SLIDING | {"final_logit_softcapping": 2.0}),
    "qwen3_moe": ("qwen3_moe", _EXPERTS),
    "granite4": ("granitemoehybrid", GRANITE_4),
}
OTHER_ARCHITECTURES = {
    "qwen3.5": ("qwen3_5_text", _LINEAR | {"layer_types": ["linear_attention", "full_attention"]}),
    "qwen3_next": (
        "qwen3_next",
        _LINEAR
        | _EXPERTS
        | {"layer_types": ["linear_attention", "full_attention"], "shared_expert_intermediate_size": 32},
    ),
    "granite4_h": (
        "granitemoehybrid",
        GRANITE_4 | {"layer_types": ["mamba", "attention"], "mamba_d_state": 8, "mamba_chunk_size": 8, "head_dim": 16},
    ),
    "lfm2": ("lfm2", {"layer_types": ["conv", "full_attention"]}),
    "gpt_oss": ("gpt_oss", _SLIDING | {"num_local_experts": 4, "num_experts_per_tok": 2}),
    "gemma2": ("gemma2", _SLIDING | {"attn_logit_softcapping": 0.5}),
    "long_rope": (
        "phi3",
        {"hidden_size": 128, "rope_parameters": _LONG_ROPE, "original_max_position_embeddings": 64},
    ),
}


def named_model(name, seed=0, **changes):
    """With Transformers' eager attention, which leaves nothing of an architecture out."""
    model_type, settings = (PLAIN_ATTENTION | OTHER_ARCHITECTURES)[name]
    model = tiny_model(model_type, seed, **settings | changes)
    model.set_attn_implementation("eager")
    return model
