"""The part of `make fuzz` that draws tensor programs, and simulates them in time and in space."""

import argparse
import sys
import traceback

from support.fuzzing import TooLarge
from support.random_tensors import check_tensors


def campaign(count, first_seed, in_space):
    answered = too_large = failed = 0
    for seed in range(first_seed, first_seed + count):
        try:
            answered += check_tensors(seed, in_space) > 0
        except TooLarge:
            too_large += 1
        except Exception:
            failed += 1
            print(f"seed {seed}: {traceback.format_exc(limit=-3):.900}", flush=True)
    print(
        f"{count} programs: {answered} had unflagged frames, {failed} failed, {too_large} too large"
    )
    return failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--in-space", action="store_true")
    options = parser.parse_args()
    sys.exit(bool(campaign(options.count, options.seed, options.in_space)))
