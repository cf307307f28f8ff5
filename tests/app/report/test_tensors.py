import numpy as np
import pytest

import raspwire as rw
from support.models import FOLDER


@pytest.mark.parametrize("fold", [pytest.param(1, marks=pytest.mark.slow), 400])
def test_each_tensor_has_its_format_error_memory_and_clocks(tmp_path, fold):
    calibration = np.load(FOLDER / "exports/forecast.npz")["calibration"]
    np.save(tmp_path / "frames.npy", calibration)
    settings = {"calibration": tmp_path / "frames.npy", "bits": 7, "weight_bits": 4}
    report = rw.explain(
        rw.load(FOLDER / "exports/forecast_script.onnx", settings=settings), rw.Hardware(fold=fold)
    )
    rows = {row["tensor"].rpartition(".")[2]: row for row in report.to_json()["tensors"]}
    queries, keys, output = rows["queries"], rows["keys"], rows["output"]
    assert (keys["channels"], keys["bits"]) == (8, 7)
    assert (queries["memory_bits"], keys["memory_bits"]) == (8 * 8 * 4, 8 * 8 * 4 + 6 * 8 * 7)
    assert 0 < keys["rms_error"] < keys["max_error"] < keys["peak"] / 4
    assert keys["clocks"][0] < keys["clocks"][1] < output["clocks"][1]
    assert "RMS / peak" in repr(report) and "###" in repr(report)
    assert "<h2>Tensors</h2>" in report.to_html()


def test_other_programs_have_no_such_table():
    assert "tensors" not in rw.explain(rw.load("lib:reverse")).to_json()
