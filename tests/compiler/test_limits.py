"""Past a limit on the circuit, the refusal comes before the work, and names the limit."""

from fractions import Fraction

import pytest

import raspwire as rw
from raspwire.compiler import limits
from raspwire.compiler.errors import LimitError
from raspwire.compiler.graph.atoms import identity
from raspwire.compiler.ir.pool import Pool
from support.circuits import design_of

x, i, n = rw.tokens, rw.indices, rw.length
select, aggregate, width = rw.select, rw.aggregate, rw.selector_width
SMALLER = width(select(x, x, "<"))
EARLIER = width(select(x, x, "<") & select(i, i, "<"))
SORT = aggregate(select(SMALLER + width(select(x, x, "==") & select(i, i, "<")), i, "=="), x)
REVERSE = aggregate(select(i, n - 1 - i, "=="), x)
MILLION = 1_000_000


@pytest.fixture(autouse=True)
def little_work(monkeypatch):
    add = Pool._add

    def counted(pool, *arguments):
        assert len(pool._words) < 40_000, "the compiler is building what it should refuse"
        return add(pool, *arguments)

    monkeypatch.setattr(Pool, "_add", counted)


@pytest.mark.parametrize(
    ("output", "options", "limit"),
    [
        (SMALLER, {}, limits.KERNEL_NODES),
        (EARLIER, {}, limits.KERNEL_NODES),
        (SMALLER, {"optimise": False}, limits.KERNEL_NODES),
        (SMALLER, {"fold": 32}, limits.KERNEL_NODES),
        (SMALLER, {"fold": 4096}, limits.MEMORY_BITS),
        (SMALLER, {"vocab": "0..65535"}, limits.KERNEL_NODES),
        (SMALLER, {"lanes": "all"}, limits.KERNEL_NODES),
        (SMALLER, {"lanes": "all", "max_len": 400}, limits.KERNEL_NODES),
        (SORT, {}, limits.MEMORY_BITS),
        (SORT, {"lanes": "all", "max_len": 20_000}, limits.KERNEL_NODES),
        (REVERSE, {"lanes": "all", "max_len": 5000}, limits.KERNEL_NODES),
        (REVERSE, {}, limits.MEMORY_BITS),
        (x, {"lanes": "all"}, limits.CIRCUIT_NODES),
        (rw.map(hex, x), {}, limits.TABLE_ENTRIES),
        (rw.map(pow, x, i), {"vocab": "0..999", "max_len": 1000}, limits.TABLE_ENTRIES),
        (x * x, {"vocab": range(10**60)}, limits.WORD_BITS),
        (x, {"vocab": range(0, 10**30, 2)}, limits.LISTED_TOKENS),
        (x, {"max_len": 10**9}, limits.FRAME_LENGTH),
    ],
)
def test_a_refusal_names_the_limit(output, options, limit):
    with pytest.raises(LimitError, match=f"limit of ({limit}|{limit:,})"):
        design_of(output, **{"vocab": range(1 << 24), "max_len": MILLION} | options)


@pytest.mark.parametrize(
    ("part", "options"),
    [
        (lambda k: width(select(x + k, x, "<")), {"max_len": 3000}),
        (lambda k: aggregate(select(x, x + k, "<"), x, reduction="max"), {"max_len": 2000}),
        (lambda k: aggregate(select(x, x, "<"), rw.key(x) // (x + k), reduction="sum"), {}),
        (lambda k: width(select(x + k, x, "<")), {"lanes": "all", "max_len": 64}),
        (lambda k: (x + k) * (x + 99), {"lanes": "all", "max_len": 128, "multipliers": 2}),
        (lambda k: (x + k) // (x + i + 1), {"lanes": "all", "max_len": 100}),
        (lambda k: (x + k) * (x + i), {"lanes": "all", "vocab": range(1 << 100), "max_len": 120}),
    ],
)
def test_many_medium_parts_are_refused_before_any_is_built(part, options):
    total = sum(part(k) for k in range(1, 40))
    with pytest.raises(LimitError, match=f"limit of {limits.CIRCUIT_NODES:,}"):
        design_of(total, **{"vocab": range(1 << 24), "max_len": 100} | options)


@pytest.mark.parametrize(
    "part",
    [
        lambda k: aggregate(select(i, 0, "=="), x // (x % 7 + k)),
        lambda k: (x // (x % 7 + k)) * (i == 2),
        lambda k: (x + k) % rw.map(lambda at: 2 << at % 8, i),
        lambda k: (x + k) * i % 256,
    ],
    ids=["one lane is read", "one lane is kept", "powers of two", "constant factors"],
)
def test_logic_that_a_lane_does_not_need_is_not_held_against_it(part, monkeypatch):
    def cells():
        total = part(1) + part(2)
        return len(design_of(total, range(1 << 16), 64, lanes="all", multipliers=0).netlist.cells)

    needed = cells()
    monkeypatch.setattr(limits, "CIRCUIT_NODES", 3 * needed)
    assert cells() == needed


def test_values_that_share_a_hash_have_keys_that_do_not():
    alike = [k * (2**61 - 1) for k in range(1, 100)]
    atoms = [*alike, *(Fraction(k, 2) for k in alike), *((k, "a") for k in alike)]
    assert len({hash(identity(atom)) for atom in atoms}) == len(atoms)


def test_a_long_frame_is_no_trouble_for_a_small_circuit():
    total = aggregate(select(i, i, "<="), x, reduction="sum")
    assert design_of(total, range(1 << 24), MILLION).estimate.luts < 500


def test_a_kernel_under_the_limit_is_built_whole():
    design = design_of(EARLIER, range(1 << 24), max_len=600, optimise=False)
    assert len(design.netlist.timed) > 3 * 599
