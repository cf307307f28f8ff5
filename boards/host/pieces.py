"""Feeds an endless core, whose state outlives a request, each piece exactly once."""

from collections import deque
from dataclasses import dataclass

from raspwire.boards.host.session import MAX_RESTARTS, PendingRun, Session
from raspwire.boards.host.window import MAX_SENDS
from raspwire.compiler.errors import RaspwireError
from raspwire.hdl.link.format import PIECES_KEPT, TAGS, Kind


@dataclass(slots=True)
class PendingPiece(PendingRun):
    kind: Kind = Kind.PIECE
    tag: int = 0
    refusals: int = 0


class Chain:
    """Pieces in flight. Each expects the tag of the one before as the stamp, and has the next."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._flying: deque[PendingPiece] = deque()
        """From the oldest that is unanswered."""
        self._is_inside_frame = False
        """Whether the pieces before those left a frame open."""
        self._restarts = 0
        if not session.is_at_rest:
            session.restart()
        self._window = session.window()

    def submit(self, request: bytes, kind: Kind) -> PendingPiece:
        """Waits for credit, and until the board may forget the results of an older piece."""
        while len(self._flying) == PIECES_KEPT or not self._window.has_room(
            request, self._session.capacity
        ):
            self._collect()
        self._flying.append(piece := PendingPiece(request, kind=kind))
        self._link(piece)
        return piece

    def reply(self, piece: PendingRun) -> bytes:
        """Ask in the order of submission."""
        while piece.reply is None:
            self._collect()
        return piece.reply

    def _link(self, piece: PendingPiece) -> None:
        self._session.is_at_rest = False
        piece.tag = self._session.stamp = (self._session.stamp + 1) % TAGS
        piece.reply = None
        self._send(piece)

    def _send(self, piece: PendingPiece) -> None:
        self._window.send(piece.kind, (piece.tag - 1) % TAGS, piece.request, piece.tag)

    def _collect(self) -> None:
        tag, stamp, body = self._window.receive()
        place = (tag - self._flying[0].tag) % TAGS
        piece = self._flying[place]
        if (stamp + 1 - tag) % TAGS <= len(self._flying) - place:
            piece.reply = body  # It was fed just now, or earlier and these are its results again.
            self._retire()
        elif (tag - stamp) % TAGS <= PIECES_KEPT and piece.refusals < MAX_SENDS:
            piece.refusals += place == 0  # It came ahead of its turn.
            self._send(piece)
        else:
            self._start_again()

    def _retire(self) -> None:
        while self._flying and self._flying[0].reply is not None:
            self._is_inside_frame = self._flying.popleft().kind == Kind.PIECE
            self._restarts = 0
        self._session.is_at_rest = not self._flying and not self._is_inside_frame

    def _start_again(self) -> None:
        if self._is_inside_frame:
            raise RaspwireError(
                f"{self._session.name} lost its state in the middle of an endless frame",
                "check the board's power, and that no other host is using it; then send again",
            )
        self._restarts += 1
        if self._restarts >= MAX_RESTARTS:
            raise self._session.unsteady()
        self._session.restart()
        self._window = self._session.window()
        for piece in self._flying:
            self._link(piece)
