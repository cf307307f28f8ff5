"""Frames to request bodies and reply bodies to results, a whole batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler.errors import RaspwireError
from raspwire.hdl.link.format import HEADER, STATUS_MORE, Capacity, WireFormat

Bytes: TypeAlias = NDArray[np.uint8]
Counts: TypeAlias = NDArray[np.int64]


@dataclass(frozen=True)
class TokenBatch:
    """Frames of encoded tokens, end to end."""

    tokens: Bytes
    """A row of little-endian bytes for each token."""
    lengths: Counts
    """The number of tokens in each frame."""


@dataclass(frozen=True)
class ResultBatch:
    """What a `TokenBatch` gave, in the same form."""

    words: Bytes
    lengths: Counts
    status: Bytes
    """The core's `tuser` bits for each frame."""


Batch, Results = TokenBatch, ResultBatch
"""As callers of `Driver.exchange` know them from the first release."""


def words_to_bytes(words: Sequence[int], size: int) -> Bytes:
    if size <= 8:
        return np.array(words, "<u8").view(np.uint8).reshape(-1, 8)[:, :size]
    joined = b"".join(word.to_bytes(size, "little") for word in words)
    return np.frombuffer(joined, np.uint8).reshape(-1, size)


def bytes_to_words(rows: Bytes) -> list[int]:
    if rows.shape[1] > 8:
        return [int.from_bytes(row.tobytes(), "little") for row in rows]
    padded = np.zeros((len(rows), 8), np.uint8)
    padded[:, : rows.shape[1]] = rows
    words: list[int] = padded.view("<u8").ravel().tolist()
    return words


def encode_requests(wire: WireFormat, capacity: Capacity, batch: TokenBatch) -> list[bytes]:
    """The bodies of RUN requests, each with as many frames as it and its reply can hold."""
    lengths = _checked_lengths(wire, batch)
    if not len(lengths):
        return []
    sizes = wire.length_bytes + lengths * wire.token_bytes
    ends = np.cumsum(sizes)
    stream = np.empty(ends[-1], np.uint8)
    is_token = np.ones(ends[-1], np.bool_)
    for byte in range(wire.length_bytes):
        places = ends - sizes + byte
        stream[places] = lengths >> 8 * byte & 0xFF
        is_token[places] = False
    stream[is_token] = batch.tokens.ravel()

    reply_ends = np.cumsum(_reply_sizes(wire, lengths))
    request_room = capacity.max_request - HEADER.size
    reply_room = capacity.max_reply - HEADER.size
    data = stream.tobytes()
    bodies = []
    start = reply_start = 0
    while start < len(data):
        last = ends.searchsorted(start + request_room, "right") - 1
        if reply_ends[last] > reply_start + reply_room:
            last = reply_ends.searchsorted(reply_start + reply_room, "right") - 1
        end, reply_start = ends.item(last), reply_ends.item(last)
        bodies.append(data[start:end])
        start = end
    return bodies


def decode_replies(wire: WireFormat, lengths: Counts, bodies: Sequence[bytes]) -> ResultBatch:
    """Raises ValueError unless the bodies hold one result for each frame of these lengths."""
    stream = np.frombuffer(b"".join(bodies), np.uint8)
    if wire.generates:
        rows = stream.reshape(-1, wire.result_bytes + 1)
        ends = np.flatnonzero(rows[:, -1] & STATUS_MORE == 0) + 1
        if len(ends) != len(lengths) or ends.max(initial=0) != len(rows):
            raise ValueError(f"{len(ends)} frames came back for {len(lengths)}")
        return ResultBatch(rows[:, :-1], np.diff(ends, prepend=0), rows[ends - 1, -1])
    ends = np.cumsum(_reply_sizes(wire, lengths))
    if len(stream) != ends.max(initial=0):
        raise ValueError(f"{len(stream)} bytes came back, not {ends.max(initial=0)}")
    is_result = np.ones(len(stream), np.bool_)
    is_result[ends - 1] = False
    return ResultBatch(stream[is_result].reshape(-1, wire.result_bytes), lengths, stream[ends - 1])


def encode_load(wire: WireFormat, capacity: Capacity, words: Sequence[int]) -> list[bytes]:
    """The bodies of the LOAD requests for these parameter words."""
    rows = words_to_bytes(words, wire.parameter_bytes)
    step = (capacity.max_request - HEADER.size) // wire.parameter_bytes
    return [rows[start : start + step].tobytes() for start in range(0, len(rows), step)]


def _reply_sizes(wire: WireFormat, lengths: Counts) -> Counts:
    if wire.generates:
        return np.full(len(lengths), wire.largest_reply - HEADER.size)
    return lengths.astype(np.int64, copy=False) * wire.result_bytes + 1


def _checked_lengths(wire: WireFormat, batch: TokenBatch) -> Counts:
    lengths = batch.lengths.astype(np.int64, copy=False)
    problem = wire.interface.problem
    if np.any((lengths < problem.min_len) | (lengths > problem.max_len)):
        raise RaspwireError(
            "the batch has a frame of a length that the design does not take",
            f"send frames of {problem.min_len} to {problem.max_len} tokens",
        )
    shape = (int(lengths.sum()), wire.token_bytes)
    if batch.tokens.shape != shape or batch.tokens.dtype != np.uint8:
        raise RaspwireError(
            f"the batch's tokens are {batch.tokens.dtype} of shape {batch.tokens.shape}",
            f"give uint8 of shape {shape}: a row of bytes for each token",
        )
    return lengths
