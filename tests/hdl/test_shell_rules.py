"""The shell's rules, proved for every sequence of inputs of any length."""

import inspect

import pytest

import raspwire as rw
from raspwire.hdl import shell
from support.circuits import design_of
from support.shell_rules import RULES, broken_rule

x, i = rw.tokens, rw.indices
AHEAD = rw.Vector([x, rw.aggregate(rw.select(i, i + 1, "=="), x)])
CORES = {
    "causal": (x, {}),
    "causal, folded": (x, {"fold": 3}),
    "look-ahead": (AHEAD, {}),
    "look-ahead, folded": (AHEAD, {"fold": 3}),
    "all lanes": (x, {"lanes": "all", "min_len": 3}),
    "all lanes, folded": (x, {"lanes": "all", "min_len": 3, "fold": 2}),
    "two lanes": (x, {"lanes": 2, "checked": False}),
    "two lanes, early skid": (x * 255, {"lanes": 2, "checked": False}),
    "the last kept": (x, {"emit": "last"}),
    "some kept": (x, {"emit": x == 1}),
    "some kept, folded": (x, {"emit": x == 1, "fold": 2}),
}


def broken(core, shell_class=shell.Shell, rules=RULES):
    output, options = CORES[core]
    design = design_of(output, "0..1", max_len=3, **options)
    assert design.netlist.streams.gapless == (output is AHEAD)
    assert bool(design.netlist.early_skid) == ("early" in core)
    return broken_rule(shell_class(design.netlist, design.interface, []), design, rules)


@pytest.mark.parametrize("core", CORES)
def test_the_rules_hold_for_ever(core):
    assert broken(core) is None


@pytest.mark.parametrize(
    ("core", "old", "new", "rule"),
    [
        ("causal", "valid.eq(self.i.valid)", "valid.eq(1)", "invented"),
        ("causal", "Mux(spare_is_full, spare, result)", "result", "out of order"),
        ("causal", "with m.If(moves):", "with m.If(moves | ~push):", "not held"),
        ("causal", "room.eq(will_have_room)", "room.eq(1)", "overfull"),
        ("causal", "room.eq(will_have_room)", "room.eq(will_have_room & self.o.ready)", "stuck"),
        ("look-ahead", "will_have_room & ~will_starve", "will_have_room", "out of order"),
        ("look-ahead", '~self.i.valid & ~ports["end"]', "~self.i.valid", "stuck"),
        ("look-ahead, folded", "room & (due | starved)", "room", "out of order"),
        ("two lanes", "self.i.valid & self.i.ready", "self.i.valid", "invented"),
        ("two lanes, early skid", "Mux(room, value, spare)", "value", "out of order"),
        ("the last kept", "valid &= Cat(last, *keep).any()", "pass", "invented"),
        ("some kept", "Cat(last, *keep).any()", "Cat(*keep).any()", "stuck"),
        ("some kept", "Cat(last, *keep).any()", "last", "out of order"),
    ],
)
def test_a_planted_fault_breaks_a_rule(core, old, new, rule):
    source, module = inspect.getsource(shell), {}
    assert source.count(old) == 1
    exec(source.replace(old, new), module)
    assert broken(core, module["Shell"], [rule]) == rule
