import numpy as np
import pytest

from siamfc.benchmarks.reporting import write_json
from siamfc.benchmarks.statistics import Interval
from tests.benchmarks.support import read_json


def test_write_json_converts_records_and_numpy_values(tmp_path):
    path = tmp_path / "new" / "report.json"
    write_json(path, {"interval": Interval(0.0, 1.0), "curve": np.arange(2), "mean": np.float64(0.5)})
    assert read_json(path) == {"interval": [0, 1], "curve": [0, 1], "mean": 0.5}


def test_write_json_rejects_nan(tmp_path):
    with pytest.raises(ValueError, match="JSON"):
        write_json(tmp_path / "report.json", {"mean": np.nan})
