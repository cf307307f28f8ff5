import re
import subprocess
import sys
from pathlib import Path

import pytest

import raspwire as rw
from raspwire import raspl

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = "".join((DOCS / page).read_text("utf-8") for page in ("python.md", "dialects.md"))


@pytest.mark.parametrize("module", [rw, raspl], ids=["raspwire", "raspl"])
def test_every_public_name_exists_and_is_in_the_manual(module):
    for name in module.__all__:
        assert getattr(module, name) is not None
        assert re.search(rf"`(rw\.)?{name}\b", MANUAL), name
    assert not hasattr(module, "no_such_name")


def test_importing_loads_no_heavy_library():
    heavy = "{'amaranth', 'cocotb', 'lark', 'scipy', 'tracr'}"
    code = f"import sys, raspwire; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
