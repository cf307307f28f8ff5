"""Makes hub/: a tiny Llama and GPT-2 as `transformers` saves them, with their logits; and every
97th logit of two published models.

pip install torch transformers
python tests/data/models/make_hub_models.py
"""

from pathlib import Path

import numpy as np
import tokenizers
import torch
import transformers

FOLDER = Path(__file__).parent / "hub"
WORDS = ["?", "<s>", "the", "a", "cat", "dog", "sat", "ran", "on", "mat", "."]
COMMON = {"vocab_size": len(WORDS), "initializer_range": 0.3, "bos_token_id": 1, "eos_token_id": 10}
CONFIGS = {
    "llama": transformers.LlamaConfig(
        hidden_size=8, intermediate_size=12, num_hidden_layers=2, num_attention_heads=4,
        num_key_value_heads=2, head_dim=4, max_position_embeddings=8, rope_theta=100.0, **COMMON,
    ),
    "gpt2": transformers.GPT2Config(
        n_embd=8, n_head=2, n_layer=2, n_inner=12, n_positions=8,
        scale_attn_by_inverse_layer_idx=True, **COMMON,
    ),
}  # fmt: skip

for name, config in CONFIGS.items():
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.data += torch.randn_like(parameter) / 5
    model.save_pretrained(FOLDER / name, max_shard_size=3000 if name == "llama" else "1GB")
    (FOLDER / name / "generation_config.json").unlink()
    frames = torch.randint(len(WORDS), (3, 8))
    np.savez(FOLDER / name, inputs=frames, outputs=model(frames).logits.detach())

    words = tokenizers.models.WordLevel({word: at for at, word in enumerate(WORDS)}, "?")
    tokenizer = tokenizers.Tokenizer(words)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(FOLDER / name / "tokenizer.json"), pretty=False)

for name in ("distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"):
    text = "The quick brown fox jumps over the lazy dog, and then it"
    frames = transformers.AutoTokenizer.from_pretrained(name)(text, return_tensors="pt").input_ids
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    logits = model(frames).logits.detach()[..., ::97]
    np.savez(FOLDER / f"{name.partition('/')[2]}.npz", text=text, inputs=frames, outputs=logits)
