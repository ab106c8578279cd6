"""Small ragged models in ONNX's text syntax."""

import onnx
import onnx.parser

NEST = "shapeproof.ragged.AsNested"
UNNEST = "shapeproof.ragged.Unnest"
TO_PADDED = "shapeproof.ragged.ToPadded"
FROM_PADDED = "shapeproof.ragged.FromPadded"


def write_ragged(folder, inputs, body):
    """Nodes are named after their first outputs. Values that start with `y` are outputs."""
    header = '<ir_version: 10, opset_import: ["" : 21, "shapeproof.ragged" : 1]>'
    model = onnx.parser.parse_model(f"{header} g ({inputs}) => () {{ {body} }}")
    for node in model.graph.node:
        node.name = node.output[0]
        model.graph.output.extend(
            onnx.ValueInfoProto(name=name) for name in node.output if name.startswith("y")
        )
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"
