"""Small random encoders under PyTorch's names, and what PyTorch would compute with them."""

import json

import numpy as np
from safetensors.numpy import save_file
from scipy.special import erf

POST_NORM = {"heads": 2, "causal": 0, "norm_first": 0, "activation": "relu"}
PRE_NORM = POST_NORM | {"norm_first": 1}
LAYER = "encoder.layers.0."


def random_encoder(seed, *, layers=1, width=8, hidden=16, tokens=10, positions=8, biases=True):
    """Without `tokens` it takes rows."""
    random, tensors = np.random.default_rng(seed), {}

    def dense(prefix, outputs, inputs, biased=biases):
        tensors[f"{prefix}weight"] = random.uniform(-1, 1, (outputs, inputs)) / np.sqrt(inputs)
        if biased:
            tensors[f"{prefix}bias"] = random.uniform(-0.3, 0.3, outputs)

    for name, count in {"embedding": tokens, "positions": positions}.items():
        if count:
            tensors[f"{name}.weight"] = random.normal(size=(count, width))
    for prefix in (f"encoder.layers.{at}." for at in range(layers)):
        dense(f"{prefix}self_attn.in_proj_", 3 * width, width)
        dense(f"{prefix}self_attn.out_proj.", width, width)
        dense(f"{prefix}linear1.", hidden, width)
        dense(f"{prefix}linear2.", width, hidden)
        for norm in ("norm1", "norm2"):
            tensors[f"{prefix}{norm}.weight"] = random.uniform(0.7, 1.3, width)
            if biases:
                tensors[f"{prefix}{norm}.bias"] = random.uniform(-0.3, 0.3, width)
    dense("readout.", tokens or 5, width)
    return tensors


def saved(folder, tensors, frames, settings, aliases=None):
    """The model's file, as `save_model` would write it, and one for --expect."""
    aliases, model, expect = aliases or {}, folder / "m.safetensors", folder / "m.json"
    save_file({k: v for k, v in tensors.items() if k not in aliases}, model, aliases or None)
    whole = tensors | {alias: tensors[kept] for alias, kept in aliases.items() if kept in tensors}
    outputs = forward(whole, frames, settings).tolist()
    expect.write_text(json.dumps({"inputs": np.asarray(frames).tolist(), "outputs": outputs}))
    return model, expect


def forward(tensors, frames, settings):
    """Shares no code with raspwire. `settings` must name an RMSNorm, and a bare last norm."""

    def dense(prefix, x):
        return x @ tensors[f"{prefix}weight"].T + tensors.get(f"{prefix}bias", 0)

    def norm(prefix, x, kind):
        if kind == "rms":
            x = x / np.sqrt(np.mean(x**2, -1, keepdims=True) + np.finfo(np.float32).eps)
        else:
            x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x * tensors.get(f"{prefix}weight", 1) + tensors.get(f"{prefix}bias", 0)

    def attention(prefix, x):
        joined = dense(f"{prefix}self_attn.in_proj_", x)
        q, k, v = np.moveaxis(joined.reshape(*x.shape[:2], 3, settings["heads"], -1), 2, 0)
        scores = np.einsum("fihc,fjhc->fhij", q, k) / np.sqrt(q.shape[-1])
        if settings["causal"]:
            scores = scores + np.triu(np.full(scores.shape[-2:], -np.inf), 1)
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = np.einsum("fhij,fjhc->fihc", weights / weights.sum(-1, keepdims=True), v)
        return dense(f"{prefix}self_attn.out_proj.", mixed.reshape(x.shape))

    def mlp(prefix, x):
        x = dense(f"{prefix}linear1.", x)
        passed = x > 0 if settings["activation"] == "relu" else (1 + erf(x / np.sqrt(2))) / 2
        return dense(f"{prefix}linear2.", x * passed)

    x, kind = np.asarray(frames), settings.get("norm", "layer")
    if "embedding.weight" in tensors:
        x = tensors["embedding.weight"][x]
    if "positions.weight" in tensors:
        x = x + tensors["positions.weight"][: x.shape[1]]
    for at in range(sum(name.endswith("in_proj_weight") for name in tensors)):
        prefix = f"encoder.layers.{at}."
        for part, name in ((attention, f"{prefix}norm1."), (mlp, f"{prefix}norm2.")):
            if settings["norm_first"]:
                x = x + part(prefix, norm(name, x, kind))
            else:
                x = norm(name, x + part(prefix, x), kind)
    last = settings.get("final_norm", kind if "encoder.norm.weight" in tensors else "none")
    return dense("readout.", x if last == "none" else norm("encoder.norm.", x, last))
