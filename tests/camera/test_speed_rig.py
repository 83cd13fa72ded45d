"""The speed benchmark cannot take a crash or a reject for speed."""

import math
import sys

import pytest

pytestmark = pytest.mark.usefixtures("data_dir")


@pytest.mark.parametrize("code", ["1/0", "import os; os.abort()", "raise SystemExit(2)"])
def test_a_crash_is_no_run(code, tmp_path, monkeypatch):
    from benchmarks.speed.rig import run

    monkeypatch.chdir(tmp_path)
    with pytest.raises(RuntimeError, match="ended with status"):
        run(sys.executable, "-c", code, may_refuse=True)


def test_one_reject_shows_in_the_latency():
    from benchmarks.speed.scenes import spread

    assert spread([0.1] * 39 + [math.inf]) == "median 100 ms, slowest never (39 of 40 accepted)"
