"""export_models.py NAME PATH exports a full-size model, with random weights and dynamic dims."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers

TOKEN_AXES = {0: "batch", 1: "seq"}
IMAGE_AXES = {0: "batch", 2: "height", 3: "width"}


@dataclass
class Export:
    model: Any
    inputs: dict[str, tuple[Any, dict[int, str]]]  # An example, and its dynamic axes.
    outputs: list[str] = field(default_factory=lambda: ["output"])


class Wrapper(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """Gives a model the flat arguments and results that the exporter wants."""

    def __init__(self, model: Any, forward: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model
        self.forward = forward


def tokens(length: int = 8) -> Any:
    return torch.ones(2, length, dtype=torch.int64)


def bert() -> Export:
    model = transformers.BertModel(transformers.BertConfig(), add_pooling_layer=False)
    names = ("input_ids", "attention_mask", "token_type_ids")

    def forward(ids: Any, mask: Any, types: Any) -> Any:
        return model(ids, attention_mask=mask, token_type_ids=types).last_hidden_state

    return Export(Wrapper(model, forward), {name: (tokens(), TOKEN_AXES) for name in names})


def gpt2() -> Export:
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config())
    names = ("input_ids", "attention_mask")

    def forward(ids: Any, mask: Any) -> Any:
        return model(ids, attention_mask=mask, use_cache=False).logits

    return Export(Wrapper(model, forward), {name: (tokens(), TOKEN_AXES) for name in names})


def gpt2_cached() -> Export:
    config = transformers.GPT2Config()
    model = transformers.GPT2LMHeadModel(config)
    parts = [f"{kind}_{layer}" for layer in range(config.n_layer) for kind in ("key", "value")]

    def forward(ids: Any, mask: Any, *past: Any) -> Any:
        cache = transformers.DynamicCache(config=config)
        for layer in range(config.n_layer):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = model(ids, attention_mask=mask, past_key_values=cache, use_cache=True).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    inputs = {
        "input_ids": (tokens(3), TOKEN_AXES),
        "attention_mask": (tokens(8), {0: "batch", 1: "total"}),
    }
    for part in parts:
        past = torch.zeros(2, config.n_head, 5, config.n_embd // config.n_head)
        inputs[f"past_{part}"] = past, {0: "batch", 2: "past"}
    return Export(Wrapper(model, forward), inputs, ["logits", *(f"present_{p}" for p in parts)])


def classifier(model: Any) -> Export:
    # Batch statistics keep activations at the size that trained weights give them. Without them
    # they die away to subnormal numbers, or grow.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.randn(2, 3, 224, 224))
    return Export(model, {"image": (torch.zeros(2, 3, 224, 224), IMAGE_AXES)})


def resnet50() -> Export:
    return classifier(torchvision.models.resnet50())


def mobilenet_v2() -> Export:
    return classifier(torchvision.models.mobilenet_v2())


def build(name: str) -> Export:
    """The weights are the same each time."""
    makers = {make.__name__: make for make in (bert, gpt2, gpt2_cached, resnet50, mobilenet_v2)}
    torch.manual_seed(0)
    made = makers[name]()
    made.model.eval()
    return made


def export(made: Export, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    torch.onnx.export(
        made.model,
        tuple(example for example, _ in made.inputs.values()),
        str(partial),
        input_names=list(made.inputs),
        output_names=made.outputs,
        dynamic_axes={name: axes for name, (_, axes) in made.inputs.items()},
        opset_version=17,
        dynamo=False,
    )
    partial.rename(path)


if __name__ == "__main__":
    export(build(sys.argv[1]), Path(sys.argv[2]))
