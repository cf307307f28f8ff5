"""`--set bits=auto`: the narrowest words of a model that meet what is expected of it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from raspwire.compiler.frontends.model.context import models_announced_to
from raspwire.compiler.frontends.model.settings import AUTO, BITS, WEIGHT_BITS
from raspwire.expectations import Expectations, Tolerance
from raspwire.recipe import Recipe

_FINER = 3
"""Tensors need about this many more bits than weights, for their headroom."""


def narrowest(
    recipe: Recipe, expected: Expectations, tolerance: Tolerance | None, note: Callable[[str], None]
) -> Recipe:
    """With `bits` and, unless it is given, `weight_bits`: one bit less of either fails.

    They first fall together, so that neither uses up the whole tolerance.
    """
    given = recipe.options.settings
    is_free = given.get("weight_bits", AUTO) == AUTO

    def with_words(bits: int, weight_bits: int) -> Recipe:
        words = {"bits": str(bits)} | ({"weight_bits": str(weight_bits)} if is_free else {})
        return replace(recipe, options=replace(recipe.options, settings={**given, **words}))

    @cache
    def passes(bits: int, weight_bits: int) -> bool:
        if bits not in BITS or weight_bits not in WEIGHT_BITS:
            return False
        with models_announced_to(lambda architecture: None):
            program = with_words(bits, weight_bits).open()
        return expected.compare(program, None, tolerance).failure is None

    note("Looking for the narrowest words that keep the expected outputs")
    bits = next((bits for bits in BITS if passes(bits, bits - _FINER)), BITS[-1])
    weight_bits = bits - _FINER
    while passes(bits, weight_bits):
        if is_free and passes(bits, weight_bits - 1):
            weight_bits -= 1
        elif passes(bits - 1, weight_bits):
            bits -= 1
        else:
            break
    found = with_words(bits, weight_bits)
    note(f"Taking --set bits={bits} --set weight_bits={found.options.settings['weight_bits']}")
    return found
