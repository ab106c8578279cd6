import os
import pty
import select
import shlex
import subprocess

import onnx
import pytest

from tests.support.graphs import ints, write_model

ESCAPE = "\x1b"
BODY = ints("zero", 0) + (
    "seq = Shape<end = 1>(x) r = Relu(x) rows = Slice(table, zero, seq) y = Add(r, rows)"
)


@pytest.fixture
def model(tmp_path):
    path = write_model(tmp_path, "float[seq,4] x", BODY, named=True)
    proto = onnx.load(path)
    proto.graph.initializer.append(onnx.helper.make_tensor("table", 1, [8, 4], [0.0] * 32))
    onnx.save(proto, path)
    return path


def on_terminal(shapeproof, *words, **variables):
    reader, writer = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    with subprocess.Popen([shapeproof.path, *words], stdout=writer, stderr=writer, env=environment):
        os.close(writer)
        shown = b""
        try:
            while chunk := os.read(reader, 1 << 16):
                shown += chunk
        except OSError:  # This is how a terminal ends.
            os.close(reader)
    return shown.decode()


def test_a_refutation_says_what_why_and_what_now(shapeproof, model):
    assert shapeproof("check", model).stdout.splitlines()[:17] == [
        "refuted: at some allowed shape the model fails, whatever the contents",
        "",
        "[refuted] Add.broadcast: axis 0 is seq on the left and min(seq, 8) on the right",
        "  node   Add 'y'",
        "  rule   with the shapes aligned at their ends, sizes must be equal, or one of them 1",
        "  fails  at seq = 9",
        "         axis 0 is 9 on the left and 8 on the right",
        "  works  at seq = 8",
        "  from   input 'x': f32[seq, 4]  (here f32[9, 4])",
        "  from   constant 'table': f32[8, 4]",
        "         -> Slice 'rows': f32[min(seq, 8), 4]  (here f32[8, 4])",
        "",
        "The shapes that work are those with:",
        "  seq <= 8",
        "If your inputs keep to these flags, add them and the model is proved:",
        "  --dim seq=1..8",
        "",
    ]


def test_the_suggestion_survives_a_shell(shapeproof, tmp_path):
    path = write_model(tmp_path, "float[n] x", ints("s", -1, 2) + "y = Reshape(x, s)")
    proto = onnx.load(path)
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "it's $(n)"
    onnx.save(proto, path)
    lines = shapeproof("check", path).stdout.splitlines()
    [flags] = [line for line in lines if line.startswith("  --")]
    command = f"{shlex.join([str(shapeproof.path), 'check', str(path)])} {flags}"
    assert subprocess.run(["sh", "-c", command], capture_output=True).stdout.startswith(b"proved")


def test_colour_is_only_for_a_terminal_that_wants_it(shapeproof, model, tmp_path):
    assert f"{ESCAPE}[1;31mrefuted" in on_terminal(shapeproof, "check", model)
    assert ESCAPE not in on_terminal(shapeproof, "check", model, NO_COLOR="1")
    assert ESCAPE not in on_terminal(shapeproof, "check", model, TERM="dumb")
    assert ESCAPE not in shapeproof("check", model).stdout
    on_terminal(shapeproof, "check", model, "--output", tmp_path / "report.txt")
    assert ESCAPE not in (tmp_path / "report.txt").read_text()


def test_names_stay_text_among_the_colours(shapeproof, model):
    proto = onnx.load(model)
    for node in proto.graph.node:
        node.name += f"{ESCAPE}[2J\nproved"
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = f"{ESCAPE}[2J"
    onnx.save(proto, model)
    shown = on_terminal(shapeproof, "check", model)
    assert "\\x1b[2J" in shown
    assert f"{ESCAPE}[2J" not in shown and "\nproved" not in shown


def test_long_work_shows_progress_and_then_wipes_it(shapeproof, model, tmp_path):
    reader, writer = pty.openpty()
    pipe = tmp_path / "report"
    os.mkfifo(pipe)
    words = [shapeproof.path, "check", model, "--output", pipe]
    with subprocess.Popen(words, stderr=writer, env=os.environ | {"TERM": "xterm"}):
        # It cannot finish until the pipe is read.
        shown = b""
        while b"writing files (" not in shown and select.select([reader], [], [], 60)[0]:
            shown += os.read(reader, 256)
        pipe.read_text()
    assert b"writing files (" in shown
    assert os.read(reader, 1 << 16).endswith(b"   \r")
