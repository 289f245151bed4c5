import csv
import json
import sys
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from regretopt.cli import app
from regretopt.paper import tables, theorems


@pytest.fixture
def reproduce(tmp_path, monkeypatch):
    datasets = tuple((market, min(count, 400)) for market, count in tables.EXPERIMENT_2.datasets)
    monkeypatch.setattr(tables, "EXPERIMENT_2", replace(tables.EXPERIMENT_2, datasets=datasets))
    monkeypatch.setattr(theorems, "BUDGETS", ((0.1, 0.01), (1.0, 0.1)))
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(app, ["reproduce", *words], catch_exceptions=False)


def test_a_table_prints_json_and_writes_the_same_figures(reproduce, tmp_path):
    result = reproduce("table2", "--runs", "2", "--paths", "1000", "--json")
    rows = json.loads(result.stdout)
    assert rows["LO-1"]["rp"] == pytest.approx(1)
    assert all(row["low"] < row["rp"] < row["high"] for row in rows.values())
    assert rows["JO"]["paper"] == 0.763 and rows["RO-50-corrected"]["paper"] is None
    with (tmp_path / "results/table2.csv").open() as file:
        written = {row["method"]: float(row["rp"]) for row in csv.DictReader(file)}
    assert written == {name: row["rp"] for name, row in rows.items()}
    assert "2 of 2 runs" in result.stderr


@pytest.mark.parametrize("experiment", ["table2", "figure2", "figure3", "robustness", "acceleration"])
def test_a_single_run_prints_a_table_and_draws_a_plot(reproduce, tmp_path, experiment):
    result = reproduce(experiment, "--runs", "1", "--out", "a/b", *(["--paths", "100"] * (experiment == "table2")))
    assert "95% interval" in result.stdout and "nan" not in result.stdout.replace("dominant", "")
    assert (tmp_path / f"a/b/{experiment}.png").read_bytes().startswith(b"\x89PNG")


def test_the_seed_decides_the_result_and_matplotlib_is_optional(reproduce, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    first, again, other = (reproduce("figure3", "--runs", "1", "--json", "--seed", seed) for seed in "001")
    assert first.stdout == again.stdout != other.stdout
    assert "needs matplotlib" in first.stderr
    assert [path.name for path in (tmp_path / "results").iterdir()] == ["figure3.csv"]


def test_bad_options_are_refused_before_any_work(reproduce, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(OSError, match="--out is taken"):
        reproduce("table1", "--out", "taken")
    with pytest.raises(ValueError, match="figure2 prices nothing"):
        reproduce("figure2", "--paths", "10")
    assert reproduce("table3").exit_code == reproduce("table1", "--runs", "0").exit_code == 2
