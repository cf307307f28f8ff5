import json
from dataclasses import asdict

import pytest

import raspwire as rw
from raspwire.boards.routing import PathStep
from raspwire.report.explanation import Explanation
from raspwire.report.routed import trace
from support.builds import SMALL_SORT, built, skip_routing
from support.command_line import raspwire

HISTOGRAM = ("lib:histogram", "--vocab", "0..255", "--max-len", "32")


def explained(*arguments):
    done = raspwire("explain", *arguments, "--json")
    assert done.status == 0, done.stderr
    return done.json | {"rows": {row["name"]: row for row in done.json["statements"]}}


def source(tmp_path, text, suffix=".rasp"):
    path = tmp_path / f"program{suffix}"
    path.write_text(text, encoding="utf-8")
    return path


def test_each_statement_has_its_line_range_width_and_kernel():
    rows = explained("lib:dyck1", "--max-len", "20")["rows"]
    depth = rows["depth"]
    assert (depth["file"], depth["line"], depth["kind"]) == ("lib:dyck1", 8, "s-op")
    assert depth["source"].startswith("depth = aggregate_sum(")
    assert (depth["range"], depth["bits"], depth["kernel"]) == ("-20..20", 6, "scan")
    assert (rows["so_far"]["kind"], rows["so_far"]["kernel"]) == ("selector", "scan, in depth")
    assert sorted(rows["verdict"]["range"].split()) == ['"F"', '"P"', '"T"']


@pytest.mark.parametrize(
    ("selector", "kernel"),
    [
        ("select(indices + 2, indices, ==)", "shift"),
        ("select(indices, tokens_asis, ==)", "gather"),
        ("select(indices, indices, <=)", "scan"),
        ("select(tokens_asis, tokens_asis, <)", "pairwise"),
    ],
)
def test_the_kernel_follows_the_selector(tmp_path, selector, kernel):
    path = source(tmp_path, f"s = {selector};\ny = aggregate_sum(s, tokens_asis);")
    options = (path, "--vocab", "0..63", "--max-len", "6")
    assert kernel in explained(*options)["rows"]["y"]["kernel"]
    assert "pairwise" in explained(*options, "--no-opt")["rows"]["y"]["kernel"]


LONG = """x = tokens_int;
so_far = select(indices, indices, <=);
line = selector_width(so_far and select(x, 10, ==));
wide = x * 65536 + line * 256 + shift(x, 1, 0);
y = {};"""


@pytest.mark.parametrize(
    ("statement", "kernel"),
    [
        ("selector_width(so_far and select(x, x, ==))", "key table"),
        ("selector_width(select(x, x, ==))", "group total, key table"),
        ("selector_width(so_far and select(line, line, ==))", "segmented scan"),
        ("aggregate_max(so_far and select(indices + 50, indices, >), x)", "window"),
        ("sort(x, x)", "merge sort"),
        ("sort(x, x) if indices < 3 else 0", "partial sort"),
    ],
)
def test_the_kernels_for_long_frames_are_named(tmp_path, statement, kernel):
    path = source(tmp_path, LONG.format(statement))
    row = explained(path, "--vocab", "0..255", "--max-len", "1000")["rows"]["y"]
    assert (sorted(row["kernel"].split(", ")), row["obstacles"]) == (kernel.split(", "), [])


@pytest.mark.parametrize(
    ("statement", "cause", "remedy"),
    [
        ("selector_width(select(wide, wide, ==))", "bits", "fewer bits"),
        ("selector_width(select(wide, wide, <))", "by order", "for equality"),
        (
            "aggregate_max(select(indices, x, <) and select(indices, line, >), x)",
            "no fixed window",
            "window",
        ),
    ],
)
def test_a_pairwise_selector_says_what_is_in_its_way(tmp_path, statement, cause, remedy):
    path = source(tmp_path, LONG.format(statement))
    options = path, "--vocab", "0..255", "--max-len", "40"
    (obstacle,) = explained(*options)["rows"]["y"]["obstacles"]
    assert cause in obstacle and remedy in obstacle
    page = tmp_path / "page.html"
    assert "is pairwise:" in raspwire("explain", *options, "--html", page).stdout
    assert cause in page.read_text()


def test_a_ratio_has_a_range_though_it_is_no_single_word(tmp_path):
    path = source(tmp_path, "mean = aggregate(select(indices, indices, <=), tokens_asis);")
    row = explained(path, "--vocab", "2..5", "--max-len", "4")["rows"]["mean"]
    assert row["range"].endswith("..5")
    assert row["bits"] == (20).bit_length() + (4).bit_length()


def test_the_elements_of_a_vector_share_a_row(tmp_path):
    text = "import raspwire as rw\nv = rw.Vector([rw.tokens * k for k in (3, 5, 7)])"
    row = explained(source(tmp_path, text, ".py"), "--vocab", "0..9", "--max-len", "2")["rows"]["v"]
    assert (row["range"], row["elements"], row["bits"]) == ("0..63", 3, 6)


@pytest.mark.parametrize(
    "arguments",
    [
        ("lib:dyck",),
        ("lib:reverse", "--max-len", "300", "--family", "ice40"),
        (*SMALL_SORT, "--lanes", "all"),
        ("lib:inverse3", "--vocab=-4..4", "--fold", "2", "--set", "frac_bits=4"),
        (*SMALL_SORT[1:], "lib:histogram", "--no-opt"),
        ("lib:dyck1", "--max-len", "8", "--generate", "3", "--vocab", "()TFP"),
    ],
    ids=lambda arguments: " ".join(arguments),
)
def test_the_rows_add_up_to_the_estimate(arguments):
    report = explained(*arguments)
    parts = [report["overhead"], *(row["estimated"] for row in report["statements"])]
    for kind in ("luts", "ffs", "brams", "dsps"):
        assert sum(part[kind] for part in parts) == pytest.approx(
            report["estimated"][kind], abs=0.6
        )


