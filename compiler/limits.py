"""The sizes past which raspwire refuses instead of running out of time or memory."""

WORD_BITS = 256
"""The widest integer in a circuit."""

TABLE_ENTRIES = 1 << 17
"""The most combinations of operands over which a function is tabulated."""

CIRCUIT_NODES = 400_000
"""The most word operations in a circuit."""

KERNEL_NODES = 100_000
"""The most in one reduction or sort, which is known before they are built."""

MEMORY_BITS = 1 << 26
"""The most bits in the RAMs and delay lines of a circuit."""

WEIGHT_BITS = 208 * 18 * 1024
"""The most bits in the matrices of a model: all the block RAM of the largest chip."""

LISTED_TOKENS = 1 << 18
"""The most members of a vocabulary that is not a range of consecutive integers."""

FRAME_LENGTH = 1 << 20
"""The largest `--max-len`, short of endless."""

ENDLESS = 1 << 62
"""The `max_len` of endless frames: at a token a nanosecond, 146 years."""
