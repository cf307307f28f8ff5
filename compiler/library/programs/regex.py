# --vocab bytes --max-len 2048
"""1 wherever a match of --set pattern=... ends: by default, of an IPv4 address."""

import raspwire as rw
from raspwire.compiler.library.patterns import ends_of_matches

pattern = rw.setting("pattern", r"([0-9]{1,3}\.){3}[0-9]{1,3}")
matched = ends_of_matches(pattern, rw.vocab(), rw.setting("anchored", False))
