"""A fixed transformer that runs any target of its class, loaded as an embedding."""

import raspwire.compiler.frontends.python as rw
from raspwire.compiler.library.universal.circuit import looped, unrolled
from raspwire.compiler.library.universal.loading import read_embedding, shipped_embedding
from raspwire.compiler.library.universal.machine import Machine

preset = rw.setting("preset", "")
defaults = read_embedding(shipped_embedding(preset))[0] if preset else Machine()
form = looped if rw.setting("looped", False) else unrolled
universal = form(defaults.as_set())
