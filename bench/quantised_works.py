"""The quantised models and decoders that are timed, and the work in each of their kernels."""

import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import cast

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.fusion_layernorm import FusionLayerNormalization
from onnxruntime.transformers.onnx_model import OnnxModel

from bench import chat_model as chat
from bench.models import Feeds, find_model, text, workloads, written_once
from bench.race import Entry

SENTENCE, PROMPT, ANSWER = 128, 64, 16


class Limit(Enum):
    """What bounds a kernel, and the unit of its rate."""

    FLOATS = "G f32 multiply-adds/s"
    BYTES = "G 8-bit multiply-adds/s"
    MEMORY = "GB/s"


@dataclass
class Phase:
    """One run, with the multiply-adds or the bytes read of its products and of its attention."""

    name: str
    feeds: Feeds
    products: tuple[float, Limit]
    attention: tuple[float, Limit]


@dataclass
class Work(Entry):
    phases: list[Phase] = field(kw_only=True)


def find_int8_minilm(_: Path) -> Path:
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"))


def find_f16_minilm(cache: Path) -> Path:
    def convert() -> bytes:
        model = OnnxModel(onnx.load(find_model("minilm", cache)))
        # ONNX Runtime 1.24 fails to load these norms if they are spelled out in f16.
        FusionLayerNormalization(model).apply()
        with warnings.catch_warnings(action="ignore"):  # Of each tiny weight that it rounds.
            model.model = convert_float_to_float16(model.model, keep_io_types=True)
        model.topological_sort()
        return cast(bytes, model.model.SerializeToString())

    return written_once(cache / "minilm_f16.onnx", convert)


def minilm(kind: str, find: Callable[[Path], Path], limit: Limit, tolerance: float) -> Work:
    layers, width = 6, 384
    # Ids of real words. The lowest are unused, and make ONNX Runtime's 8-bit sums saturate.
    ids = np.random.default_rng(0).integers(2000, 12000, (1, SENTENCE))
    phase = Phase(
        f"{SENTENCE} tokens",
        text(SENTENCE) | {"input_ids": ids, "token_type_ids": np.zeros_like(ids)},
        (layers * SENTENCE * 12 * width**2, limit),
        (layers * 2 * SENTENCE**2 * width, Limit.FLOATS),
    )
    return Work(f"MiniLM {kind}", find, phase.feeds, tolerance, phases=[phase])


class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Feeds) -> None:
        self.left = [feeds]

    def get_next(self) -> Feeds | None:
        return self.left.pop() if self.left else None


def mobilenet() -> Work:
    floats = next(work for work in workloads() if work.model == "mobilenet_v2")

    def quantise(cache: Path) -> bytes:
        with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
            quantization.quantize_static(
                find_model(floats.model, cache),
                file.name,
                Calibration(floats.feeds),
                activation_type=quantization.QuantType.QUInt8,
                per_channel=True,
                # With weights of all 8 bits, ONNX Runtime's sums saturate on AVX2.
                reduce_range=True,
            )
            return Path(file.name).read_bytes()

    def find(cache: Path) -> Path:
        return written_once(cache / "mobilenet_v2_int8.onnx", lambda: quantise(cache))

    phase = Phase("224", floats.feeds, (floats.multiply_adds, Limit.BYTES), (0, Limit.FLOATS))
    return Work("MobileNetV2 int8", find, floats.feeds, 0.15, phases=[phase])


def chat_feeds(tokens: int, past: int) -> Feeds:
    cache = np.ones((1, chat.CACHE_HEADS, past, chat.HEAD_WIDTH), np.float32)
    return text(tokens, past) | dict.fromkeys(chat.CACHE_INPUTS, cache)


def conversation(int4: bool) -> Work:
    prompt = Phase(
        "prompt",
        chat_feeds(PROMPT, 0),
        (PROMPT * chat.WEIGHTS, Limit.BYTES if int4 else Limit.FLOATS),
        # A query meets the keys up to its own, and as many values.
        (chat.LAYERS * PROMPT * (PROMPT + 1) * chat.WIDTH, Limit.FLOATS),
    )
    feeds = chat_feeds(1, PROMPT)
    cache_bytes = sum(feeds[name].nbytes for name in chat.CACHE_INPUTS)
    token = Phase(
        "token", feeds, (chat.weight_bytes(int4), Limit.MEMORY), (cache_bytes, Limit.MEMORY)
    )
    kind = "int4" if int4 else "f32"
    return Work(
        f"Chat {kind}",
        lambda cache: written_once(
            cache / f"chat_{kind}.onnx", lambda: chat.make_chat_model(int4).SerializeToString()
        ),
        prompt.feeds,
        0.1 if int4 else 1e-3,
        ANSWER,
        phases=[prompt, token],
    )


def works() -> list[Work]:
    return [
        minilm("int8", find_int8_minilm, Limit.BYTES, 0.15),
        minilm("f16", find_f16_minilm, Limit.FLOATS, 0.02),
        mobilenet(),
        conversation(int4=False),
        conversation(int4=True),
    ]
