"""The files in exports/ are from tests/data/models/make_exports.py."""

import json
import random
import shutil

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import raspwire as rw
from raspwire.compiler.frontends.options import SourceOptions
from raspwire.compiler.frontends.sources import source_files
from support.command_line import raspwire
from support.models import FOLDER

EXPORTS = FOLDER / "exports"
FILES = sorted(path.stem for path in EXPORTS.glob("*.onnx"))


def stored(name):
    return dict(np.load(EXPORTS / f"{name.rpartition('_')[0]}.npz"))


def calibration(folder, name):
    np.save(folder / "frames.npy", stored(name)["calibration"])
    return folder / "frames.npy"


def load(folder, name, **options):
    settings = {"calibration": calibration(folder, name)}
    return rw.load(EXPORTS / f"{name}.onnx", settings=settings, **options)


def graph_file(folder, body, inputs="float[1,4,2] x", opset=20, **constants):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "mine" : 1]>'
    model = onnx.parser.parse_model(f"{header} g ({inputs}) => (float[] y) {{ {body} }}")
    model.graph.initializer.extend(numpy_helper.from_array(x, k) for k, x in constants.items())
    onnx.save(model, folder / "m.onnx")
    return folder / "m.onnx"


def test_there_are_nine_kinds_from_both_exporters():
    assert len(FILES) == 18


@pytest.mark.parametrize("name", FILES)
def test_an_export_gives_what_onnxruntime_does(tmp_path, name):
    program, data = load(tmp_path, name), stored(name)
    frames, wanted = data["inputs"].tolist(), data["outputs"]
    floats = np.array([program.layout.float_result(frame, None) for frame in frames])
    assert floats.shape == wanted.shape and abs(floats - wanted).max() < 1e-5
    fixed = np.array(rw.run(program, frames).outputs)
    assert fixed.shape == wanted.shape and abs(fixed - wanted).max() < 0.02 * abs(wanted).max()


def test_spelled_out_operations_become_whole_ones(tmp_path):
    for name, wanted in [
        ("gpt_script", "3 norm"),
        ("bert_script", "1 gelu"),
        ("llama_dynamo", "1 silu"),
    ]:
        done = raspwire("run", EXPORTS / f"{name}.onnx", "--max-len=6", "1,2,3,4,5,6")
        assert done.status == 0 and wanted in done.stderr


def test_shorter_frames_are_taken_only_where_the_graph_says_what_they_give(tmp_path):
    frame = stored("series_script")["inputs"][0, :3].tolist()
    assert rw.run(load(tmp_path, "series_dynamo"), [frame]).status == ["ok"]
    assert rw.run(load(tmp_path, "series_script"), [frame]).status == ["error"]
    with pytest.raises(rw.RaspwireError, match="exactly 6"):
        load(tmp_path, "series_script", max_len=3)
    data = stored("llama_script")
    (prefix,) = rw.run(load(tmp_path, "llama_script", max_len=3), [data["inputs"][0, :3]]).outputs
    assert abs(prefix - data["outputs"][0, :3]).max() < 0.05


def test_a_length_that_went_into_a_constant_is_noticed(tmp_path):
    body = "s = ReduceSum<keepdims=0>(x, axis) y = Mul(s, share)"
    file = graph_file(tmp_path, body, "float[1,N,2] x", axis=np.array([1]), share=np.float32(0.2))
    assert rw.load(file, max_len=5, settings={"input_range": 1}).problem.min_len == 5


@pytest.mark.parametrize("inputs", ["float[1,3] x", "float[B,3] x", "float[5,3] x"])
def test_a_model_without_positions_takes_one_row_for_a_frame(tmp_path, inputs):
    file = graph_file(tmp_path, "y = MatMul(x, c)", inputs, c=np.eye(3, 2, 1, np.float32))
    assert rw.run(rw.load(file, settings={"input_range": 4}), [[1, 2, 3]]).outputs == [(0, 1)]


def test_a_pooled_classifier_names_one_class_for_each_frame(tmp_path):
    data = stored("class_token_script")
    np.savez(tmp_path / "e.npz", inputs=data["inputs"], outputs=data["outputs"])
    command = "run", EXPORTS / "class_token_script.onnx", "--expect", tmp_path / "e.npz", "--json"
    command += ("--set", f"calibration={calibration(tmp_path, 'class_token_script')}")
    done = raspwire(*command, "--output=argmax", "--save", tmp_path / "classes.npy")
    assert done.status == 0 and done.json["outputs"] == data["outputs"].argmax(1).tolist()
    assert np.load(tmp_path / "classes.npy").ravel().tolist() == done.json["outputs"]


def test_a_causal_export_generates(tmp_path):
    program = load(tmp_path, "gpt_script", output="argmax", max_len=2, generate=1)
    data = stored("gpt_script")
    wanted = data["outputs"][:, 1:2].argmax(-1).tolist()
    assert rw.run(program, data["inputs"][:, :2].tolist()).outputs == wanted


def test_the_narrowest_words_pass_and_one_bit_less_does_not(tmp_path):
    data, name = stored("forecast_script"), "forecast_script"
    np.savez(tmp_path / "e.npz", inputs=data["inputs"], outputs=data["outputs"])
    command = "run", EXPORTS / f"{name}.onnx", f"--set=calibration={calibration(tmp_path, name)}"
    assert "--expect" in raspwire(*command, "--set=bits=auto", "[[0, 0, 0]]").stderr
    command += ("--expect", tmp_path / "e.npz", "--json")
    done = raspwire(*command, "--set=bits=auto")
    bits, weight_bits = (done.json["architecture"][key] for key in ("bits", "weight_bits"))
    assert done.status == 0 and bits < 14
    for words in ((bits - 1, weight_bits), (bits, weight_bits - 1)):
        flags = f"--set=bits={words[0]}", f"--set=weight_bits={words[1]}"
        assert raspwire(*command, *flags).status == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in FILES if name.endswith("script")])
