"""shapeproof, in a process of its own (driver.cc) that serves many models."""

import os
import re
import resource
import signal
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from onnx.helper import np_dtype_to_tensor_dtype

NAMES = "float32 float64 float16 int64 int32 int16 int8 uint64 uint32 uint16 uint8 bool"
DTYPES = {np_dtype_to_tensor_dtype(np.dtype(name)): np.dtype(name) for name in NAMES.split()}
SECONDS, MEMORY = 30, 2 << 30
ALLOCATORS = {
    # Each new Z3 context would otherwise fault its pages in again.
    "MALLOC_TRIM_THRESHOLD_": str(1 << 28),
    "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
    "ASAN_OPTIONS": "malloc_context_size=0:quarantine_size_mb=4:allocator_may_return_null=1",
}
# Neither side is at fault for these.
NO_ANSWER = ("RESOURCE_EXHAUSTED", "UNIMPLEMENTED")


@dataclass
class Outcome:
    """`status` is ran, refused (by a check), broke (in any other way) or skipped."""

    status: str
    text: str = ""
    node: str = ""
    constraint: str = ""
    outputs: dict = field(default_factory=dict)
    warnings: tuple = ()  # The constraints of the report's warnings.


@dataclass
class Finding:
    status: str
    node: str
    constraint: str
    message: str
    counterexample: dict | None = None


@dataclass
class Report:
    verdict: str = ""
    exact: bool = False
    requires: list = field(default_factory=list)
    findings: list = field(default_factory=list)
    error: Outcome | None = None


def expire(*_):
    raise TimeoutError


@cache
def handle_alarms():
    signal.signal(signal.SIGALRM, expire)


@contextmanager
def deadline():
    """Against a hang."""
    handle_alarms()
    signal.alarm(SECONDS)
    try:
        yield
    finally:
        signal.alarm(0)


def limit_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))


def failure(code, text):
    if broken := re.search(r"node '(\w+)' breaks (?:the guarantee )?([\w.]+)", text):
        status = "refused" if code == "FAILED_PRECONDITION" else "broke"
        return Outcome(status, text, *broken.groups())
    return Outcome("skipped" if code in NO_ANSWER else "broke", f"{code}: {text}")


def with_tensors(request, feed):
    parts = [f"{request} {len(feed)}\n".encode()]
    for name, array in feed.items():
        words = ["tensor", name, np_dtype_to_tensor_dtype(array.dtype), array.nbytes, *array.shape]
        parts += [" ".join(map(str, words)).encode(), b"\n", array.tobytes()]
    return b"".join(parts)


def with_model(request, model, flags=()):
    data, lines = model.SerializeToString(), "".join(f"{flag}\n" for flag in flags)
    return f"{request} {len(data)} {len(flags)}\n".encode() + data + lines.encode()


def read_report(rows):
    report = Report()
    for kind, *row in rows:
        if kind == "verdict":
            report.verdict, report.exact = row[0], row[1] == "1"
        elif kind == "requires":
            report.requires.append(row[0])
        elif kind == "finding":
            report.findings.append(Finding(*row))
        elif kind == "counterexample":
            report.findings[-1].counterexample = {}
        elif kind == "dim":
            report.findings[-1].counterexample[row[0]] = int(row[1])
        elif kind == "error":
            report.error = failure(*row)
    return report


def read_outcome(rows):
    outputs = {}
    for kind, *row in rows:
        if kind == "error":
            return failure(*row)
        if kind != "tensor":
            continue
        name, dtype, _, shape, data = row
        if int(dtype) not in DTYPES:
            return Outcome("skipped", "NumPy lacks the dtype")
        try:
            flat = np.frombuffer(data, DTYPES[int(dtype)])
            outputs[name] = flat.reshape([int(size) for size in shape.split()])
        except ValueError:
            return Outcome("skipped", "NumPy refuses the shape")
    return Outcome("ran", outputs=outputs)


class Engine:
    def __init__(self, driver, sanitized=False):
        self.driver, self.process = driver, None
        # AddressSanitizer maps terabytes, and has its own limits.
        self.prepare = None if sanitized else limit_memory

    def close(self):
        if self.process:
            self.process.kill()
            with suppress(BrokenPipeError):
                self.process.communicate()
        self.process = None

    def ask(self, request):
        """The rows of the answer. A tensor's ends with its bytes."""
        self.process = self.process or subprocess.Popen(
            self.driver,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=ALLOCATORS | dict(os.environ),
            preexec_fn=self.prepare,
        )
        rows = []
        try:
            with deadline():
                self.process.stdin.write(request)
                self.process.stdin.flush()
                while line := self.process.stdout.readline().decode():
                    if line == "end\n":
                        return rows
                    rows.append(row := line[:-1].split("\t"))
                    if row[0] == "tensor":
                        row.append(self.process.stdout.read(int(row[3])))
                    elif row[0] == "model":
                        row.append(self.process.stdout.read(int(row[2])))
                error = ["INTERNAL", f"the process ended with {self.process.wait()}"]
        except TimeoutError:
            error = ["DEADLINE_EXCEEDED", "no answer in time"]
        self.close()
        return [["error", *error]]

    def check(self, model, flags=()):
        return read_report(self.ask(with_model("check", model, flags)))

    def run(self, feed, way):
        """Runs the model that was last checked, in one of the ways of driver.cc."""
        return read_outcome(self.ask(with_tensors(f"run {way}", feed)))

    def guard(self, feed):
        """What the guard library says by the contract file (admits, refuses or unsure), and why."""
        ((answer, *why),) = self.ask(with_tensors("guard", feed))
        return answer, " ".join(why)

    def instrument(self):
        """The last model with guard nodes, and whether they check everything. Or a failure."""
        ((kind, *row),) = self.ask(b"instrument\n")
        return failure(*row) if kind == "error" else (row[2], row[0] == "0")

    def evaluate(self, model):
        """Runs a model of constants, whose rules therefore see only plain numbers."""
        rows = self.ask(with_model("evaluate", model))
        report = read_report(rows)
        if report.verdict == "invalid":
            found = next(each for each in report.findings if each.status == "refuted")
            return Outcome("refused", found.message, found.node, found.constraint)
        outcome = read_outcome(rows)
        outcome.warnings = tuple(f.constraint for f in report.findings if f.status == "warning")
        return outcome
