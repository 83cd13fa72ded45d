"""A fitted model as one ONNX file, in the form that `model.file` reads."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgeface.arrays import Floats
from edgeface.model.file import BLANK_CHECKSUM, FORMAT_VERSION, checksum
from edgeface.model.graph import RBF_OUTPUTS
from edgeface.training.projection import Projection

if TYPE_CHECKING:  # scikit-learn is slow to import, and adapting does without it
    from edgeface.training.fit import Fitted
    from edgeface.training.svm import Svm

# Old enough for every supported ONNX Runtime, whichever version of onnx writes the file.
OPSETS = {"": 17, "ai.onnx.ml": 1}
IR_VERSION = 8


def to_onnx(fitted: "Fitted", metadata: Mapping[str, str]) -> bytes:
    model = helper.make_model(
        _merge(_projection_graph(fitted.projection), _scorer_graph(fitted.svm)),
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="edgeface",
    )
    fusion = "unit-mean" if fitted.projection.unit_features else "mean"
    return _sealed(model, {"format_version": str(FORMAT_VERSION), "fusion": fusion, **metadata})


def amended(content: bytes, metadata: Mapping[str, str], **constants: Floats) -> bytes:
    """A model file with these values replaced or added. A new constant is also an output."""
    model = onnx.load_from_string(content)
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    for name, value in constants.items():
        if name in tensors:
            tensors[name].CopyFrom(_constant(name, value))
        else:
            model.graph.initializer.append(_constant(name, value))
            model.graph.output.append(_port(name, list(value.shape)))
    earlier = {each.key: each.value for each in model.metadata_props if each.key != "checksum"}
    return _sealed(model, {**earlier, **metadata})


def read_projection(content: bytes) -> Projection:
    graph = onnx.load_from_string(content).graph
    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    unit = {node.input[0] for node in graph.node if node.op_type == "LpNormalization"}
    return Projection(
        arrays["mean"], arrays["axes"], arrays["scale"], "vectors" in unit, "scaled" in unit
    )


def _sealed(model: onnx.ModelProto, metadata: Mapping[str, str]) -> bytes:
    helper.set_model_props(model, {**metadata, "checksum": BLANK_CHECKSUM})
    model.metadata_props[-1].value = checksum(model.SerializeToString())
    return model.SerializeToString()


def _projection_graph(projection: Projection) -> onnx.GraphProto:
    normalise = {True: "LpNormalization", False: "Identity"}
    nodes = [
        helper.make_node(normalise[projection.unit_vectors], ["vectors"], ["normalised"]),
        helper.make_node("Sub", ["normalised", "mean"], ["centred"]),
        helper.make_node("MatMul", ["centred", "axes"], ["eigenfeatures"]),
        helper.make_node("Mul", ["eigenfeatures", "scale"], ["scaled"]),
        helper.make_node(normalise[projection.unit_features], ["scaled"], ["features"]),
    ]
    width, components = projection.axes.shape
    return helper.make_graph(
        nodes,
        "projection",
        [_port("vectors", ["faces", width])],
        [_port("features", ["faces", components])],
        [_constant(name, getattr(projection, name)) for name in ("mean", "axes", "scale")],
    )


def _scorer_graph(svm: "Svm") -> onnx.GraphProto:
    components = svm.support_vectors.shape[1]
    converted = _convert(svm, components)
    # The second output is [d, -d] for two classes and [d] for one. The label is not needed.
    nodes = [
        helper.make_node(
            "Abs" if svm.options.differences == "absolute" else "Identity",
            ["differences"],
            ["svm_input"],
        ),
        *converted.node,
        helper.make_node("Gather", [converted.output[1].name, "column"], ["scores"], axis=1),
    ]
    # As outputs, a device can read these for the factorised score without importing onnx.
    rbf = [_constant(name, getattr(svm.rbf, name)) for name in RBF_OUTPUTS] if svm.rbf else []
    return helper.make_graph(
        nodes,
        "scorer",
        [_port("differences", ["pairs", components])],
        [_port("scores", ["pairs"]), *(_port(each.name, list(each.dims)) for each in rbf)],
        [*converted.initializer, _constant("column", 0, np.int64), *rbf],
    )


def _convert(svm: "Svm", components: int) -> onnx.GraphProto:
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType

    inputs = [("input", FloatTensorType([None, components]))]
    plain = None if svm.options.svm == "one-class" else {"zipmap": False}
    with warnings.catch_warnings():
        # skl2onnx reads attributes that scikit-learn has deprecated.
        warnings.simplefilter("ignore", FutureWarning)
        model = convert_sklearn(svm.estimator, "svm", inputs, target_opset=OPSETS, options=plain)
    return onnx.compose.add_prefix_graph(model.graph, "svm_")


def _merge(first: onnx.GraphProto, second: onnx.GraphProto) -> onnx.GraphProto:
    return onnx.compose.merge_graphs(first, second, io_map=[], name="edgeface", doc_string="")


def _port(name: str, shape: list[Any]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def _constant(name: str, value: Any, dtype: type = np.float32) -> onnx.TensorProto:
    return numpy_helper.from_array(np.asarray(value, dtype), name)
