"""Waveforms, reports and errors are to name a model's tensors, not the lines that built them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from raspwire.compiler.errors import Location
from raspwire.compiler.frontends.python.sops import node_of
from raspwire.compiler.frontends.tensors.circuits import Stored
from raspwire.compiler.graph.nodes import Node
from raspwire.compiler.traversal import post_order


def label(tensors: Mapping[str, Stored], place: Location, given: Sequence[Node] = ()) -> None:
    """What leads from the `given` nodes to a tensor gets `place`, with its name as the text."""
    done = set(post_order(given, lambda node: node.args))
    for name, (vector, _) in tensors.items():
        roots, location = list(map(node_of, vector)), replace(place, text=name)
        # Only the channel may be a number after an underscore, or reports would merge two tensors.
        stem = re.sub(r"_+(?=\d)", "", re.sub(r"\W", "_", name))
        for number, root in enumerate(roots):
            root.name = f"{stem}_{number}"
        for node in post_order(roots, lambda node: () if node in done else node.args):
            if node not in done and node.location is not None:
                node.location = location
            done.add(node)