def test_the_wait_for_a_whole_frame_is_charged_to_the_line_that_looks_ahead(tmp_path):
    path = source(
        tmp_path, "x = tokens_asis * 3 % 7;\ny = load_from_location(x, length - 1 - indices);"
    )
    report = explained(path, "--vocab", "0..99", "--max-len", "50")
    assert report["rows"]["x"]["latency"] <= 5
    assert 49 <= report["rows"]["y"]["latency"] < report["latency"]


@pytest.mark.parametrize(
    ("before", "words", "after"),
    [
        (HISTOGRAM, "--fold", (*HISTOGRAM, "--fold", "16")),
        ((*SMALL_SORT, "--no-opt"), "Drop --no-opt", SMALL_SORT),
        ((*SMALL_SORT, "--lanes", "all"), "--lanes 1", SMALL_SORT),
        (SMALL_SORT, "--max-len", (*SMALL_SORT, "--max-len", "3")),
    ],
    ids=["fold", "optimise", "lanes", "length"],
)
def test_taking_the_advice_saves_area(before, words, after):
    first, second = explained(*before), explained(*after)
    assert words in " ".join(first["advice"])
    size = [r["estimated"]["luts"] + r["estimated"]["ffs"] for r in (first, second)]
    assert size[1] < size[0]


def test_the_text_names_the_costliest_line_and_says_that_figures_are_estimates():
    text = raspwire("explain", "lib:dyck").stdout
    assert "Costliest: pending at lib:dyck:20" in text
    assert "lib:dyck:20: pending = aggregate_rightmost(" in text
    assert "Estimated for ecp5, before synthesis" in text


def test_a_source_cannot_steer_the_terminal(tmp_path):
    path = source(tmp_path, "y = tokens_asis + 1;  # \x1b[2J\u202e")
    done = raspwire("explain", path, "--vocab", "0..3", "--max-len", "2")
    assert r"\x1b[2J\u202e" in done.stdout
    assert "\x1b" not in done.stdout


def test_a_program_that_is_only_wires_has_no_costliest_line():
    circuit = rw.compile(rw.program(rw.tokens, vocab="0..3", max_len=2))
    report = Explanation(circuit.design).to_json()
    assert (report["costliest"], report["advice"]) == (None, [])
    assert report["estimated"] == asdict(circuit.estimate)


def test_a_path_is_traced_through_the_names_that_synthesis_makes():
    explanation = Explanation(rw.compile(rw.load("lib:dyck1")).design)
    core = "socket.core."
    steps = [
        PathStep("clk-to-q", f"{core}depth_running_sum_s1_SB_DFFE_Q_3_LC", 0.5),
        PathStep("routing", f"{core}depth_running_sum_s1_choice[2]", 0.75),
        PathStep("routing", "$nextpnr_ICESTORM_LC_8$I3", 0.25),
        PathStep("logic", f"{core}failed_running_max_s2_to_s4_2_TRELLIS_FF_Q_DI_LUT4_Z", 0.25),
        PathStep("routing", f"{core}spare_is_full_SB_LUT4_I0_O", 2.0),
        PathStep("setup", "link.serial.depth_SB_DFF_Q_LC", 0.125),
    ]
    path = trace(steps, explanation)
    assert [[s.line for s in segment.statements] for segment in path] == [[8], [9], [], []]
    assert [(s.logic_ns, s.routing_ns) for s in path] == [(0.5, 1), (0.25, 0), (0, 2), (0.125, 0)]
    assert path[-1].owner == "link"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((*SMALL_SORT, "1,2"), "only the page shows a sample"),
        ((*SMALL_SORT, "--html", "page.html", "1,99"), "99 at position 1 is not in the vocab"),
        ((*SMALL_SORT, "--html", "."), "cannot write"),
        ((".",), "there is no design.json"),
        ((".", "--fold", "2"), "the options that made it"),
    ],
)
def test_bad_input_is_refused(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    done = raspwire("explain", *arguments)
    assert done.status == 2
    assert cause in done.stderr


def test_a_build_of_another_design_is_explained_with_a_warning(tmp_path, monkeypatch):
    skip_routing(monkeypatch)
    built(tmp_path, *SMALL_SORT)
    manifest = json.loads((tmp_path / "design.json").read_text())
    (tmp_path / "design.json").write_text(json.dumps(manifest | {"design_id": "0" * 16}))
    assert "no longer compiles to the design" in raspwire("explain", tmp_path).stderr


@pytest.mark.slow
def test_a_real_critical_path_leads_to_the_slow_line(tmp_path):
    text = "x = tokens_asis;\nshifted = shift(x, 1, 0);\ntotal = x * shifted * x % 1021;"
    path, folder = source(tmp_path, text), tmp_path / "build"
    problem = (path, "--vocab", "0..63", "--max-len", "4", "--multipliers", "0", "--clock", "12")
    made = built(folder, *problem, board="icebreaker")
    routed = explained(folder, "--html", tmp_path / "page.html")["routed"]
    assert routed["resources"] == made["resources"]
    delays = [step["logic_ns"] + step["routing_ns"] for step in routed["critical_path"]]
    assert 1000 / sum(delays) == pytest.approx(made["fmax_mhz"], rel=0.02)
    assert routed["critical_path"][delays.index(max(delays))]["places"] == ["program.rasp:3"]
    assert "Critical path" in (tmp_path / "page.html").read_text(encoding="utf-8")
