"""From a target to the embedding that makes a machine compute it."""

import numpy as np

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.tensors.blocks import Floats
from raspwire.compiler.library.universal.machine import WIDEST_WORD, Machine
from raspwire.compiler.library.universal.ranges import bits_to_hold, peak, word_bits
from raspwire.compiler.library.universal.stack import Embedding, Stack, StackLayer, paths
from raspwire.compiler.library.universal.weights import fixed_weights


def encode(machine: Machine, target: Stack) -> Embedding:
    """Exact but for float64 rounding. A target of a smaller class is padded to the machine's."""
    _check_class(machine, target)
    ends, weights = target.embedding, fixed_weights(machine)
    width = ends.inputs.shape[1]
    result, read_out = _split(machine, _padded(ends.read_out, width, ends.read_out.shape[1]))
    layers = [_widened(machine, layer) for layer in target.layers]
    idle = StackLayer.of_zeros(machine.heads, width, machine.k, np.eye(width))
    layers += [idle] * (machine.layers - len(layers))
    with np.errstate(over="ignore", invalid="ignore"):
        placed = paths(layers, result) @ weights.placement
        positions = None if ends.positions is None else ends.positions @ placed
        gathered = weights.result[: machine.read_out_shape[0]]
        return resized(machine, Embedding(ends.inputs @ placed, positions, gathered @ read_out))


def resized(machine: Machine, embedding: Embedding) -> Embedding:
    """With the machine's numbers of tokens, positions and outputs. New ones are zero."""
    inputs, positions, read_out = embedding.inputs, embedding.positions, embedding.read_out
    if machine.tokens and len(inputs) > machine.tokens:
        raise _outside("tokens", len(inputs), machine.tokens)
    if not machine.tokens and len(inputs) != machine.d:
        raise _outside("d", len(inputs), machine.d)
    if read_out.shape[1] > machine.read_out_shape[1]:
        raise _outside("outputs", read_out.shape[1], machine.read_out_shape[1])
    if positions is None:
        positions = np.zeros((machine.max_len, machine.columns)) if machine.positions else None
    elif not machine.positions:
        raise _outside("positions", 1, 0)
    elif len(positions) < machine.max_len:
        raise RaspwireError(
            f"the target has {len(positions)} positions, and the machine {machine.max_len}",
            f"use a machine with --max-len {len(positions)} or less",
        )
    return Embedding(
        _padded(inputs, machine.input_rows, machine.columns),
        None if positions is None else positions[: machine.max_len],
        _padded(read_out, *machine.read_out_shape),
    )


def check_formats(machine: Machine, embedding: Embedding) -> None:
    """Refuses an embedding with which some input could overflow a word, or that rounds to 0."""
    bits, frac_bits = word_bits(machine), machine.frac_bits
    with np.errstate(over="ignore", invalid="ignore"):
        size, where = peak(machine, embedding)
    if not np.isfinite(size) or not all(np.isfinite(a).all() for a in embedding.arrays().values()):
        raise RaspwireError("the target's values overflow float64", "scale its weights down")
    if (needed := bits_to_hold(machine, size)) > bits:
        raise RaspwireError(
            f"the target does not fit the machine's formats: {where} can reach {size:.4g}, and "
            f"{bits}-bit words with {frac_bits} fraction bits end at {2 ** (bits - frac_bits - 1)}",
            "scale its weights down"
            + f", or use a machine with --set bits={needed}" * (needed <= WIDEST_WORD),
        )
    for name, array in embedding.arrays().items():
        if 0 < (size := float(np.abs(array).max())) < 2.0 ** -(frac_bits + 1):
            raise RaspwireError(
                f"the target does not fit the machine's formats: no element of {name} is over "
                f"{size:.4g}, so with {frac_bits} fraction bits all of it rounds to 0",
                "scale its weights up, or use a machine with a larger --set frac_bits",
            )


def _check_class(machine: Machine, target: Stack) -> None:
    if not machine.is_attention_only or any(one.norm or one.mlp for one in target.layers):
        raise RaspwireError(
            "LayerNorm and MLPs have no encoder: an embedding for a machine with them is trained, "
            "and runs on no other",
            "use a machine with the settings that `raspwire train` gave, or train for this one",
        )
    if target.causal != machine.causal:
        raise _outside("causal", target.causal, machine.causal)
    layers = len(target.layers)
    # Only a skip can carry a result through the layers that the target lacks.
    if layers > machine.layers or (layers < machine.layers and not machine.residual):
        raise _outside("layers", layers, machine.layers)
    for layer in target.layers:
        heads, _, k = layer.query.shape
        sizes = {"heads": heads, "k": k, "residual": layer.skip is not None}
        for name, size in sizes.items():
            if size > getattr(machine, name):
                raise _outside(name, size, getattr(machine, name))


def _outside(setting: str, needed: int, present: int) -> RaspwireError:
    return RaspwireError(
        f"the target is outside the machine's class: it has {setting}={needed:d}, "
        f"and the machine {setting}={present:d}",
        f"use a machine with --set {setting}={needed:d}",
    )


def _split(machine: Machine, read_out: Floats) -> tuple[Floats, Floats]:
    """Two factors with d columns between them: the first goes into E, the second into U."""
    (width, outputs), d = read_out.shape, machine.d
    used = np.flatnonzero(read_out.any(axis=1))
    if len(used) <= d:
        return _padded(np.eye(width)[:, used], width, d), _padded(read_out[used], d, outputs)
    if outputs <= d:
        return _padded(read_out, width, d), np.eye(d, outputs)
    raise _outside("d", min(len(used), outputs), d)


def _widened(machine: Machine, layer: StackLayer) -> StackLayer:
    heads, width, k = machine.heads, layer.value.shape[1], machine.k
    skip = np.zeros((width, width)) if machine.residual and layer.skip is None else layer.skip
    query, key = (_padded(weights, heads, width, k) for weights in (layer.query, layer.key))
    return StackLayer(query, key, _padded(layer.value, heads, width, width), skip)


def _padded(array: Floats, *shape: int) -> Floats:
    return np.pad(array, [(0, new - old) for old, new in zip(array.shape, shape, strict=True)])
