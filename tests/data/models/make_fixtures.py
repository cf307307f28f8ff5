"""Saves small PyTorch models, with inputs and what PyTorch gives for them, beside this file.

    pip install torch safetensors numpy; python tests/data/models/make_fixtures.py

The stored files came from PyTorch 2.13.0 on a CPU. Outputs are computed in float64.
first_release_outputs.npz is not made here: it holds what raspwire 0.1 gave for the same inputs.
"""

import math
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn

FOLDER = Path(__file__).parent


class Reverser(nn.Module):
    """Two default encoder layers (d = 8, 2 heads), which learn to reverse 8 tokens of 4 kinds."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(4, 8)
        self.positions = nn.Embedding(8, 8)
        layer = nn.TransformerEncoderLayer(8, 2, 8, dropout=0.05, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.readout = nn.Linear(8, 4)

    def forward(self, tokens):
        return self.readout(self.encoder(self.embedding(tokens) + self.positions.weight))


class Decoder(nn.Module):
    """Causal, norm first, no biases, its own names, sinusoidal positions, scaled embeddings."""

    def __init__(self):
        super().__init__()
        self.wte = nn.Embedding(5, 4)
        angles = torch.arange(6)[:, None] / torch.tensor([1, 100])
        self.register_buffer("pe", torch.stack([angles.sin(), angles.cos()], 2).reshape(6, 1, 4))
        layer = nn.TransformerEncoderLayer(
            4, 2, 3, layer_norm_eps=0.01, norm_first=True, bias=False, batch_first=True
        )
        final = nn.LayerNorm(4, eps=0.01, bias=False)
        self.body = nn.TransformerEncoder(layer, 2, final, enable_nested_tensor=False)
        self.lm_head = nn.Linear(4, 5, bias=False)

    def forward(self, tokens):
        count = tokens.shape[1]
        x = self.wte(tokens) * math.sqrt(4) + self.pe[:count, 0]
        mask = nn.Transformer.generate_square_subsequent_mask(count, dtype=x.dtype)
        return self.lm_head(self.body(x, mask, is_causal=True))


class Residuals(nn.Module):
    """Attention and residuals alone."""

    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(nn.MultiheadAttention(3, 1, batch_first=True) for _ in range(2))

    def forward(self, x):
        for block in self.blocks:
            x = x + block(x, x, x)[0]
        return x


class Attention(nn.MultiheadAttention):
    def forward(self, x):
        return super().forward(x, x, x)[0]


def shaken(model):
    """PyTorch starts with zero biases, unit gains and equal layers, which would hide mix-ups."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.25 * torch.randn_like(parameter)
    return model


def trained(model):
    optimiser = torch.optim.AdamW(model.parameters(), lr=0.01, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps := 1500)
    for _ in range(steps):
        tokens = torch.randint(4, (64, 8))
        loss = nn.functional.cross_entropy(model(tokens).transpose(1, 2), tokens.flip(1))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return model


def save(name, model, inputs):
    """Returns the model as it was evaluated."""
    path, tensors = FOLDER / name, model.state_dict()
    if path.suffix == ".npz":
        np.savez(path, **{key: tensor.numpy() for key, tensor in tensors.items()})
    else:
        save_file(tensors, path)
    model = model.double().eval().requires_grad_(False)
    outputs = model(inputs).numpy()
    np.savez(FOLDER / f"{path.stem}_outputs.npz", inputs=inputs.numpy(), outputs=outputs)
    return model


def rows(*shape):
    return 2 * torch.rand(shape, dtype=torch.float64) - 1


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = save("reverser.safetensors", trained(Reverser()), torch.randint(4, (16, 8)))
    np.save(FOLDER / "reverser_calibration.npy", torch.randint(4, (256, 8), dtype=torch.uint8))
    tokens = torch.randint(4, (2000, 8))
    predictions = model(tokens).argmax(2)
    print(f"tokens reversed correctly: {(predictions == tokens.flip(1)).double().mean():.2%}")
    both = {"inputs": tokens.byte(), "predictions": predictions.byte()}
    np.savez_compressed(FOLDER / "reverser_predictions.npz", **both)

    save("attention.npz", shaken(Attention(4, 2, batch_first=True)), rows(16, 3, 4))
    save("residuals.safetensors", shaken(Residuals()).half(), rows(16, 4, 3))
    layer = nn.TransformerEncoderLayer(6, 3, 5, activation="gelu", batch_first=True)
    save("gelu_layer.npz", shaken(layer), rows(16, 4, 6))
    save("decoder.safetensors", shaken(Decoder()).bfloat16(), torch.randint(5, (16, 6)))


if __name__ == "__main__":
    main()
