"""gpu.py GPU_BENCH FOLDER times the CUDA back end beside PyTorch eager, on the same GPU.

The models are exported into FOLDER unless they are there.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from bench import export_models

MODELS = {"bert": "BERT-base, 128 tokens", "resnet50": "ResNet-50, 224"}
PRECISIONS = {"f32": "float32", "tf32": "float32", "f16": "float16", "bf16": "bfloat16"}
BATCHES = (1, 32)
# An error is a share of the norm of PyTorch's output in f32. Ours may be twice theirs, plus this.
TOLERANCE = 1e-4


def convert(path: Path, dtype: str) -> Path:
    """Changes every f32 in the model, since PyTorch's exporter writes invalid graphs of halves."""
    converted = path.with_suffix(f".{dtype}.onnx")
    if dtype == "float32" or converted.exists():
        return path if dtype == "float32" else converted
    model, code = onnx.load(path), getattr(onnx.TensorProto, dtype.upper())
    attributes = [attribute for node in model.graph.node for attribute in node.attribute]
    most = torch.finfo(getattr(torch, dtype)).max
    for tensor in [*model.graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            array = onnx.numpy_helper.to_array(tensor)
            array = np.where(np.isinf(array), array, array.clip(-most, most))
            tensor.raw_data = array.astype(onnx.helper.tensor_dtype_to_np_dtype(code)).tobytes()
            tensor.data_type = code
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == onnx.TensorProto.FLOAT:
            attribute.i = code
    for value in [*model.graph.input, *model.graph.output]:
        if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT:
            value.type.tensor_type.elem_type = code
    # Convolutions and pools take bf16 from this one on.
    model.opset_import[0].version = 22
    onnx.save(model, converted)
    return converted


def measure(*words: Any) -> list[dict[str, Any]]:
    result = subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True)
    return [json.loads(line) for line in result.stdout.splitlines()]


def feeds_of(name: str, batch: int) -> dict[str, Any]:
    random = np.random.default_rng(batch)
    if name == "resnet50":
        return {"image": random.standard_normal((batch, 3, 224, 224), np.float32)}
    mask = np.ones((batch, 128), np.int64)
    mask[:, 120:] = 0
    ids = random.integers(0, 30522, (batch, 128))
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def time_torch(model: Any, feeds: dict[str, Any], precision: str) -> tuple[float, Any]:
    """The median in milliseconds, in the faster of the two layouts for images, and the output."""
    dtype = getattr(torch, PRECISIONS[precision])
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "tf32"
    torch.backends.cudnn.benchmark = True
    medians = []
    for layout in [torch.contiguous_format] + [torch.channels_last] * ("image" in feeds):
        model.to("cuda", dtype, memory_format=layout)
        inputs = [torch.from_numpy(array).cuda() for array in feeds.values()]
        inputs = [x.to(dtype, memory_format=layout) if x.ndim == 4 else x for x in inputs]
        times = []
        with torch.inference_mode():
            for _ in range(36):
                start = time.perf_counter()
                output = model(*inputs)
                torch.cuda.synchronize()
                times.append(1000 * (time.perf_counter() - start))
        medians.append(statistics.median(times[5:]))
    return min(medians), output.float().cpu().numpy()


def compare_model(program: str, folder: Path, name: str) -> bool:
    made = export_models.build(name)
    if not (exported := folder / f"{name}.onnx").exists():
        export_models.export(made, exported)
    model = made.model.eval()
    weights = {key: value.clone() for key, value in model.state_dict().items()}
    paths = [folder / f"{name}_{batch}.npz" for batch in BATCHES]
    for batch, path in zip(BATCHES, paths, strict=True):
        np.savez(path, **feeds_of(name, batch))
    exact: dict[int, Any] = {}
    right = True
    for precision, dtype in PRECISIONS.items():
        mode = "tf32" if precision == "tf32" else "f32"
        rows = measure(program, mode, convert(exported, dtype), *paths)
        model.float().load_state_dict(weights)
        for batch, path, ours in zip(BATCHES, paths, rows, strict=True):
            theirs, their_output = time_torch(model, feeds_of(name, batch), precision)
            reference = exact.setdefault(batch, their_output)
            our_error, their_error = (
                np.linalg.norm(output - reference) / np.linalg.norm(reference)
                for output in (np.load(f"{path}.out")["output"], their_output)
            )
            right &= bool(our_error <= 2 * their_error + TOLERANCE) and not ours["cpu_launches"]
            print(
                f"| {MODELS[name]} | {precision} | {batch} | {ours['resident']:.2f} | {theirs:.2f} "
                f"| {ours['resident'] / theirs:.2f} | {ours['from_host']:.2f} "
                f"| {ours['first']:.0f} | {our_error:.0e} | {their_error:.0e} |",
                flush=True,
            )
    return right


def main(program: str, folder: Path) -> int:
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| Row bytes | Copy, GB/s | Gather, share of that | Checked, over unchecked |")
    for row in measure(program, "gather"):
        print(
            f"| {row['row_bytes']} | {2e-6 * row['bytes'] / row['copy']:.0f} "
            f"| {row['copy'] / row['unchecked']:.1%} "
            f"| {row['checked'] / row['unchecked'] - 1:+.1%} |"
        )
    print(
        "\n| Model | Precision | Batch | Ours, ms | PyTorch, ms | Ratio | Ours from host memory "
        "| Our first run | Our error | PyTorch's error |",
        flush=True,
    )
    right = [compare_model(program, folder, name) for name in MODELS]
    return 0 if all(right) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