def test_an_export_is_bit_exact_in_simulation(tmp_path, name):
    result = rw.simulate(
        rw.compile(load(tmp_path, name), rw.Hardware(fold=500)),
        stored(name)["inputs"].tolist(),
        random=4,
    )
    assert result.ok and result.status[:4] == ["ok"] * 4


SCORES = (
    "t = Transpose<perm=[0,2,1]>(x) s = MatMul(x, t) b = Add(s, c) w = Softmax(b) y = MatMul(w, x)"
)
WINDOW = np.where(abs(np.subtract.outer(range(4), range(4))) > 1, -np.inf, 0).astype(np.float32)


@pytest.mark.parametrize(
    ("body", "c", "message"),
    [
        ("[odd] y = Softplus(x)", 0, "the Softplus of node 'odd': raspwire has no such"),
        ("y = mine.Relu(x)", 0, "no such operation"),
        ("y = Sin(x)", 0, "only for constants"),
        ("[half] e = Erf(x) y = Relu(e)", 0, "the Erf of node 'half': it is not part of"),
        ("y = Conv<pads=[1,1]>(x, c)", np.ones((2, 4, 2), np.float32), "into patches"),
        ("y = Softmax(x)", 0, "without its last softmax"),
        ("r = Gather<axis=1>(x, c) y = Add(x, r)", [3, 2, 1, 0], "different positions"),
        ("y = Gather<axis=1>(x, c)", [3, 2, 1, 0], "in another order"),
        ("y = Gather<axis=1>(x, c)", [1], "some positions only"),
        ("y = Transpose<perm=[0,2,1]>(x)", 0, "channels before its positions"),
        (SCORES, WINDOW, "neither causal nor empty"),
        (SCORES, np.tri(4, dtype=np.float32), "ALiBi"),
        ("y = MatMul(x, c)", np.full((2, 2), np.nan, np.float32), "not finite"),
        ("y = MatMul(x, c)", np.ones((3, 2), np.float32), "is not valid"),
        ("z = ConstantOfShape(c) y = Add(x, z)", [1 << 20, 1 << 20, 2], "over the limit"),
        ("y = MatMul(x, c)", np.ones((2, 300_000), np.float32), "bits of block RAM"),
    ],
)
def test_what_cannot_be_imported_is_refused(tmp_path, body, c, message):
    with pytest.raises(rw.RaspwireError, match=message):
        file = graph_file(tmp_path, body, "float[1,N,2] x", c=np.array(c))
        rw.load(file, max_len=4, settings={"input_range": 1})


def test_external_data_is_read_only_from_the_models_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    model, path = onnx.load(EXPORTS / "llama_script.onnx"), folder / "m.onnx"
    onnx.save(model, path, save_as_external_data=True, location="m.data", size_threshold=256)
    whole = rw.run(rw.load(EXPORTS / "llama_script.onnx"), [[1, 2]]).outputs
    assert rw.run(rw.load(path), [[1, 2]]).outputs == whole
    assert source_files(path, SourceOptions()) == [path, folder / "m.data"]

    shutil.move(folder / "m.data", tmp_path)
    with pytest.raises(rw.RaspwireError, match="which is missing"):
        rw.load(path)
    (folder / "m.data").symlink_to(tmp_path / "m.data")
    with pytest.raises(rw.RaspwireError, match="outside its own folder"):
        rw.load(path)
    path.write_bytes(path.read_bytes().replace(b"m.data", b"../m.d"))
    shutil.copy(tmp_path / "m.data", tmp_path / "m.d")
    with pytest.raises(rw.RaspwireError, match="outside its own folder"):
        rw.load(path)


@pytest.mark.parametrize("count", [12, pytest.param(1500, marks=pytest.mark.slow)])
@pytest.mark.filterwarnings("ignore")
def test_a_damaged_file_is_read_or_refused(tmp_path, count):
    draw, refusals = random.Random(count), 0
    for _ in range(count):
        name = draw.choice(FILES)
        data = bytearray((EXPORTS / f"{name}.onnx").read_bytes())
        for _ in range(draw.choice((1, 1, 4))):
            data[draw.randrange(len(data))] = draw.choice((0, 1, 2, 127, 255, draw.randrange(256)))
        (tmp_path / "m.onnx").write_bytes(data[: draw.choice((None,) * 9 + (len(data) // 2,))])
        try:
            rw.load(tmp_path / "m.onnx", settings={"calibration": calibration(tmp_path, name)})
        except rw.RaspwireError as error:
            refusals += bool(error.remedy)
    assert refusals > count // 4


def test_an_old_opset_is_refused(tmp_path):
    with pytest.raises(rw.RaspwireError, match="opset_version=11 to"):
        rw.load(graph_file(tmp_path, "y = Relu(x)", opset=9))


def test_text_is_not_taken_for_a_model(tmp_path):
    (tmp_path / "m.onnx").write_text(json.dumps({"version": "https://git-lfs.github.com/spec/v1"}))
    with pytest.raises(rw.RaspwireError, match="not an ONNX model"):
        rw.load(tmp_path / "m.onnx")
