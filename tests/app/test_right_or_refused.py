"""Files, options and values that tempt a reader into a wrong answer: each is right or refused."""

import io
import json
import os
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import raspwire as rw
from support.command_line import raspwire

BIG = 2**53 + 1
HUGE = 10**400 + 1
SHORT_ROWS = "".join(f"{number % 10}\n" for number in range(300))
SHORT_FRAMES = [[number % 10] for number in range(300)]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a program, by default one that gives back its tokens, beside the given files."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, program="result = tokens_asis;", **files):
        source = Path("main.py" if "import" in program else "main.rasp")
        source.write_text(program, encoding="utf-8")
        for suffix, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            Path(f"f.{suffix}").write_bytes(data)
        return raspwire("run", source, *arguments, "--json")

    return run


def table(run, text, vocab):
    options = ["--vocab", vocab] if vocab else []
    return run("--max-len", 8, *options, "--inputs", "f.csv", csv=text)


def assert_refused(done, cause):
    assert done.status == 2, done.stdout[:200]
    assert cause in done.json["error"]["message"]


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize(
    ("text", "vocab", "frames"),
    [
        (SHORT_ROWS + "3,1,2\n9,8\n", "0..255", [*SHORT_FRAMES, [3, 1, 2], [9, 8]]),
        (SHORT_ROWS + "3|1|2\n", None, [*SHORT_FRAMES, [3, 1, 2]]),
        (SHORT_ROWS.replace("\n", ";;\n") + "3;1;2\n", "0..9", [*SHORT_FRAMES, [3, 1, 2]]),
        ("a\n" * 300 + "a;bb\n", '["a", "bb"]', [["a"]] * 300 + [["a", "bb"]]),
        ("12\n" * 300 + "3,1\n", "0..9", [None] * 300 + [[3, 1]]),
        ('"3,1,2"\n"100,200"\n5\n', "0..255", [[3, 1, 2], [100, 200], [5]]),
        ('"1,200"\n"1,950"\n', "1000..9999", [[1200], [1950]]),
        ("5;1.200.300;1 200;1'200\n", "0..9999999", [[5, 1200300, 1200, 1200]]),
        ("5.000,1.000\n", "0..9999", [[5, 1]]),
        ("5.000;1.000\n0.000;2.000\n", "0..9999", [[5, 1], [0, 2]]),
        ("5;1.125\n", "[5, 1.125]", [[5, 1.125]]),
        ("Results of 2024\nn\n12\n9\n", "0..9999", [[12], [9]]),
        ("x\n1.5\n-2\n12\n", None, [[1.5], [-2], [12]]),
        ("0x10,0b11\n1,2\n", "0..255", [[16, 3], [1, 2]]),
        (
            'the,"cat\ndog",sat\n',
            '["the", "cat", "sat", "cat\\ndog"]',
            [["the", "cat\ndog", "sat"]],
        ),
        ('"a\r\n\r\nb",c\r\nc,c\r\n', '["c", "a\\n\\nb"]', [["a\n\nb", "c"], ["c", "c"]]),
        ('"\r","\n"\r\n', '["\\r", "\\n"]', [["\r", "\n"]]),
    ],
    ids=lambda value: repr(value)[-24:],
)
def test_no_cell_of_a_table_is_dropped_or_cut(run, text, vocab, frames):
    assert table(run, text, vocab).json["outputs"] == frames


@pytest.mark.parametrize("vocab", ["0..255", None])
@pytest.mark.parametrize(
    "text",
    [
        ",a,b,c\n0,30,10,20\n1,5,4,6\n",
        ",0,1,2\n0,30,10,20\n1,5,4,6\n",
        '"";"V1";"V2";"V3"\n"1";30;10;20\n"2";5;4;6\n',
        "Results\nindex,a,b,c\n0,30,10,20\n1,5,4,6\n",
    ],
)
def test_row_numbers_are_left_out_with_a_note(run, text, vocab):
    done = table(run, text, vocab)
    assert done.json["outputs"] == [[30, 10, 20], [5, 4, 6]]
    assert "numbers the rows" in done.stderr


