"""Measures CPU time and peak memory as graphs grow tenfold, and with 3 GiB of external data."""

import tempfile
from pathlib import Path

from bench.compare import call, common_options, processor
from bench.large_graphs import GRAPHS, with_external_weights, write

SIZES = (2_000, 20_000)


def cost(rounds: int, report: Path, *words: object) -> tuple[float, float]:
    """The least CPU seconds, and the least peak MB, of a whole process."""
    costs = []
    for _ in range(rounds):
        call("time", "-f", "%U %S %M", "-o", report, *words, exit_codes=(0, 1))
        user, system, kib = map(float, report.read_text().split()[-3:])
        costs.append((user + system, kib * 1024 / 1e6))
    return min(seconds for seconds, _ in costs), min(megabytes for _, megabytes in costs)


def main() -> None:
    arguments = common_options(__doc__).parse_args()
    program, rounds = arguments.program, arguments.rounds
    print(f"`run` on one thread, the least of {rounds} rounds, on {processor()}.\n")
    print(f"| Graph | Nodes | CPU seconds | Peak MB |\n{'| --- ' * 4}|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        report = folder / "time.txt"
        for title, make in GRAPHS.items():
            rows = []
            for size in SIZES:
                graph = make(size)
                model, inputs = write(graph, folder)
                run = ["run", model, "--inputs", inputs, "--output", folder / "out.npz"]
                seconds, megabytes = cost(rounds, report, program, *run, "--threads", 1)
                rows.append((f"{len(graph.graph.node):,}", f"{seconds:.2f}", f"{megabytes:.0f}"))
            cells = (" to ".join(column) for column in zip(*rows, strict=True))
            print(f"| {title} | {' | '.join(cells)} |", flush=True)
        seconds, megabytes = cost(rounds, report, program, "check", with_external_weights(folder))
        print(
            f"\nWith 3 GiB of external data, `check` takes {seconds:.2f} s and {megabytes:.0f} MB."
        )


if __name__ == "__main__":
    main()
