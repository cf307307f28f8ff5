"""microGPT completes a name: raspwire run microgpt.py --set weights=FILE 26

FILE is JSON, with a matrix of outputs x inputs under each name below. The tokens are the letters,
and then one that starts and ends a name. With --max-len, a prompt can have letters after it.
"""

import json
from pathlib import Path

import raspwire as rw
from raspwire.toolkit import Model, Tensor

if not (file := rw.setting("weights", "")):
    raise rw.RaspwireError("microGPT has no weights", "give --set weights=FILE")
w = json.loads(Path(file).read_bytes())

x = (Tensor.of_tokens(w["wte"]) + Tensor.of_positions(w["wpe"])).rms_norm()
y = x.rms_norm()
queries, keys, values = (y.linear(w[f"layer0.attn_w{part}"]) for part in "qkv")
x += queries.attend(keys, values, heads=4, causal=True).linear(w["layer0.attn_wo"])
x += x.rms_norm().linear(w["layer0.mlp_fc1"]).activate("relu").linear(w["layer0.mlp_fc2"])

model = Model(
    x.linear(w["lm_head"]),
    bits=rw.setting("bits", 12),
    weight_bits=rw.setting("weight_bits", 8),
    cache_bits=rw.setting("cache_bits", 8),
)
prompt = rw.program(rw.tokens, vocab=range(len(w["wte"])), max_len=1)
name = rw.generate(prompt, model.argmax, steps=len(w["wpe"]) + 1 - prompt.problem.max_len)
