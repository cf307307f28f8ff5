"""Tokens as machine words, in raw binary or in hex."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from raspwire.compiler.errors import RaspwireError
from raspwire.compiler.frontends.text import open_bytes
from raspwire.compiler.graph.encoding import Integers
from raspwire.compiler.graph.vocabulary import Vocabulary
from raspwire.long_lists import PIECE_ITEMS, in_pieces

_COMMENT = re.compile(r"(//|#).*")
_SEPARATOR = re.compile(r"[\s,;:\-]+|(?=\\x)")
_HEX_WORD = re.compile(r"(?:0[xX]|\\x)?([0-9a-fA-F]+(?:_[0-9a-fA-F]+)*)")
_ADDRESSED = re.compile(
    r"\s*(:[0-9a-f]{10}|@|(0x)?[0-9a-f]{4,}:\s|[0-9a-f]{4,8}\s{2,}[0-9a-f]{2}\s"
    r"|0{4,}\s+[0-9a-f]{2}\s|0{6,}\s+[0-9a-f]{4}\s)",
    re.I,
)
"""Intel HEX, an address for $readmemh, and the first line of a dump that has offsets."""


def word_type(integers: Integers) -> np.dtype[Any] | None:
    """The smallest that holds them all, low byte first."""
    size = next((size for size in (1, 2, 4, 8) if integers.width <= 8 * size), None)
    if size is None or integers.denominator != 1:
        return None
    return np.dtype(f"<{'i' if integers.low < 0 else 'u'}{size}")


@dataclass(frozen=True)
class WordReader:
    dtype: np.dtype[Any]
    features: int | None

    @staticmethod
    def of(vocabulary: Vocabulary | None, path: Path) -> "WordReader":
        """Bytes, while the vocabulary is being inferred."""
        vocabulary = vocabulary or Vocabulary.parse("bytes")
        integers = vocabulary.element_encoding
        if not isinstance(integers, Integers) or (dtype := word_type(integers)) is None:
            raise RaspwireError(
                f"{path} holds integers of up to 64 bits, and this program's tokens are not such",
                "give the tokens in an .npy, .json or .txt file",
            )
        return WordReader(dtype, vocabulary.features)

    def binary_tokens(self, path: Path) -> Iterator[Any]:
        size = self.dtype.itemsize * (self.features or 1)
        with open_bytes(path) as file:
            while data := file.read(size * max(1, PIECE_ITEMS // size)):
                if len(data) % size:
                    raise RaspwireError(
                        f"{path} ends inside a token, each of which is {size} bytes",
                        f"check --vocab, and that the file holds whole words of {self.dtype.name}",
                    )
                yield from self._tokens(np.frombuffer(data, self.dtype).tolist())

    def hex_tokens(self, line: str) -> list[Any]:
        """A word with more digits than a token has is a run of tokens."""
        if _ADDRESSED.match(line):
            raise RaspwireError(
                "this line has an address as well as data",
                "leave only the data, as `xxd -r` or `objcopy -O binary` does in a .bin file",
            )
        digits, text = 2 * self.dtype.itemsize, _COMMENT.sub("", line)
        if re.search(r"(^|[\s,;])-[0-9a-fA-F]", text):
            raise RaspwireError("this line has a minus sign", "write hex in two's complement")
        words = []
        for word in filter(None, _SEPARATOR.split(text)):
            if (match := _HEX_WORD.fullmatch(word)) is None:
                raise RaspwireError(
                    f"{word!r:.40} is not hexadecimal", "write tokens as in 45 00 3c, or 45003c"
                )
            words.append(match[1].replace("_", "").zfill(digits))
            if len(words[-1]) % digits:
                raise RaspwireError(
                    f"{word!r:.40} is not a whole number of tokens, each of {digits} digits",
                    "check --vocab, or put spaces between the tokens",
                )
        data = bytes.fromhex("".join(words))
        return self._tokens(np.frombuffer(data, self.dtype.newbyteorder(">")).tolist())

    def _tokens(self, numbers: list[int]) -> list[Any]:
        return numbers if self.features is None else list(in_pieces(numbers, self.features))
