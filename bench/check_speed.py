"""Times `shapeproof check` beside ONNX Runtime's symbolic shape inference, and as graphs grow."""

import json
import statistics
import tempfile
import time
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

from bench.compare import call, common_options, measure, processor, summary
from bench.decoder import make_decoder
from bench.models import find_model

MODELS = {"MiniLM": "minilm", "GPT-2": "gpt2", "ResNet-50": "resnet50"}
DEPTHS = (32, 100, 320)


def time_check(program: Path, model: Path) -> tuple[float, str]:
    """The ms that the whole process takes, and its verdict."""
    start = time.perf_counter()
    report = call(program, "check", model, "--format", "json", exit_codes=(0, 1, 3))
    return (time.perf_counter() - start) * 1e3, json.loads(report)["verdict"]


def time_inference(model: Path) -> tuple[float, str]:
    """The ms to load and infer, without starting Python or importing, and how it ended."""
    start = time.perf_counter()
    try:
        SymbolicShapeInference.infer_shapes(onnx.load(model), auto_merge=True)
        ending = "finished"
    except Exception as error:  # It raises plain Exception when it gives up.
        ending = f"stopped: {type(error).__name__}"
    return (time.perf_counter() - start) * 1e3, ending


def compare(program: Path, models: dict[str, Path], rounds: int) -> None:
    print(
        f"| Model | check | Verdict | symbolic_shape_infer {onnxruntime.__version__} | Speed-up |"
    )
    print("| --- | --- | --- | --- | --- |")
    ratios = []
    for name, model in models.items():
        # The first turn of each fills the file cache, and is not timed.
        verdict, ending = time_check(program, model)[1], time_inference(model)[1]
        ours, theirs = [], []
        for _ in range(rounds):
            ours.append(time_check(program, model)[0])
            theirs.append(time_inference(model)[0])
        ratios.append(statistics.median(theirs) / statistics.median(ours))
        cells = [name, summary(ours), verdict, f"{summary(theirs)}, {ending}", f"{ratios[-1]:.1f}"]
        print(f"| {' | '.join(cells)} |")
    print(f"\nThe geometric mean of the speed-ups is {statistics.geometric_mean(ratios):.1f}.\n")


def grow(program: Path, scratch: Path, rounds: int) -> None:
    print("| Layers | Nodes | check | Verdict | Microseconds a node | Peak MB |")
    print("| --- | --- | --- | --- | --- | --- |")
    for layers in DEPTHS:
        decoder, model = make_decoder(layers), scratch / "decoder.onnx"
        onnx.save(decoder, model)
        times, verdicts = zip(*(time_check(program, model) for _ in range(rounds)), strict=True)
        megabytes = measure(scratch / "time.txt", program, "check", model, exit_codes=(0, 1, 3))[1]
        nodes = len(decoder.graph.node)
        each = statistics.median(times) * 1e3 / nodes
        cells = [layers, nodes, summary(list(times)), verdicts[0], round(each, 1), round(megabytes)]
        print(f"| {' | '.join(map(str, cells))} |")


def main() -> None:
    arguments = common_options(__doc__).parse_args()
    models = {name: find_model(model, arguments.cache) for name, model in MODELS.items()}
    print(f"Median ms of {arguments.rounds} rounds, with their range, on {processor()}.\n")
    compare(arguments.program, models, arguments.rounds)
    with tempfile.TemporaryDirectory() as scratch:
        check = [arguments.program, "check", models["MiniLM"]]
        megabytes = measure(Path(scratch) / "time.txt", *check, exit_codes=(0, 1, 3))[1]
        print(f"On MiniLM, `check` peaks at {megabytes:.0f} MB.\n")
        grow(arguments.program, Path(scratch), arguments.rounds)


if __name__ == "__main__":
    main()
