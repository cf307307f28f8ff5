"""Kept results and endless frames through a UART's board top. test_udp.py has Ethernet's."""

import pytest

from support.builds import built, skip_routing
from support.command_line import raspwire

SHARES = "# --vocab 0..7\nhigh = tokens_int > 3; share = round(12 / tokens_int);"
FRAMES = ["1,2", "4", "4,1", "1,6,2,4", "0,5", "7,7,7,7"]
KEPT = {"last": [[6], [3], [12], [3], None, [2]], "high": [[], [3], [3], [2, 3], None, [2] * 4]}


@pytest.mark.parametrize(
    ("emit", "options"),
    [
        ("high", "--max-len 4"),
        ("last", "--max-len 4 --lanes all"),
        pytest.param("high", "--max-len 4 --lanes all", marks=pytest.mark.slow),
        pytest.param("last", "--max-len 4 --fold 2", marks=pytest.mark.slow),
    ],
)
def test_a_frame_gives_one_result_or_few_or_none(tmp_path, monkeypatch, emit, options):
    skip_routing(monkeypatch)
    (source := tmp_path / "shares.rasp").write_text(SHARES)
    built(tmp_path / "out", source, "--emit", emit, *options.split())
    done = raspwire("send", tmp_path / "out", "--virtual", "--check", "--json", *FRAMES)
    assert (done.status, done.json["outputs"]) == (0, KEPT[emit])
    assert done.json["counters"] == {"frames": 6, "errors": 1, "drops": 0}
