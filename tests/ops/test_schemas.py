"""Checks the rules' signatures, defaults and dtypes against ONNX's and ONNX Runtime's schemas."""

import json
import re
import subprocess
from dataclasses import dataclass

import onnx
import pytest
from onnxruntime.capi._pybind_state import get_all_operator_schema

FIRST_OPSET, UNBOUNDED = 7, 2**31 - 1
NEWEST_OPSET = min(29, onnx.defs.onnx_opset_version())
ML, NEWEST_ML_OPSET = "ai.onnx.ml", 5
DTYPES = {f"tensor({name.lower()})": n for name, n in onnx.TensorProto.DataType.items() if n}
USUAL = [DTYPES[f"tensor({name})"] for name in ("float", "int64", "uint8")]
# The reader or the verifier handles these itself.
WITHOUT_RULE = {"Constant", "If", "Loop", "Scan", "SequenceMap"}
# Without these, the output's dtype would follow an input's, and narrow what that may be.
ATTRIBUTES = {
    "DequantizeLinear": "output_dtype=1",
    "RandomNormalLike": "dtype=1",
    "RandomUniformLike": "dtype=1",
    "Mod": "fmod=1",
}
OTHER_DEFAULTS = {
    # Without a bound, it leaves an infinity as it is.
    *(("Clip", bound) for bound in ("min", "max")),
    # The rule states these as the output's dtype.
    *((name, "dtype") for name in ("Multinomial", "RandomNormal", "RandomUniform")),
    # The schema spells "off" as -1.
    ("com.microsoft.GroupQueryAttention", "smooth_softmax"),
}


@dataclass
class Version:
    name: str
    opset: int
    schema: object
    inputs: list
    outputs: list
    allowed: dict

    @staticmethod
    def of(name, opset, schema, type_of):
        inputs, outputs = [type_of(i) for i in schema.inputs], [type_of(o) for o in schema.outputs]
        spelled = {t: [t] for t in inputs + outputs}
        spelled |= {c.type_param_str: c.allowed_type_strs for c in schema.type_constraints}
        allowed = {t: {DTYPES[s] for s in spelled[t] if s in DTYPES} for t in inputs + outputs}
        if schema.max_input == UNBOUNDED:
            inputs.append(inputs[-1])
        return Version(name, opset, schema, inputs, outputs, allowed)

    def __str__(self):
        return f"{self.name} {self.opset}"


def standard_versions(domain, opsets):
    """Each version of each operator, at the first and the last opset where it holds."""
    for name in sorted({s.name for s in onnx.defs.get_all_schemas() if s.domain == domain}):
        spans = {}
        for opset in opsets:
            if name not in WITHOUT_RULE and onnx.defs.has(name, opset, domain):
                since = onnx.defs.get_schema(name, opset, domain).since_version
                spans.setdefault(since, []).append(opset)
        for span in spans.values():
            for opset in sorted({span[0], span[-1]}):
                schema = onnx.defs.get_schema(name, opset, domain)
                if not schema.deprecated:
                    full_name = f"{domain}.{name}".lstrip(".")
                    yield Version.of(full_name, opset, schema, lambda formal: formal.type_str)


@pytest.fixture(scope="module")
def versions(shapeproof):
    known = shapeproof("ops").stdout.split()
    fused = {
        f"{s.domain}.{s.name}": s for s in get_all_operator_schema() if s.domain not in ("", ML)
    }
    standard = standard_versions("", range(FIRST_OPSET, NEWEST_OPSET + 1))
    return [*standard, *standard_versions(ML, range(1, NEWEST_ML_OPSET + 1))] + [
        Version.of(name, 0, schema, lambda formal: formal.typeStr)
        for name, schema in fused.items()
        if name in known
    ]


@pytest.fixture(scope="module")
def ask(shapeproof):
    def answers(questions):
        probe = shapeproof.path.with_name("rule_probe")
        text = subprocess.check_output(probe, input="\n".join(questions), text=True, timeout=300)
        return [json.loads(line) for line in text.splitlines()]

    return answers


