"""Exports full-size GPT-2 and ResNet-50, with random weights and dynamic dims, into a folder."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers

Export = tuple[Any, dict[str, Any], dict[int, str]]


class Logits(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Any, attention_mask: Any) -> Any:
        return self.model(input_ids, attention_mask=attention_mask, use_cache=False).logits


def gpt2() -> Export:
    model = Logits(transformers.GPT2LMHeadModel(transformers.GPT2Config()))
    inputs = {name: torch.ones(2, 8, dtype=torch.int64) for name in ("input_ids", "attention_mask")}
    return model, inputs, {0: "batch", 1: "seq"}


def resnet50() -> Export:
    inputs = {"image": torch.zeros(2, 3, 224, 224)}
    return torchvision.models.resnet50(), inputs, {0: "batch", 2: "height", 3: "width"}


def export(make: Callable[[], Export], path: Path) -> None:
    model, inputs, axes = make()
    partial = path.with_suffix(".partial")
    torch.onnx.export(
        model.eval(),
        tuple(inputs.values()),
        str(partial),
        input_names=list(inputs),
        dynamic_axes=dict.fromkeys(inputs, axes),
        opset_version=17,
        dynamo=False,
    )
    partial.rename(path)


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for make in (resnet50, gpt2):
        if not (path := folder / f"{make.__name__}.onnx").exists():
            export(make, path)


if __name__ == "__main__":
    main()
