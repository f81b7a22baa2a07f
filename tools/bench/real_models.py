"""Published models, their inputs and their ONNX files, for onnx_models.py and the peer tests.

Weights come from Hugging Face. Exported files are kept in $OPGRAD_MODELS, or else in build/models.
PyTorch takes seconds to import, so that waits until it is needed.
"""

import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Feeds = dict[str, NDArray[Any]]

FOLDER = Path(os.environ.get("OPGRAD_MODELS", Path(__file__).parents[2] / "build" / "models"))

# torch.onnx's two exporters. The default one folds batch norms into convolutions. Opset 14 has no
# LayerNormalization, Gelu or Attention, so there all three are spelled out.
EXPORTERS: dict[str, dict[str, Any]] = {
    "default": {"external_data": False, "verbose": False},
    "torchscript": {"dynamo": False, "opset_version": 14, "do_constant_folding": False},
}

# Each is a model, and who made its file.
EXPORTED = [(name, by) for name in ("resnet18", "minilm", "distilgpt2") for by in EXPORTERS]
FILES = [*EXPORTED, ("minilm", "xenova")]


def feeds_of(name: str, by: str, batch: int, size: int) -> Feeds:
    """`size` is an image's side, or a text's length. Each text has one more token of padding."""
    random = np.random.default_rng(0)
    if name == "resnet18":
        return {"pixels": random.standard_normal((batch, 3, size, size), np.float32)}
    mask = np.arange(size) < np.maximum(size - np.arange(batch), 1)[:, None]
    feeds = {
        "input_ids": random.integers(1000, 30000, (batch, size)),
        "attention_mask": mask.astype(np.int64),
    }
    if by == "xenova":
        feeds["token_type_ids"] = np.zeros((batch, size), np.int64)
    return feeds


def pretrained(name: str) -> Any:
    """The PyTorch module, in test mode. It takes the feeds in order, and gives one tensor."""
    import torch

    if name == "resnet18":
        import timm

        return timm.create_model("resnet18.a1_in1k", pretrained=True).eval()

    import transformers

    class Text(torch.nn.Module):
        def __init__(self, model: Any) -> None:
            super().__init__()
            self.model = model
            model.config.use_cache = False

        def forward(self, input_ids: Any, attention_mask: Any) -> Any:
            return self.model(input_ids=input_ids, attention_mask=attention_mask)[0]

    if name == "minilm":
        source = "sentence-transformers/all-MiniLM-L6-v2"
        return Text(transformers.AutoModel.from_pretrained(source, add_pooling_layer=False)).eval()
    return Text(transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")).eval()


def torch_twin(name: str, by: str) -> Any:
    """The module whose parameters are those of the file."""
    from torch.fx.experimental.optimization import fuse

    module = pretrained(name)
    return fuse(module).requires_grad_() if (name, by) == ("resnet18", "default") else module


def export(name: str, by: str, path: Path) -> None:
    import torch

    feeds = feeds_of(name, by, 2, 64)
    axes = (
        {0: "batch", 2: "height", 3: "width"} if name == "resnet18" else {0: "batch", 1: "length"}
    )
    dynamic: dict[str, Any] = {"dynamic_axes": dict.fromkeys(feeds, axes)}
    if by == "default":
        dynamic = {"dynamic_shapes": [axes] * len(feeds)}
    torch.onnx.export(
        pretrained(name),
        tuple(torch.from_numpy(feed) for feed in feeds.values()),
        path,
        input_names=list(feeds),
        output_names=["last_hidden_state" if name == "minilm" else "logits"],
        **dynamic,
        **EXPORTERS[by],
    )


def onnx_file(name: str, by: str) -> Path:
    path = FOLDER / f"{name}-{by}.onnx"
    if path.exists():
        return path
    if by == "xenova":
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        export(name, by, Path(folder) / path.name)
        (Path(folder) / path.name).rename(path)
    return path
