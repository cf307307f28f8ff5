"""Frames to request bodies and reply bodies to results, a whole batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from raspwire.compiler.errors import RaspwireError
from raspwire.hdl.link.format import (
    HEADER,
    STATUS_CLOSING,
    STATUS_EMPTY,
    STATUS_MORE,
    Capacity,
    Kind,
    WireFormat,
)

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
    lengths = checked_lengths(wire, batch)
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


def encode_pieces(
    wire: WireFormat, capacity: Capacity, batch: TokenBatch, goes_on: bool = False
) -> Iterator[tuple[bytes, Kind]]:
    """Requests to an endless core, with frames cut wherever one is full. If the last frame
    `goes_on`, they leave it open."""
    request_room = capacity.max_request - HEADER.size
    # A reply also has its closing word, and whatever the core held back from earlier pieces.
    reply_room = wire.results_in(capacity.max_reply) - 1 - wire.interface.capacity
    data, size, has_one_result = (
        batch.tokens.tobytes(),
        wire.token_bytes,
        wire.interface.emit == "last",
    )
    body, results, start, kind = bytearray(), 0, 0, Kind.PIECE_LAST
    for left in batch.lengths.tolist():
        while left:
            fits = min((request_room - len(body) - wire.length_bytes) // size, wire.lengths[-1])
            count = min(left, fits, left if has_one_result else reply_room - results)
            if count <= 0 or results == reply_room:
                yield bytes(body), kind
                body, results = bytearray(), 0
                continue
            body += count.to_bytes(wire.length_bytes, "little") + data[start : start + count * size]
            start, left = start + count * size, left - count
            results += 1 if has_one_result else count
            kind = Kind.PIECE if left else Kind.PIECE_LAST
    if body:
        yield bytes(body), Kind.PIECE if goes_on else kind


def decode_replies(wire: WireFormat, lengths: Counts, bodies: Sequence[bytes]) -> ResultBatch:
    """Raises ValueError unless the bodies hold one result for each frame of these lengths."""
    if wire.has_status_each:
        results = decode_by_status(wire, bodies)
        check_frames(results, len(lengths))
        check_counts(wire, lengths, results.lengths)
        return results
    stream = np.frombuffer(b"".join(bodies), np.uint8)
    ends = np.cumsum(_reply_sizes(wire, lengths))
    if len(stream) != ends.max(initial=0):
        raise ValueError(f"{len(stream)} bytes came back, not {ends.max(initial=0)}")
    is_result = np.ones(len(stream), np.bool_)
    is_result[ends - 1] = False
    return ResultBatch(stream[is_result].reshape(-1, wire.result_bytes), lengths, stream[ends - 1])


def decode_by_status(wire: WireFormat, bodies: Sequence[bytes]) -> ResultBatch:
    """Where each result has a status. Those of a frame that has not ended get STATUS_MORE."""
    rows = np.frombuffer(b"".join(bodies), np.uint8).reshape(-1, wire.result_bytes + 1)
    rows = rows[rows[:, -1] != STATUS_CLOSING]
    status = rows[:, -1]
    is_end, is_result = status & STATUS_MORE == 0, status & STATUS_EMPTY == 0
    is_end[-1:] = True
    lengths = np.diff(np.cumsum(is_result)[is_end], prepend=0)
    return ResultBatch(rows[is_result, :-1], lengths, status[is_end] & (STATUS_EMPTY - 1))


def check_frames(results: ResultBatch, count: int, may_go_on: bool = False) -> None:
    """Raises ValueError unless so many have ended, and no other has begun."""
    ended = np.count_nonzero(results.status & STATUS_MORE == 0)
    if ended != count or (len(results.status) > count and not may_go_on):
        raise ValueError(f"{ended} frames came back for {count}")


def check_counts(wire: WireFormat, tokens: Counts, results: Counts) -> None:
    """Raises ValueError unless frames of so many tokens can have so many results."""
    most = _most_results(wire, tokens)
    least = 1 if wire.generates else 0 if wire.interface.emit == "some" else most
    if (wrong := np.flatnonzero((results < least) | (results > most))).size:
        raise ValueError(f"{results[wrong[0]]} results came back for {tokens[wrong[0]]} tokens")


def encode_load(wire: WireFormat, capacity: Capacity, words: Sequence[int]) -> list[bytes]:
    """The bodies of the LOAD requests for these parameter words."""
    rows = words_to_bytes(words, wire.parameter_bytes)
    step = (capacity.max_request - HEADER.size) // wire.parameter_bytes
    return [rows[start : start + step].tobytes() for start in range(0, len(rows), step)]


def _most_results(wire: WireFormat, lengths: Counts) -> Counts:
    fixed = 1 if wire.interface.emit == "last" else wire.interface.max_generated
    return lengths.astype(np.int64, copy=False) if fixed is None else np.full(len(lengths), fixed)


def _reply_sizes(wire: WireFormat, lengths: Counts) -> Counts:
    if wire.has_status_each:
        return _most_results(wire, lengths) * (wire.result_bytes + 1)
    return lengths.astype(np.int64, copy=False) * wire.result_bytes + 1


def checked_lengths(wire: WireFormat, batch: TokenBatch) -> Counts:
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
