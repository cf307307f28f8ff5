"""Makes exports/: small models of different kinds, from both of PyTorch's ONNX exporters.

    pip install torch onnx onnxscript onnxruntime transformers
    python tests/data/models/make_exports.py [NAME ...]

NAME.npz has inputs, what onnxruntime gives for them, and other inputs for calibration.
"""

import math
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
import transformers
from torch import nn
from torch.nn import functional

FOLDER = Path(__file__).parent / "exports"
N, D, TOKENS = 6, 8, 11


def encoder(**options):
    layer = nn.TransformerEncoderLayer(D, 2, 12, **options)
    return nn.TransformerEncoder(layer, 1, enable_nested_tensor=False)


class Series(nn.Module):
    """Norms last, and the mean of the positions."""

    def __init__(self):
        super().__init__()
        self.project, self.encoder = nn.Linear(3, D), encoder(batch_first=True)
        self.register_buffer("positions", torch.sin(torch.arange(20 * D).view(20, D) / 3))
        self.head = nn.Sequential(nn.Linear(D, D), nn.Dropout(), nn.ReLU(), nn.Linear(D, 3))

    def forward(self, x):
        return self.head(self.encoder(self.project(x) + self.positions[: x.shape[1]]).mean(1))


class ClassToken(nn.Module):
    """Norms first, the exact GELU, and the result at a token of the model's own."""

    def __init__(self):
        super().__init__()
        self.project, self.norm, self.head = nn.Linear(3, D), nn.LayerNorm(D), nn.Linear(D, 3)
        self.token = nn.Parameter(torch.randn(1, 1, D))
        self.positions = nn.Parameter(torch.randn(1, N + 1, D) / 2)
        self.encoder = encoder(batch_first=True, norm_first=True, activation="gelu")

    def embedded(self, x):
        return self.project(x)

    def forward(self, x):
        x = torch.cat([self.token.expand(x.shape[0], -1, -1), self.embedded(x)], 1)
        return self.head(self.norm(self.encoder(x + self.positions))[:, 0])


class Gpt(nn.Module):
    """Attention and the tanh GELU spelled out, a mask in a buffer, and a tied read-out."""

    def __init__(self):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(TOKENS, D), nn.Embedding(N, D)
        self.norms = nn.ModuleList(nn.LayerNorm(D) for _ in range(3))
        self.qkv, self.out = nn.Linear(D, 3 * D), nn.Linear(D, D)
        self.up, self.down = nn.Linear(D, 12), nn.Linear(12, D)
        self.register_buffer("mask", torch.ones(1, 1, N, N).tril())

    def forward(self, ids):
        b, n = ids.shape
        x = self.tokens(ids) + self.positions(torch.arange(n))
        parts = self.qkv(self.norms[0](x)).split(D, 2)
        q, k, v = (part.view(b, n, 2, -1).transpose(1, 2) for part in parts)
        scores = (q @ k.transpose(2, 3) / 2).masked_fill(self.mask[..., :n, :n] == 0, -math.inf)
        x = x + self.out((scores.softmax(-1) @ v).transpose(1, 2).reshape(b, n, D))
        y = self.up(self.norms[1](x))
        y = 0.5 * y * (1 + torch.tanh(math.sqrt(2 / math.pi) * (y + 0.044715 * y**3)))
        return self.norms[2](x + self.down(y)) @ self.tokens.weight.T


class RmsNorm(nn.RMSNorm):
    def forward(self, x):
        if not torch.jit.is_tracing():  # The TorchScript exporter has no rule for it.
            return super().forward(x)
        return self.weight * x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.eps)