def leading_required(formals):
    """A rule asks by name for a required input that follows an optional one."""
    optional = [formal.option.name == "Optional" for formal in formals]
    return [*optional, True].index(True)


def test_signatures(versions, ask):
    faults = []
    for version, actual in zip(versions, ask(map(str, versions)), strict=True):
        schema = version.schema
        expected = {
            "min_inputs": leading_required(schema.inputs),
            "max_inputs": None if schema.max_input == UNBOUNDED else schema.max_input,
            "max_outputs": None if schema.max_output == UNBOUNDED else schema.max_output,
            "attributes": sorted(schema.attributes),
        }
        if actual is None:
            faults.append(f"{version}: no rule")
            continue
        for key, value in expected.items():
            if actual[key] != value:
                faults.append(f"{version}: {key} is {actual[key]}, not {value}")
    assert not faults, "\n".join(faults)


def scalar_defaults(schema):
    for name, attribute in schema.attributes.items():
        if hasattr(attribute, "default_value"):
            proto = attribute.default_value
        else:
            proto = onnx.AttributeProto.FromString(attribute._default_value)
        if proto.type in (proto.INT, proto.FLOAT, proto.STRING):
            value = onnx.helper.get_attribute_value(proto)
            yield name, value.decode() if isinstance(value, bytes) else value


def test_defaults(versions, ask):
    faults, compared = [], 0
    for version, actual in zip(versions, ask(map(str, versions)), strict=True):
        for name, value in scalar_defaults(version.schema):
            compared += 1
            found = actual["defaults"].get(name)
            if found != value and (version.name, name) not in OTHER_DEFAULTS:
                faults.append(f"{version}: {name} is {found} by default, not {value}")
    assert compared > 500
    assert not faults, "\n".join(faults)


def test_required_outputs(versions, shapeproof):
    for name, least in {(v.name, v.schema.min_output) for v in versions if v.schema.min_output > 1}:
        assert re.search(
            rf"{name}\.outputs: .* (==|>=) {least}$", shapeproof("ops", name).stdout, re.M
        )


def dtype_choices(version):
    """The inputs' dtypes, and whether the schema takes them."""
    allowed = version.allowed
    # QLinearConcat's schema has one type for its tensors, their scales and their zero points.
    if not all(allowed[t] for t in version.inputs) or version.name.endswith("QLinearConcat"):
        return
    usual = {t: next(d for d in [*USUAL, *allowed[t]] if d in allowed[t]) for t in version.inputs}
    for varied in usual:
        for dtype in DTYPES.values():
            chosen = usual | {varied: dtype}
            if version.name.endswith("MatMulNBits"):
                # Zero points that are floats must match A, which only the schema's text says.
                chosen["T3"] = onnx.TensorProto.UINT8
                if varied == "T3":
                    break
            yield [chosen[t] for t in version.inputs], dtype in allowed[varied]
    for position, varied in enumerate(version.inputs):
        if version.inputs.count(varied) > 1:
            dtypes = [usual[t] for t in version.inputs]
            dtypes[position] = min(allowed[varied] - {usual[varied]} or {onnx.TensorProto.UINT16})
            yield dtypes, False


def outputs_fit(version, inputs, outputs):
    bound = dict(zip(version.inputs, inputs, strict=True))
    for name, dtype in zip(version.outputs, outputs, strict=False):
        allowed = {bound[name]} if name in bound else version.allowed[name]
        if dtype and allowed and dtype not in allowed:
            return False
    return True


def test_dtypes(versions, ask):
    trials = [(version, *choice) for version in versions for choice in dtype_choices(version)]
    questions = []
    for version, dtypes, _ in trials:
        attribute = ATTRIBUTES.get(version.name, "")
        questions.append(f"{version} {' '.join(map(str, dtypes))} {attribute}")
    faults = {}
    for (version, dtypes, legal), outputs in zip(trials, ask(questions), strict=True):
        if legal != (outputs is not None) or (legal and not outputs_fit(version, dtypes, outputs)):
            faults.setdefault(str(version), f"{version}: {dtypes} gives {outputs}")
    assert len(trials) > 10_000
    assert not faults, "\n".join(faults.values())
