"""ONNX Runtime and the onnx package, in a process of their own, as some bad inputs kill them."""

import faulthandler
import multiprocessing
import os
import re
import signal
from functools import lru_cache

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

from tests.differential.engine import Outcome, deadline, limit_memory

CPU_SECONDS = 3
# It lacks the operator, the opset, the dtype, the memory, or declared shapes in a body.
NO_ANSWER = re.compile(
    "NOT_IMPLEMENTED|NotImplemented|No Op registered|is not a registered|under development"
    "|is deprecated|data type is not supported|bad_alloc|MemoryError|Subgraph must have the shape"
    "|does not support double|Type Error.*(_inlfunc_|in node \\(\\))"
)


@lru_cache(2)
def session_of(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.enable_mem_pattern = options.enable_mem_reuse = options.enable_cpu_mem_arena = False
    providers = ["CPUExecutionProvider"]
    session = onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)
    return session, [output.name for output in session.get_outputs()]


def onnx_runtime(model, feed):
    session, names = session_of(model)
    outputs = dict(zip(names, session.run(None, feed), strict=True))
    if any(array is None for array in outputs.values()):
        raise ValueError("an output is unset")
    return outputs


def reference(model, feed):
    """The onnx package's strict shape inference, and then its reference implementation."""
    onnx.shape_inference.infer_shapes(model, strict_mode=True)
    evaluator = ReferenceEvaluator(model)
    arrays = map(np.asarray, evaluator.run(None, feed))
    return dict(zip(evaluator.output_names, arrays, strict=True))


def serve(pipe, other_end):
    other_end.close()
    limit_memory()
    faulthandler.disable()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    onnxruntime.set_default_logger_severity(4)
    while True:
        run, model, feed = pipe.recv()
        # Its signal ends the process. Unlike the deadline, it does not depend on the load.
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            pipe.send(Outcome("ran", outputs=run(model, feed)))
        except Exception as error:  # Their errors share no narrower base class.
            text = " ".join(f"{type(error).__name__}: {error}".split())
            pipe.send(Outcome("skipped" if NO_ANSWER.search(text) else "refused", text))


class Peer:
    def __init__(self, takes_bad_inputs):
        # On inputs that we refuse it may read out of bounds, so whether it runs is down to chance.
        self.takes_bad_inputs = takes_bad_inputs
        self.process = self.pipe = None

    def close(self):
        if self.process:
            self.process.kill()
            self.process.join()
        self.process = None

    def run(self, model, feed, how=onnx_runtime):
        """`model` is serialized."""
        if self.process is None:
            forking = multiprocessing.get_context("fork")
            self.pipe, far_end = forking.Pipe()
            self.process = forking.Process(target=serve, args=(far_end, self.pipe), daemon=True)
            self.process.start()
            far_end.close()
        try:
            with deadline():
                self.pipe.send((how, model, feed))
                return self.pipe.recv()
        except (EOFError, OSError):
            self.close()
            return Outcome("broke", "it crashed or hung")
