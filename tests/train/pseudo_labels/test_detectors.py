import pytest

from siamfc import InputError
from siamfc.train.pseudo_labels.detectors import YuNetDetector
from tests.inference.test_onnx_engine import SIZE, build_external_data_graph


@pytest.mark.parametrize("is_initializer", [True, False])
def test_yunet_detector_rejects_external_data(tmp_path, monkeypatch, is_initializer):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bias.bin").write_bytes(bytes(4 * SIZE))
    (tmp_path / "faces.onnx").write_bytes(build_external_data_graph("bias.bin", is_initializer))
    with pytest.raises(InputError, match="external data"):
        YuNetDetector(tmp_path / "faces.onnx")
