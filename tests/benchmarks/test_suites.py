import json
import shutil

import numpy as np
import pytest

from benchmarks import report
from benchmarks.__main__ import SUITES, main
from benchmarks.graphs import model_of
from benchmarks.harness import Bench, Case, accuracy, noise
from benchmarks.suites.memory import live_megabytes

GRAPHS = [
    {"name": "fast fp32", "default x": 7.0, "prepared x": 9.0, "target": "≥ 8", "met": True, "right": True},
    {"name": "slow fp32", "default x": 0.5, "target": "≥ 3", "met": False, "right": True},
    {"name": "wrong fp32", "default x": 9.0, "target": "≥ 3", "met": True, "right": False},
    {"name": "broken fp32", "failed": "no memory"},
]


@pytest.fixture
def page(tmp_path):
    return shutil.copy(report.PAGE, tmp_path / "page.md")


def test_a_quick_run_is_right_and_cannot_be_published(tmp_path, page):
    results = tmp_path / "results.json"
    rows = "products Dense 50x|movement Relu 97|eager add|cpu compact"
    assert not main(["--quick", "--rounds", "1", "--only", rows, "--json", str(results)])
    tables = json.loads(results.read_text())["tables"]
    assert all(tables[name][0]["right"] and tables[name][0]["draws"] for name in ("products", "movement"))
    assert tables["eager"][0]["compiles"] == 0 and tables["cpu"][0]["right"]
    with pytest.raises(SystemExit):
        report.main([str(results), "--page", str(page)])
    assert page.read_bytes() == report.PAGE.read_bytes()


def test_the_page_has_a_place_for_every_table():
    tables = {job.table for suite in SUITES.values() for job in suite.jobs(Bench())}
    assert tables <= {match[2] for match in report.MARKED.finditer(report.PAGE.read_text("utf-8"))}


def test_the_report_shows_losses_and_keeps_the_prose(tmp_path, page):
    results = tmp_path / "results.json"
    results.write_text(json.dumps({"quick": False, "tables": {"machine": [{"renderer": "A GPU"}], "graphs": GRAPHS}}))
    report.main([str(results), "--page", str(page)])
    text = page.read_text("utf-8")
    assert "1 of 4" in text and "slow fp32; wrong fp32; broken fp32" in text and "no memory" in text
    assert report.MARKED.sub("", text) == report.MARKED.sub("", report.PAGE.read_text("utf-8"))
    assert "slow fp32" in page.with_suffix(".svg").read_text("utf-8")


def test_nan_is_never_right():
    ones = np.ones(2, np.float32)
    assert accuracy([ones], "fp32", [ones])["right"]
    assert not accuracy([ones], "fp32", [ones], [ones * np.nan])["right"]


def test_live_tensors_are_counted_in_whole_texels():
    model = model_of(lambda b: b.conv(b.conv("input", 9, 1), 1, 1), [1, 5, 10, 10])
    case = Case(model.SerializeToString(), {"input": noise(1, 5, 10, 10)})
    assert live_megabytes(case) == (2 + 3) * 100 * 16 / 1e6
