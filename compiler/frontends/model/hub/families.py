"""Llama and GPT-2, from their settings and tensors."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from raspwire.compiler.frontends.model.files import CONFIG
from raspwire.compiler.frontends.model.hub.config import HubConfig
from raspwire.compiler.frontends.model.hub.store import ModelStore
from raspwire.compiler.frontends.model.llama import Llama
from raspwire.compiler.frontends.tensors.blocks import Curve, Floats
from raspwire.compiler.frontends.tensors.tensor import Tensor

Admit = Callable[[int], None]
"""Is told the number of weights before any is read, and may refuse."""

_LLAMA_PARTS = {
    "norm1": "input_layernorm",
    "norm2": "post_attention_layernorm",
    **{part: f"self_attn.{part}_proj" for part in "qkvo"},
    **{part: f"mlp.{part}_proj" for part in ("gate", "up", "down")},
}
_GPT2_CURVES: dict[str, Curve] = {
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "gelu": "gelu",
    "relu": "relu",
    "silu": "silu",
}
_USUAL: dict[str, Sequence[object]] = {
    "is_encoder_decoder": [False],
    "add_cross_attention": [False],
    "pruned_heads": [{}],
}


def read_hub_model(store: ModelStore, admit: Admit) -> Tensor:
    """Its logits."""
    config = HubConfig(store.json(CONFIG))
    family = config.choice("model_type", "llama", "gpt2")
    logits = (_llama if family == "llama" else _gpt2)(config, store, admit)
    store.check_all_taken({"attn.bias", "attn.masked_bias", "rotary_emb.inv_freq"})
    return logits


def _readout(store: ModelStore, embedding: Floats, is_tied: bool) -> Floats:
    """A file that has its own is believed, as `transformers` does."""
    if is_tied and not store.has("lm_head.weight"):
        return embedding
    return store.tensor("lm_head.weight", *embedding.shape)


def _llama(config: HubConfig, store: ModelStore, admit: Admit) -> Tensor:
    width, heads = config.size("hidden_size"), config.size("num_attention_heads")
    rotary = config.section("rope_parameters")
    model = Llama(
        width=width,
        hidden=config.size("intermediate_size"),
        layers=config.size("num_hidden_layers"),
        heads=heads,
        key_heads=config.size("num_key_value_heads", heads),
        tokens=config.size("vocab_size"),
        positions=config.size("max_position_embeddings", 2048),
        head_size=config.size("head_dim", width // heads),
        eps=config.number("rms_norm_eps", 1e-6),
        base=rotary.number("rope_theta", config.number("rope_theta", 10_000)),
        pairs="halves",
    )
    admit(model.weights)
    is_tied = config.choice("tie_word_embeddings", False, True)
    rotary.finish({"rope_type": ["default"]})
    config.finish(
        {
            "architectures": [["LlamaForCausalLM"]],
            "hidden_act": ["silu"],
            "is_llama_config": [True],
            **dict.fromkeys(("attention_bias", "mlp_bias", "rope_interleaved"), (False,)),
            **_USUAL,
        }
    )

    def of_layer(number: int, part: str) -> Floats:
        name = f"layers.{number}.{_LLAMA_PARTS[part]}.weight"
        return store.tensor(name, *model.layer_shapes[part])

    embedding = store.tensor("embed_tokens.weight", model.tokens, width)
    layers = [partial(of_layer, number) for number in range(model.layers)]
    gains = store.tensor("norm.weight", width)
    return model.logits(embedding, layers, gains, _readout(store, embedding, is_tied))


def _gpt2(config: HubConfig, store: ModelStore, admit: Admit) -> Tensor:
    width, heads, layers = config.size("n_embd"), config.size("n_head"), config.size("n_layer")
    tokens, positions = config.size("vocab_size"), config.size("n_positions", 1024)
    hidden, eps = config.size("n_inner", 4 * width), config.number("layer_norm_epsilon", 1e-5)
    admit(width * (layers * (4 * width + 2 * hidden) + tokens))
    curve = _GPT2_CURVES[config.choice("activation_function", *_GPT2_CURVES)]
    scale = math.sqrt(heads / width) if config.choice("scale_attn_weights", True, False) else 1
    is_by_layer = config.choice("scale_attn_by_inverse_layer_idx", False, True)
    is_tied = config.choice("tie_word_embeddings", True, False)
    config.finish({"architectures": [["GPT2LMHeadModel"], ["GPT2Model"]], **_USUAL})

    def normed(name: str, x: Tensor) -> Tensor:
        gains, biases = (store.tensor(f"{name}.{part}", width) for part in ("weight", "bias"))
        return x.layer_norm(eps).named(name) * gains + biases

    def linear(name: str, x: Tensor, size: int) -> Tensor:
        weight = store.tensor(f"{name}.weight", len(x), size)
        return x.linear(weight.T, store.tensor(f"{name}.bias", size)).named(name)

    embedding = store.tensor("wte.weight", tokens, width)
    x = Tensor.of_tokens(embedding) + Tensor.of_positions(
        store.tensor("wpe.weight", positions, width)
    )
    for number in range(layers):
        name = f"h.{number}"
        joined = linear(f"{name}.attn.c_attn", normed(f"{name}.ln_1", x), 3 * width)
        q, k, v = (joined[start : start + width] for start in range(0, 3 * width, width))
        mixed = q.attend(k, v, heads=heads, causal=True, scale=scale / (1 + number * is_by_layer))
        x = (x + linear(f"{name}.attn.c_proj", mixed.named(name), width)).named(f"{name}.attended")
        inner = linear(f"{name}.mlp.c_fc", normed(f"{name}.ln_2", x), hidden).activate(curve)
        x = (x + linear(f"{name}.mlp.c_proj", inner, width)).named(f"{name}.output")
    return normed("ln_f", x).linear(_readout(store, embedding, is_tied))
