"""Frames in, outcomes out, through a board."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np

from raspwire.boards.host.codec import (
    Counts,
    ResultBatch,
    TokenBatch,
    bytes_to_words,
    check_counts,
    check_frames,
    checked_lengths,
    decode_by_status,
    decode_replies,
    encode_pieces,
    encode_requests,
    words_to_bytes,
)
from raspwire.boards.host.pieces import Chain
from raspwire.boards.host.session import PendingRun, Pipeline, Session
from raspwire.boards.host.transport import Transport
from raspwire.boards.host.window import Traffic
from raspwire.compiler.errors import CheckFailed, RaspwireError
from raspwire.compiler.graph.program import FLAGGED, Frame, Outcome, ParameterValues
from raspwire.compiler.interface.ports import USER_ERROR, USER_LIMIT, Interface
from raspwire.hdl.link.format import PIECES_KEPT, Counters, WireFormat

TIMEOUT = 5.0
"""Seconds of silence after which a board is taken to be gone."""

_CREDITS_PER_BATCH = 2


class Driver:
    """Checks the board's design ID before it sends anything else. Not for use from two threads."""

    def __init__(
        self, transport: Transport, interface: Interface, timeout: float = TIMEOUT
    ) -> None:
        self.interface = interface
        self._wire = WireFormat(interface)
        self._session = Session(transport, self._wire, timeout)
        self._decode = lru_cache(1 << 16)(interface.result.decode)

    @property
    def traffic(self) -> Traffic:
        return self._session.traffic

    def counters(self) -> Counters:
        return self._session.describe()[2]

    def load(self, values: ParameterValues) -> None:
        """Loads the parameters now, and again whenever the board is found to have lost them."""
        if not self.interface.parameters:
            raise RaspwireError("the design has no run-time parameters", "leave out --load")
        self._session.load([beat.data for beat in self.interface.parameter_beats(values)])

    def run(self, frames: Iterable[Frame]) -> Iterator[Outcome]:
        """An outcome for each frame, in order. A frame outside the problem is flagged unsent."""
        sent: deque[list[bool]] = deque()

        def batches() -> Iterator[TokenBatch]:
            for group in self._groups(frames):
                batch, admitted = self._encode(group)
                sent.append(admitted)
                yield batch

        for results in self.exchange(batches()):
            outcomes = self._outcomes(results)
            for admitted in sent.popleft():
                yield next(outcomes) if admitted else FLAGGED

    def exchange(self, batches: Iterable[TokenBatch]) -> Iterator[ResultBatch]:
        """The fast path, for tokens that are already encoded. Two batches are in flight at most."""
        self._check_loaded()
        pipeline = Chain(self._session) if self._wire.is_endless else Pipeline(self._session)
        flying: deque[tuple[Counts, list[PendingRun]]] = deque()
        for batch in batches:
            flying.append((batch.lengths.copy(), self._submit(pipeline, batch)))
            if len(flying) > 1:
                yield self._results(pipeline, *flying.popleft())
        if flying:
            yield self._results(pipeline, *flying.popleft())

    def stream(self, stretches: Iterable[Frame]) -> Iterator[Outcome]:
        """One endless frame, in bounded memory. The outcomes have its results as they come. If
        the last is flagged, none of them means anything."""
        if not self._wire.is_endless:
            raise RaspwireError("the design takes only whole frames", "give --max-len endless")
        self._check_loaded()
        fault = None
        for results in self._stretches(stretches):
            try:
                outcomes = [FLAGGED] if results is None else list(self._outcomes(results))
            except CheckFailed as error:  # A frame that is to be flagged may give any words.
                fault = error
                continue
            if FLAGGED in outcomes:
                fault = None
            yield from outcomes if fault is None else ()
        if fault is not None:
            raise fault

    def _stretches(self, stretches: Iterable[Frame]) -> Iterator[ResultBatch | None]:
        """Ends with None if the frame turns out to be outside the problem. It is then left open,
        and cleared when the board is next used."""
        wire, pieces, flying = self._wire, Chain(self._session), deque[PendingRun]()
        tokens = results = 0
        for stretch, following in pairwise(chain(filter(len, stretches), [()])):
            codes, goes_on = self._codes(stretch), len(following) > 0
            tokens += len(stretch)
            if codes is None or not (goes_on or tokens >= self.interface.problem.min_len):
                break
            batch = TokenBatch(words_to_bytes(codes, wire.token_bytes), np.array([len(codes)]))
            requests = encode_pieces(wire, self._session.capacity, batch, goes_on)
            flying.extend(pieces.submit(*request) for request in requests)
            due = len(flying) - PIECES_KEPT * goes_on
            try:
                arrived = decode_by_status(
                    wire, [pieces.reply(flying.popleft()) for _ in range(due)]
                )
                results += len(arrived.words)
                check_frames(arrived, 0 if goes_on else 1, may_go_on=goes_on)
                if not goes_on:
                    check_counts(wire, np.array([tokens]), np.array([results]))
            except ValueError as error:
                raise _nonsense(error) from None
            yield arrived
            if not goes_on:
                return
        yield None

    def _check_loaded(self) -> None:
        if self.interface.parameters and not self._session.is_loaded:
            raise RaspwireError("the design's parameters are not loaded", "give --load FILE")

    def _submit(self, pipeline: Pipeline | Chain, batch: TokenBatch) -> list[PendingRun]:
        wire, capacity = self._wire, self._session.capacity
        if isinstance(pipeline, Pipeline):
            return [pipeline.submit(body) for body in encode_requests(wire, capacity, batch)]
        checked_lengths(wire, batch)
        return [pipeline.submit(*piece) for piece in encode_pieces(wire, capacity, batch)]

    def _results(
        self, pipeline: Pipeline | Chain, lengths: Counts, runs: list[PendingRun]
    ) -> ResultBatch:
        try:
            return decode_replies(self._wire, lengths, [pipeline.reply(run) for run in runs])
        except ValueError as error:
            raise _nonsense(error) from None

    def _groups(self, frames: Iterable[Frame]) -> Iterator[list[Frame]]:
        room = _CREDITS_PER_BATCH * self._session.capacity.credit_bytes
        group: list[Frame] = []
        size, token_bytes = 0, self._wire.token_bytes
        for frame in frames:
            group.append(frame)
            size += 1 + len(frame) * token_bytes
            if size >= room:
                yield group
                group, size = [], 0
        if group:
            yield group

    def _encode(self, frames: list[Frame]) -> tuple[TokenBatch, list[bool]]:
        problem = self.interface.problem
        words: list[int] = []
        lengths, admitted = [], []
        for frame in frames:
            codes = self._codes(frame) or []
            admitted.append(problem.min_len <= len(codes) <= problem.max_len)
            if admitted[-1]:
                words += codes
                lengths.append(len(codes))
        tokens = words_to_bytes(words, self._wire.token_bytes)
        return TokenBatch(tokens, np.array(lengths, np.int64)), admitted

    def _codes(self, frame: Frame) -> list[int] | None:
        """None unless every token is in the vocabulary."""
        encode = self.interface.problem.vocabulary.encode
        codes = [code for code in map(encode, frame) if code is not None]
        return codes if len(codes) == len(frame) else None

    def _outcomes(self, results: ResultBatch) -> Iterator[Outcome]:
        words = bytes_to_words(results.words)
        end = 0
        for length, status in zip(results.lengths.tolist(), results.status.tolist(), strict=True):
            end += length
            if status & USER_ERROR:
                yield FLAGGED
                continue
            try:
                values = list(map(self._decode, words[end - length : end]))
            except (ValueError, ZeroDivisionError) as error:
                raise _nonsense(error) from None
            yield Outcome("limit" if status & USER_LIMIT else "ok", values)


def _nonsense(error: Exception) -> CheckFailed:
    return CheckFailed(
        f"the board's reply makes no sense: {error}",
        "build again with a lower --clock; if `raspwire sim` fails too, report a bug",
    )
