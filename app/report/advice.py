"""What to try on the costliest statement."""

from raspwire.compiler.interface.hardware import Hardware
from raspwire.compiler.target.chips import Target
from raspwire.report.costs import StatementCost


def advice(cost: StatementCost, hardware: Hardware, target: Target) -> list[str]:
    kernels = cost.kernels
    found = []
    if not hardware.optimise:
        found.append("Drop --no-opt, which keeps every selector on the general pairwise kernel.")
    if not hardware.is_serial:
        found.append("It is laid out for every position: --lanes 1 shares one copy between them.")
    elif hardware.lanes != 1:
        found.append(f"It is laid out for each of {hardware.lanes} lanes: fewer would take less.")
    if "pairwise" in kernels:
        found.append("It compares each query with every key.")
        if hardware.is_serial:
            found.append(
                "On long frames, a higher --fold K takes K clocks a token, and shares each "
                "comparator between K keys."
            )
    if kernels.keys() & {"sort", "merge sort"}:
        found.append("A sort grows with --max-len and with the bits of a token: lower either.")
    if "key table" in kernels:
        found.append("A table of keys doubles with each bit of the key: narrow it if you can.")
    if "divider" in kernels:
        found.append(
            "A divider has a stage for each bit of its quotient. Ask for fewer fraction bits, or "
            "compare the ratio as it is, which needs no divider."
        )
    if "multiplier" in kernels:
        found.append("Narrow the factors with fixed(), or share multipliers with a higher --fold.")
    if "ROM" in kernels:
        found.append("A table doubles with each bit of its operands: round or narrow them first.")
    if kernels["scan"] > 1:
        found.append("It has an accumulator for each value of a key or element of a vector.")
    if cost.waiting.weight(target) > cost.usage.weight(target) / 2:
        found.append(
            "Most of it is delay lines, which a lower --clock shortens, as does a lower --max-len "
            "if the program looks ahead."
        )
    return found or ["Its cost follows its widths, which --vocab and --max-len decide."]