class Rotary(nn.Module):
    """RMSNorm, neighbours rotated, a gated SiLU, and one layer used twice."""

    def __init__(self):
        super().__init__()
        self.tokens, self.norm = nn.Embedding(TOKENS, D), RmsNorm(D, 1e-5)
        self.q, self.k, self.v = nn.Linear(D, D), nn.Linear(D, D // 2), nn.Linear(D, D // 2)
        self.up, self.down, self.head = nn.Linear(D, 12), nn.Linear(6, D), nn.Linear(D, TOKENS)

    def forward(self, ids):
        x = self.tokens(ids)
        angles = torch.arange(ids.shape[1])[:, None] * torch.tensor([1, 0.1])

        def rotated(x):
            a, b, cos, sin = x[..., ::2], x[..., 1::2], angles.cos(), angles.sin()
            return torch.stack([a * cos - b * sin, a * sin + b * cos], -1).flatten(-2)

        for _ in range(2):
            parts = (layer(self.norm(x)) for layer in (self.q, self.k, self.v))
            q, k, v = (part.unflatten(2, (-1, 4)).transpose(1, 2) for part in parts)
            if torch.jit.is_tracing():  # Nor has it one for grouped heads.
                k, v = k.repeat_interleave(2, 1), v.repeat_interleave(2, 1)
            heads = functional.scaled_dot_product_attention(
                rotated(q), rotated(k), v, is_causal=True, enable_gqa=not torch.jit.is_tracing()
            )
            x = x + heads.transpose(1, 2).flatten(2)
            gate, up = self.up(self.norm(x)).chunk(2, -1)
            x = x + self.down(functional.silu(gate) * up)
        return self.head(x)


class ByHand(nn.Module):
    """A module for each head, einsum, a norm of mean and variance, and the largest of each."""

    def __init__(self):
        super().__init__()
        self.project, self.batch_norm = nn.Conv1d(3, D, 1), nn.BatchNorm1d(D)
        self.heads = nn.ModuleList(nn.Linear(D, 12) for _ in range(2))
        self.head = nn.Linear(2 * D, 1)

    def forward(self, x):
        x = self.batch_norm(self.project(x.transpose(1, 2))).transpose(1, 2)
        heads = []
        for q, k, v in (head(x).chunk(3, -1) for head in self.heads):
            heads.append((torch.einsum("bic,bjc->bij", q, k) * 4**-0.5).softmax(-1) @ v)
        x = x + functional.leaky_relu(torch.cat(heads, -1), 0.2)
        x = (x - x.mean(-1, keepdim=True)) / (x.var(-1, keepdim=True) + 1e-5).sqrt()
        return self.head(torch.cat([x.amax(1), x[:, 0]], -1)).sigmoid().squeeze(-1)


class Forecast(nn.Module):
    """Positions before frames, a causal mask, and a head over all positions at once."""

    def __init__(self):
        super().__init__()
        self.project, self.head = nn.Linear(3, D), nn.Linear(N * D, 2)
        self.attention = nn.MultiheadAttention(D, 2)

    def forward(self, x):
        x, mask = self.project(x), nn.Transformer.generate_square_subsequent_mask(N)
        x = x + self.attention(x, x, x, attn_mask=mask)[0]
        return self.head(functional.gelu(x, approximate="tanh").transpose(0, 1).flatten(1))


class Image(ClassToken):
    """A convolution that cuts patches from pixels that it has normalised."""

    def __init__(self):
        super().__init__()
        self.project = nn.Conv2d(2, D, 2, stride=2)

    def embedded(self, x):
        return self.project((x - 0.5) / 2).flatten(2).transpose(1, 2)


class Logits(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask):
        return self.model(input_ids=input_ids, attention_mask=attention_mask).logits


SIZES = {
    "vocab_size": TOKENS, "hidden_size": D, "intermediate_size": 12, "num_hidden_layers": 1,
    "num_attention_heads": 2, "max_position_embeddings": N, "initializer_range": 0.3,
}  # fmt: skip


def llama():
    config = transformers.LlamaConfig(**SIZES, num_key_value_heads=1, use_cache=False)
    return Logits(transformers.LlamaForCausalLM(config))


def bert():
    return Logits(transformers.BertForSequenceClassification(transformers.BertConfig(**SIZES)))


# Each with the opsets of the TorchScript exporter and of dynamo.
KINDS = {
    "series": (Series, 17, 20),
    "class_token": (ClassToken, 14, 23),
    "gpt": (Gpt, 13, 18),
    "rotary": (Rotary, 17, 23),
    "by_hand": (ByHand, 17, 20),
    "forecast": (Forecast, 20, 18),
    "image": (Image, 17, 20),
    "llama": (llama, 17, 23),
    "bert": (bert, 17, 20),
}


def export(name, make, *opsets):
    torch.manual_seed(0)
    model = make().eval()
    for key, parameter in model.named_parameters():
        if "norm" in key.lower():
            parameter.data += torch.randn_like(parameter) / 5
    takes_rows = hasattr(model, "project")
    frames = torch.randn(40, N, 3) if takes_rows else torch.randint(TOKENS, (40, N))
    frames = torch.randn(40, 2, 4, 6) if name == "image" else frames

    def arguments(batch):
        batch = batch.transpose(0, 1) if name == "forecast" else batch
        return (batch, torch.ones_like(batch)) if isinstance(model, Logits) else (batch,)

    names = ["input_ids", "attention_mask"] if isinstance(model, Logits) else ["x"]
    count, results = 2 if name in ("class_token", "series") else 1, []
    for exporter, opset in zip(("script", "dynamo"), opsets, strict=True):
        path, options = FOLDER / f"{name}_{exporter}.onnx", {}
        if (name, exporter) == ("gpt", "script"):
            options["dynamic_axes"] = {"x": {0: "frames", 1: "positions"}}
        if (name, exporter) == ("series", "dynamo"):
            options["dynamic_shapes"] = [{0: torch.export.Dim.AUTO, 1: torch.export.Dim.AUTO}]
        torch.onnx.export(
            model, arguments(frames[:count]), path, input_names=names, opset_version=opset,
            dynamo=exporter == "dynamo", external_data=False, verbose=False, **options,
        )  # fmt: skip
        without_paths(path)
        session = onnxruntime.InferenceSession(path)
        used = {value.name for value in session.get_inputs()}
        feeds = (zip(names, arguments(batch), strict=True) for batch in frames[:4].split(count))
        runs = (session.run(None, {k: x.numpy() for k, x in feed if k in used}) for feed in feeds)
        results.append(np.concatenate([run[0] for run in runs]))
    assert np.allclose(*results, atol=2e-6)
    np.savez(FOLDER / name, inputs=frames[:4], outputs=results[0], calibration=frames[4:])


def without_paths(path):
    """The exporters note the Python stack of each node."""
    model = onnx.load(path)
    for node in model.graph.node:
        node.ClearField("metadata_props")
        node.ClearField("doc_string")
    model.graph.ClearField("metadata_props")
    model.graph.ClearField("value_info")
    onnx.save(model, path)


if __name__ == "__main__":
    for kind in sys.argv[1:] or KINDS:
        export(kind, *KINDS[kind])
