"""Times `shapeproof check` beside two symbolic shape inferences, and as graphs grow."""

import json
import statistics
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import onnx
import onnx_ir
from onnx_shape_inference import infer_symbolic_shapes
from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

from bench.compare import call, common_options, measure, print_head, print_row, processor, summary
from bench.decoder import make_decoder
from bench.large_graphs import chain
from bench.models import find_model

MODELS = {"MiniLM": "minilm", "GPT-2": "gpt2", "ResNet-50": "resnet50"}
DEPTHS = (32, 100, 320)
PEERS: dict[str, Callable[[Path], object]] = {
    f"symbolic_shape_infer {version('onnxruntime')}": lambda model: (
        SymbolicShapeInference.infer_shapes(onnx.load(model), auto_merge=True)
    ),
    f"onnx-shape-inference {version('onnx-shape-inference')}": lambda model: infer_symbolic_shapes(
        onnx_ir.load(model)
    ),
}
# Each link has a size that contents decide, and a check that relates it to `n`.
COUNTS = (100, 300, 900)
COUNTED = chain(
    "k# = Cast<to = 9>(IN) p# = Compress<axis = 0>(IN, k#) a# = Add(p#, x) r# = ReduceSum(a#)"
    " OUT = Add(IN, r#)",
    inputs="float[n] x",
)


def time_check(program: Path, model: Path) -> tuple[float, str]:
    """The ms that the whole process takes, and its verdict."""
    start = time.perf_counter()
    report = call(program, "check", model, "--format", "json", exit_codes=(0, 1, 3))
    return (time.perf_counter() - start) * 1e3, json.loads(report)["verdict"]


def time_peer(peer: Callable[[Path], object], model: Path) -> float:
    """The ms to load and infer, without starting Python or importing."""
    start = time.perf_counter()
    peer(model)
    return (time.perf_counter() - start) * 1e3


def compare(program: Path, models: dict[str, Path], rounds: int) -> None:
    print_head(
        "Model", "check", "Verdict", *(cell for name in PEERS for cell in (name, "Speed-up"))
    )
    ratios: dict[str, list[float]] = {name: [] for name in PEERS}
    for title, model in models.items():
        ours, theirs = [], {name: list[float]() for name in PEERS}
        for _ in range(rounds + 1):
            ms, verdict = time_check(program, model)
            ours.append(ms)
            for name, peer in PEERS.items():
                theirs[name].append(time_peer(peer, model))
        # The first turn of each fills the file cache, and is not counted.
        cells = [title, summary(ours[1:]), verdict]
        for name, times in theirs.items():
            ratios[name].append(statistics.median(times[1:]) / statistics.median(ours[1:]))
            cells += [summary(times[1:]), f"{ratios[name][-1]:.1f}"]
        print_row(*cells)
    print()
    for name, speedups in ratios.items():
        print(f"The geometric mean beside {name} is {statistics.geometric_mean(speedups):.1f}.")


def grow(program: Path, scratch: Path, rounds: int) -> None:
    print_head("Graph", "Nodes", "check", "Verdict", "Microseconds a node", "Peak MB")
    graphs = {f"{layers} layers": make_decoder(layers) for layers in DEPTHS}
    graphs |= {f"{count} data-dependent sizes": COUNTED(count) for count in COUNTS}
    for title, graph in graphs.items():
        onnx.save(graph, model := scratch / "model.onnx")
        times, verdicts = zip(*(time_check(program, model) for _ in range(rounds)), strict=True)
        megabytes = measure(scratch / "time.txt", program, "check", model, exit_codes=(0, 1, 3))[1]
        nodes = len(graph.graph.node)
        each = statistics.median(times) * 1e3 / nodes
        print_row(title, nodes, summary(list(times)), verdicts[0], round(each, 1), round(megabytes))


def main() -> None:
    arguments = common_options(__doc__).parse_args()
    models = {name: find_model(model, arguments.cache) for name, model in MODELS.items()}
    print(f"Median ms of {arguments.rounds} rounds, with their range, on {processor()}.")
    compare(arguments.program, models, arguments.rounds)
    with tempfile.TemporaryDirectory() as scratch:
        check = [arguments.program, "check", models["MiniLM"]]
        megabytes = measure(Path(scratch) / "time.txt", *check, exit_codes=(0, 1, 3))[1]
        print(f"On MiniLM, `check` peaks at {megabytes:.0f} MB.")
        grow(arguments.program, Path(scratch), arguments.rounds)


if __name__ == "__main__":
    main()
