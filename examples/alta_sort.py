"""In ALTA: sorts by exchanging neighbours, odd and even pairs in turn, until all are in order."""

from framework import program_builder as pb


def build(tokens=8, positions=16):
    variables = {
        "value": pb.input_var(tokens),
        "faces_right": pb.position_var(2, init_fn=lambda position: position % 2),
        "in_order": pb.var(2, default=1),
    }
    heads = {"left": pb.v_relative("value", -1), "right": pb.v_relative("value", 1)}

    # At either end of the frame a head has no value, so the rules that read it do not apply.
    x = pb.MLPBuilder(variables, heads)
    for faces_right in x.get("faces_right"):
        x.set("faces_right", 1 - faces_right)
        for value, other in x.get("value", "right" if faces_right else "left"):
            x.set("value", min(value, other) if faces_right else max(value, other))
    for value, right in x.get("value", "right"):
        x.set("in_order", int(value <= right))

    return pb.program_spec_from_rules(
        variables=variables,
        heads=heads,
        rules=x.rules,
        output_name="value",
        input_range=tokens,
        position_range=positions,
        halt=pb.halt_spec("in_order"),
    )
