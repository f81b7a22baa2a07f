"""The blocks of docs/onnx.md that need the onnx package or a published model."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_whole_page_can_be_followed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests/python")
    monkeypatch.syspath_prepend(ROOT / "tools/bench")
    import manual
    import real_models

    (tmp_path / "build").mkdir()
    (tmp_path / "build/models").symlink_to(real_models.onnx_file("resnet18", "default").parent)
    manual.run_page("docs/onnx.md", tmp_path, peers=True)
