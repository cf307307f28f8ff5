"""Between text and the numbers of a language model's tokens."""

import json
import math
import re
import struct
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from raspwire.compiler.errors import LimitError, RaspwireError
from raspwire.compiler.frontends.model.optional import needing
from raspwire.compiler.frontends.text import read_bytes, read_text

_LARGEST_FILE = 1 << 26
_LONGEST_TEXT = 1 << 14


class Tokenizer(Protocol):
    def encode(self, text: str) -> list[int]: ...
    def decode(self, before: Sequence[int], tokens: Sequence[int]) -> str:
        """The text that `tokens` add to those `before` them."""


def read_tokenizer(path: Path, count: int) -> Tokenizer:
    """For a model of `count` tokens."""
    return HubTokenizer(path) if path.suffix.lower() == ".json" else ScoredPieces(path, count)


class HubTokenizer:
    """A tokenizer.json, which is not opened unless there is text."""

    def __init__(self, path: Path) -> None:
        self._path, self._text = path, read_text(path, _LARGEST_FILE)

    @cached_property
    def _pieces(self) -> Any:
        with needing("huggingface"):
            import tokenizers
        try:
            whole = json.loads(self._text) | {"truncation": None, "padding": None}
            pieces = tokenizers.Tokenizer.from_str(json.dumps(whole))
            # `transformers` holds the package below 1.0, which added this step.
            return pieces.compile() if hasattr(pieces, "compile") else pieces
        except Exception as error:  # It raises nothing more particular.
            raise RaspwireError(
                f"{self._path} is not a tokenizer: {error!s:.200}",
                "save it with tokenizer.save_pretrained(FOLDER)",
            ) from None

    def encode(self, text: str) -> list[int]:
        return list(self._pieces.encode(text.encode(errors="replace").decode()).ids)

    def decode(self, before: Sequence[int], tokens: Sequence[int]) -> str:
        start, whole = (self._pieces.decode(list(x)) for x in (before, [*before, *tokens]))
        return str(whole.removeprefix(start))


class ScoredPieces:
    """The tokenizer.bin of llama2.c: an integer, then each piece after its score and length."""

    _START, _FIRST_BYTE = 1, 3
    _ENTRY = struct.Struct("<fI")

    def __init__(self, path: Path, count: int) -> None:
        data, at = read_bytes(path, _LARGEST_FILE), 4
        self._pieces: list[bytes] = []
        self._scores: list[float] = []
        while at + self._ENTRY.size <= len(data) and len(self._pieces) < count:
            score, length = self._ENTRY.unpack_from(data, at)
            at += self._ENTRY.size + length
            self._pieces.append(data[at - length : at])
            self._scores.append(score)
        if at != len(data) or len(self._pieces) != count:
            raise RaspwireError(
                f"{path} is not a llama2.c tokenizer of the model's {count} tokens",
                "give the one that the model was trained with, such as tok512.bin",
            )
        self._numbers = {piece: number for number, piece in enumerate(self._pieces)}

    def encode(self, text: str) -> list[int]:
        """From characters, or the bytes of unknown ones, the best-scored pair merges each time."""
        if len(text) > _LONGEST_TEXT:
            raise LimitError(
                f"the text is over the limit of {_LONGEST_TEXT:,} characters", "cut it into frames"
            )
        tokens: list[int] = []
        for character in f" {text}" if text else "":
            piece = character.encode(errors="replace")
            known = self._numbers.get(piece)
            tokens += [self._FIRST_BYTE + byte for byte in piece] if known is None else [known]
        scores = [self._score(tokens, at) for at in range(len(tokens))]
        while scores and (best := max(scores)) > -math.inf:
            at = scores.index(best)
            tokens[at : at + 2] = [self._numbers[self._joined(tokens[at : at + 2])]]
            del scores[at]
            for changed in range(max(at - 1, 0), at + 1):
                scores[changed] = self._score(tokens, changed)
        return [self._START, *tokens]

    def decode(self, before: Sequence[int], tokens: Sequence[int]) -> str:
        data, last = b"", before[-1]
        for token in tokens:
            piece = self._pieces[token]
            if byte := re.fullmatch(rb"<0x([0-9A-F]{2})>", piece):
                piece = bytes([int(byte[1], 16)])
            data += piece.removeprefix(b" ") if last == self._START else piece
            last = token
        return data.decode(errors="replace")

    def _score(self, tokens: list[int], at: int) -> float:
        pair = tokens[at : at + 2]
        is_pair = len(pair) == 2 and max(pair) < len(self._pieces)
        merged = self._numbers.get(self._joined(pair)) if is_pair else None
        return -math.inf if merged is None else self._scores[merged]

    def _joined(self, tokens: list[int]) -> bytes:
        return b"".join(self._pieces[token] for token in tokens)