def test_a_named_column_that_does_not_count_holds_tokens(run):
    assert table(run, "id,a\n7,1\n3,2\n", "0..9").json["outputs"] == [[7, 1], [3, 2]]
    assert table(run, ",0\n0,ab\n1,ba\n", "ab").json["outputs"] == [["a", "b"], ["b", "a"]]


@pytest.mark.parametrize(
    ("text", "vocab", "cause"),
    [
        ('"1,200"\n"950"\n', "0..9999", "1,200 is ambiguous"),
        ("12 500\n950\n", "0..99999", "12 500 is ambiguous"),
        ('"1,200,300"\n', None, "1,200,300 is ambiguous"),
        ("1.000\n950\n", "0..9999", "1.000 is ambiguous"),
        ("1.000\n950\n", None, "1.000 is ambiguous"),
        ("5;1.000;7\n", "0..9999", "1.000 is ambiguous"),
        ("5;2.000;7\n", "0..255", "2.000 is ambiguous"),
        ("5;1.250;7\n", None, "1.250 is ambiguous"),
        ("2.000\t1.000\n", "0..9999", "2.000 is ambiguous"),
        ('5,"1,000"\n', "0..255", "1,000 is ambiguous"),
        ("5,12,050\n", "0..99999", "12 before 050 is ambiguous"),
        (",a,b\n7,1,2\n3,5,4\n", "0..9", "first column is ambiguous"),
        ("NaN,NaN\n1,2\n", "0..9", "'NaN' is not a number"),
        ("$5,$6\n1,2\n", "0..9", "'$5' is not a number"),
        ('1\n"2\n3\n', "0..9", "never closed"),
        ("n\nabout 12\n9\n", "0..99", "'about' is not a number"),
        ("n\n#DIV/0!\n9\n", "0..99", "'#DIV/0!' is not a number"),
        ("a,\n", '["a", ""]', "cell 2 is empty"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(run, text, vocab, cause):
    assert_refused(table(run, text, vocab), cause)


def test_a_missing_value_in_one_column_is_noted(run):
    done = table(run, '1\n""\n2\n', "0..9")
    assert done.json["outputs"] == [[1], [2]] and "line 2 of f.csv as empty" in done.stderr


def test_a_table_may_come_through_a_pipe(run):
    os.mkfifo("pipe.csv")
    text = SHORT_ROWS + "3;1\n"
    threading.Thread(target=Path("pipe.csv").write_text, args=[text], daemon=True).start()
    done = run("--vocab", "0..9", "--max-len", 2, "--inputs", "pipe.csv")
    assert done.json["outputs"] == [*SHORT_FRAMES, [3, 1]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("5;1.000;7", "ambiguous"),
        ("5 1.000 7", "ambiguous"),
        ("5;1 200;7", "ambiguous"),
        ("5, 1,200, 7", "ambiguous"),
        ("5 1\N{NO-BREAK SPACE}200", "ambiguous"),
        ("1,000", "ambiguous"),
        ("3,,2", "missing"),
    ],
)
def test_a_doubtful_line_is_refused_with_its_cause(run, line, cause):
    assert_refused(run("--vocab", "0..9999", "--max-len", 8, line), cause)


def test_quoted_numbers_in_a_json_file_are_numbers_where_the_tokens_are(run):
    options, file = ("--max-len", 2, "--inputs", "f.jsonl"), f'["{BIG}", "1"]'
    assert run("--vocab", f"0..{BIG}", *options, jsonl=file).json["outputs"] == [[BIG, 1]]
    assert run(*options, jsonl=file).json["outputs"] == [[str(BIG), "1"]]


def test_the_first_items_of_a_json_list_do_not_decide_the_rest(run):
    document = json.dumps(["a"] * 2000 + ["ab"])
    done = run("--vocab", "ab", "--max-len", 2, "--inputs", "f.json", json=document)
    assert done.json["outputs"] == [["a"]] * 2000 + [["a", "b"]]


@pytest.mark.parametrize(
    ("vocab", "tokens"),
    [
        ("0..0xFF", range(256)),
        ("-0b11..0o17", range(-3, 16)),
        ("1_000 .. 1_024", range(1000, 1025)),
        ("00..09", range(10)),
        (f"{10**75}..{10**75 + 3}", range(10**75, 10**75 + 4)),
        *[(text, tuple(text)) for text in ["0123456789+-.", "+-*/", "ab-c", "01", "()[]", "ab."]],
        ('["0", "-", "2", "5"]', ("0", "-", "2", "5")),
    ],
)
def test_a_vocabulary_is_the_same_on_every_path(run, vocab, tokens):
    frame = [tokens[0], tokens[-1]]
    assert run("--vocab", vocab, "--max-len", 2, json.dumps(frame)).json["outputs"] == [frame]
    program = f"# --vocab {vocab} --max-len 2\nresult = tokens_asis;"
    assert run(json.dumps(frame), program=program).json["outputs"] == [frame]
    assert rw.load("main.rasp").problem.vocabulary.values == tokens
    assert rw.program(rw.tokens, vocab=vocab, max_len=2).problem.vocabulary.values == tokens


@pytest.mark.parametrize(
    "vocab",
    [
        *["0-255", "-128-127", "0x00-0xFF", "0\N{EN DASH}255", "0...255", "0…255", "0..", "..9"],
        *["0 255", "00-FF", "0<=x<256", "0 through 9", "a to z", "1-10k", "0-N", "0\u20259"],
        *["0..=255", "0..<256", "0:255", "0..2^8", "0..1e3", "0.0..1.0", "0..9..2", "{0..9}"],
        *[
            "range(256)",
            "(0,255)",
            "0,1,2",
            "a..z",
            "a-z",
            "[a-z]",
            "A-Za-z0-9",
            "\N{MINUS SIGN}4..4",
        ],
    ],
)
def test_what_looks_like_a_range_is_never_characters(run, vocab):
    assert_refused(run(f"--vocab={vocab}", "--max-len", 2, "0"), "looks like a range")
    program = f"# --max-len 2 --vocab '{vocab}'\nresult = tokens;"
    assert_refused(run("0", program=program), "looks like a range")
    with pytest.raises(rw.RaspwireError, match="looks like a range"):
        rw.program(rw.tokens, vocab=vocab, max_len=2)


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (BIG, str(BIG)),
        (BIG, f"{BIG}.0"),
        (-BIG, "-9.007199254740993e15"),
        (10**30, "1e30"),
        (2**70, repr(2.0**70)),
        (HUGE, str(HUGE)),
        (HUGE, f"{HUGE}.00"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_an_integer_is_exact_in_every_file_and_argument(run, number, text):
    files = {"csv": f"{text},1", "txt": f"{text} 1", "json": f"[[{text}, 1]]"}
    files["jsonl"] = f"[{text}, 1]"
    inputs = [["--inputs", f"f.{suffix}"] for suffix in files] + [[f"{text},1"], [f"[{text},1]"]]
    for vocab in (f"--vocab=-{HUGE}..{HUGE}", f"--vocab=[{text}, 1]", "--min-len=1"):
        for given in inputs:
            assert run(vocab, "--max-len", 2, *given, **files).json["outputs"] == [[number, 1]]


@pytest.mark.parametrize(
    ("number", "dtype", "vocab"),
    [
        (BIG, "int64", f"0..{BIG}"),
        (2**64 - 1, "uint64", f"0..{2**64}"),
        (2**30, "float32", None),
        (2**24, "float32", f"[{2**24}, {2**24 + 1}, {HUGE}]"),
        (int(np.longdouble(BIG)), "longdouble", f"0..{BIG}"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_an_integer_is_exact_in_an_array(run, number, dtype, vocab):
    options = ["--vocab", vocab] if vocab else []
    done = run(*options, "--inputs", "f.npy", npy=npy(np.array([number], dtype)))
    assert done.json["outputs"] == [[number]]


@pytest.mark.parametrize(
    ("shape", "text"), [("()", str(BIG)), ("()", f"{BIG}.0"), ("(2,)", f"[{BIG}, 0.0]")]
)
def test_an_integer_is_exact_as_a_parameter(run, shape, text):
    element = "" if shape == "()" else "[0]"
    program = (
        f'import raspwire as rw\nr = rw.parameter("k", {shape}, 0, 2**60){element} + rw.tokens'
    )
    done = run("--load", "f.json", "[0]", program=program, json=f'{{"k": {text}}}')
    assert done.json["outputs"] == [[BIG]]


def test_an_integer_is_exact_as_a_setting_and_as_a_stop_token(run):
    program = "k = 0; r = tokens_int + k;"
    assert run("--set", f"k={HUGE}", "[1]", program=program).json["outputs"] == [[HUGE + 1]]
    program = 'import raspwire as rw\nr = rw.tokens + rw.setting("k", 0.5)'
    assert run("--set", f"k={BIG}", "[0]", program=program).json["outputs"] == [[BIG]]
    options = "--vocab", f"0..{2 * BIG}", "--max-len", 1, "--generate", 5, "--stop", f"{BIG}.0"
    done = run(*options, f"[{BIG - 2}]", program="r = tokens_int + 1;")
    assert done.json["outputs"] == [[BIG - 1, BIG]]


@pytest.mark.parametrize(
    ("expression", "token", "value"),
    [
        ("10^tokens_int", 5000, 10**5000),
        ("-(2^tokens_int)", 65_000, -(2**65_000)),
        ("aggregate(full_s, tokens_int)", BIG, BIG),
        ("10^tokens_int / 2", 400, 5 * 10**399),
    ],
    ids=["5000 digits", "65000 bits", "a mean", "a quotient"],
)
def test_a_huge_whole_result_is_printed_exactly(run, expression, token, value):
    frame = f"[{token}, {token}]"
    assert run(frame, program=f"r = {expression};").json["outputs"] == [[value] * 2]
    assert json.loads(raspwire("run", "main.rasp", frame).stdout) == [value] * 2


@pytest.mark.parametrize(
    ("program", "token", "cause"),
    [
        ("r = 10^tokens_int / 3;", 400, "1024 bits"),
        ("r = 0.5 - 2^tokens_int;", 2000, "1024 bits"),
        ("r = 3^tokens_int;", 60_000, "20000 digits"),
        ("d = {k * (2^61 - 1): 1 for k in range(30000)}; r = tokens_int + d[0];", 0, "same hash"),
        ("d = {1 / 2 - k * (2^61 - 1): k for k in range(999)}; r = d[tokens_int];", 0, "same hash"),
    ],
)
def test_a_value_that_is_too_much_is_refused(run, program, token, cause):
    assert_refused(run(f"[{token}]", program=program), cause)


@pytest.mark.parametrize("suffix", ["json", "jsonl", "csv", "txt"])
@pytest.mark.parametrize("number", ["9" * 20_001, "1e99999"], ids=["digits", "exponent"])
def test_a_number_that_is_too_long_is_refused(run, suffix, number):
    files = {suffix: f"[1,{number}]" if "json" in suffix else f"1,{number}"}
    done = run("--vocab", "0..9", "--max-len", 2, "--inputs", f"f.{suffix}", **files)
    assert_refused(done, f"{sys.get_int_max_str_digits()} digits")


@pytest.mark.parametrize("stop", [(), ("--stop", 77)])
@pytest.mark.parametrize("step", ["tokens_int + 1", "selector_width(select(indices, indices, <))"])
def test_a_generation_that_cannot_finish_is_refused_early(run, monkeypatch, step, stop):
    monkeypatch.setattr("raspwire.compiler.reference.evaluator.TRIAL_OPERATIONS", 10**7)
    options = "--vocab", "0..9", "--max-len", 2, "--generate", 100_000, *stop
    assert_refused(run(*options, "[0]", program=f"next = ({step}) % 10;"), "reference's limit")


@pytest.mark.parametrize(
    "vocab",
    ["[\u201ca\u201d, \u201cb\u201d]", "[.5, 1]", "[True, False]", '{"a", "b"}', "('a', 'b')"],
)
def test_a_list_that_is_not_json_is_never_characters(run, vocab):
    assert_refused(run("--vocab", vocab, "--max-len", 2, "a"), "not valid JSON")


@pytest.mark.parametrize("heading", [",Unnamed: 0", "Unnamed: 0.1,Unnamed: 0"])
def test_row_numbers_that_were_saved_twice_are_never_tokens(run, heading):
    done = run("--inputs", "f.csv", csv=f"{heading},a,b\n0,0,5,6\n1,1,7,8\n")
    assert_refused(done, "saved twice")
