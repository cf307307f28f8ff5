"""Small random language models in other people's formats, and what they compute."""

import json
import struct

import numpy as np

WIDTH, HIDDEN, LAYERS, HEADS, KEY_HEADS, POSITIONS = 16, 24, 2, 4, 2, 12
PIECES = [b"<unk>", b"\n<s>\n", b"\n</s>\n", *(b"<0x%02X>" % byte for byte in range(256))]
PIECES += [b" ", b"a", b"b", b"ab", b" a", b"bb", b" ab"]


def llama_weights(tokens=20, seed=0):
    random, keys = np.random.default_rng(seed), WIDTH // HEADS * KEY_HEADS
    shapes = {
        "norm1": (WIDTH,), "q": (WIDTH, WIDTH), "k": (keys, WIDTH), "v": (keys, WIDTH),
        "o": (WIDTH, WIDTH), "norm2": (WIDTH,), "gate": (HIDDEN, WIDTH), "down": (WIDTH, HIDDEN),
        "up": (HIDDEN, WIDTH),
    }  # fmt: skip
    weights = {"embedding": random.normal(0, 0.5, (tokens, WIDTH))}
    for name, shape in shapes.items():
        weights[name] = random.normal(len(shape) == 1, 0.2, (LAYERS, *shape))
    weights["norm"] = random.normal(1, 0.2, WIDTH)
    weights["rotations"] = np.zeros((POSITIONS, WIDTH // HEADS))
    return {name: array.astype("<f4") for name, array in weights.items()}


def save_llama2c(path, weights):
    tokens = len(weights["embedding"]) * (-1 if "readout" in weights else 1)
    header = struct.pack("<7i", WIDTH, HIDDEN, LAYERS, HEADS, KEY_HEADS, tokens, POSITIONS)
    path.write_bytes(header + b"".join(array.tobytes() for array in weights.values()))
    return path


def save_tokenizer(path):
    """Earlier pieces merge first."""
    entries = (struct.pack("<fi", -at, len(piece)) + piece for at, piece in enumerate(PIECES))
    path.write_bytes(struct.pack("<i", 6) + b"".join(entries))
    return path


def _normed(x):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)


def _attended(q, k, v):
    """Of heads x positions x size."""
    weights = np.exp(q @ k.swapaxes(1, 2) / q.shape[2] ** 0.5) * np.tri(q.shape[1])
    return np.hstack(weights / weights.sum(-1, keepdims=True) @ v)


def llama_logits(w, tokens):
    size = WIDTH // HEADS
    turns = np.exp(1j * np.outer(range(len(tokens)), 1e4 ** (-np.arange(0, size, 2) / size)))

    def by_head(x, turn):
        x = np.stack(np.split(x, x.shape[1] // size, axis=1))
        return (x.view(complex) * turn).view(float).repeat(HEADS // len(x), axis=0)

    x = w["embedding"][tokens].astype(float)
    for n in range(LAYERS):
        y = _normed(x) * w["norm1"][n]
        q, k, v = (by_head(y @ w[name][n].T, 1 if name == "v" else turns) for name in "qkv")
        x = x + _attended(q, k, v) @ w["o"][n].T
        y = _normed(x) * w["norm2"][n]
        gate = y @ w["gate"][n].T
        x = x + (gate / (1 + np.exp(-gate)) * (y @ w["up"][n].T)) @ w["down"][n].T
    return _normed(x) * w["norm"] @ w.get("readout", w["embedding"]).T


def save_microgpt(path, seed=0):
    shapes = {"wte": (27, 16), "wpe": (16, 16), "lm_head": (27, 16)}
    shapes |= {f"layer0.attn_w{part}": (16, 16) for part in "qkvo"}
    shapes |= {"layer0.mlp_fc1": (64, 16), "layer0.mlp_fc2": (16, 64)}
    random = np.random.default_rng(seed)
    weights = {name: random.normal(0, 0.2, shape) for name, shape in shapes.items()}
    path.write_text(json.dumps({name: array.tolist() for name, array in weights.items()}))
    return weights


def microgpt_logits(w, tokens):
    x = _normed(w["wte"][tokens] + w["wpe"][: len(tokens)])
    parts = (_normed(x) @ w[f"layer0.attn_w{part}"].T for part in "qkv")
    x = x + _attended(*(np.stack(np.split(y, 4, axis=1)) for y in parts)) @ w["layer0.attn_wo"].T
    x = x + np.maximum(_normed(x) @ w["layer0.mlp_fc1"].T, 0) @ w["layer0.mlp_fc2"].T
    return x @ w["lm_head"].T
