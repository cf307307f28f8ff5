"""The long run of `make fuzz`. Each failure is shrunk and written to tests/fuzz/regressions/."""

import argparse
import json
import sys
from pathlib import Path

from support.fuzzing import CHECKS, TooLarge, long_hardware, random_hardware, shrink, wide_hardware
from support.long_frames import long_recipe
from support.random_programs import endless_recipe, random_recipe, stream_recipe

REGRESSIONS = Path(__file__).parent / "regressions"
_OF_ANY_KIND = random_recipe, stream_recipe, long_recipe, endless_recipe
DRAWS = {
    "plain": (random_recipe, random_hardware),
    "long": (long_recipe, long_hardware),
    "streams": (stream_recipe, random_hardware),
    "lanes": (lambda seed: _OF_ANY_KIND[seed % 4](seed), wide_hardware),
    "endless": (endless_recipe, long_hardware),
}


def campaign(level, count, seed, folder, kind):
    check, (draw, hardware) = CHECKS[level], DRAWS[kind]
    checked = answered = too_large = failed = 0
    while checked < count:
        recipe = draw(seed)
        if level != "ir":
            recipe["hardware"] = hardware(seed)
        try:
            answered += check(recipe) > 0
            checked += 1
        except TooLarge:
            too_large += 1
        except Exception as error:
            checked, failed = checked + 1, failed + 1
            print(f"{level} seed {seed}: {error!r:.200}", flush=True)
            (folder / f"{level}_{kind}_{seed}.json").write_text(
                json.dumps(shrink(check, recipe)) + "\n"
            )
        seed += 1
    print(
        f"{level}: {checked} programs checked, {answered} with unflagged frames, {failed} failed;"
        f" {too_large} more were too large"
    )
    return failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("level", choices=CHECKS)
    parser.add_argument("count", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--into", type=Path, default=REGRESSIONS)
    parser.add_argument("--draw", choices=DRAWS, default="plain", help="the kind of program")
    options = parser.parse_args()
    sys.exit(bool(campaign(options.level, options.count, options.seed, options.into, options.draw)))
