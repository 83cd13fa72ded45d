"""Rewrites that make the published networks run in ONNX Runtime."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgeface.arrays import Floats

OPSET = 17
IR_VERSION = 8


def unpack(path: Path) -> tuple[onnx.GraphProto, list[onnx.NodeProto], dict[str, Floats]]:
    """A graph, its working nodes and its constants, with block-quantised weights as float32."""
    graph = onnx.load(path).graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        if node.op_type == "DequantizeLinear":
            values, scale, zero = (constants[name] for name in node.input)
            block, axis = attribute(node, "block_size"), attribute(node, "axis")
            blocks = np.arange(values.shape[axis]) // block
            centred = values.astype(np.float32) - zero.take(blocks, axis)
            constants[node.output[0]] = centred * scale.take(blocks, axis)
        elif node.op_type == "Reshape" and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]].reshape(constants[node.input[1]])
        else:
            nodes.append(node)
    return graph, nodes, constants


def attribute(node: onnx.NodeProto, name: str) -> Any:
    return helper.get_node_attr_value(node, name)


def pack(
    nodes: list[onnx.NodeProto],
    constants: dict[str, Floats],
    image_shape: list[int | str],
    outputs: list[str],
) -> bytes:
    """A model whose one input, `image`, is uint8, 1 x height x width x channels."""
    used = {name for node in nodes for name in node.input}
    graph = helper.make_graph(
        nodes,
        "edgeface",
        [helper.make_tensor_value_info("image", onnx.TensorProto.UINT8, [1, *image_shape])],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in constants.items() if name in used],
    )
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString()


def planar(name: str) -> list[onnx.NodeProto]:
    """Nodes that turn `image` into the float32 planes `name`."""
    return [
        helper.make_node("Transpose", ["image"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node("Cast", ["planes"], [name], to=onnx.TensorProto.FLOAT),
    ]


def detector_graph(path: Path) -> bytes:
    """YuNet for any size in multiples of 32, with each kind of output joined over the strides."""
    graph, nodes, constants = unpack(path)
    kinds = ["cls", "obj", "bbox", "kps"]
    joins = [
        helper.make_node("Concat", [f"{kind}_{stride}" for stride in (8, 16, 32)], [kind], axis=1)
        for kind in kinds
    ]
    nodes = [*planar(graph.input[0].name), *nodes, *joins]
    return pack(nodes, constants, ["height", "width", 3], kinds)


def liveness_graph(path: Path) -> bytes:
    """The same arithmetic, in the shapes and the operations that have fast kernels."""
    graph, nodes, constants = unpack(path)
    fast = planar(graph.input[0].name)
    for node in nodes:
        if node.op_type in ("Conv", "PRelu"):
            for name in node.input[1:]:
                constants[name] = _channels_in_fours(constants[name])
        for groups in (each for each in node.attribute if each.name == "group" and each.i > 1):
            groups.i = len(constants[node.input[1]])
        if node.op_type == "PRelu" and constants[node.input[1]].max() <= 1:
            leak = f"{node.output[0]}.leak"
            fast.append(helper.make_node("Mul", node.input, [leak]))
            fast.append(helper.make_node("Max", [node.input[0], leak], node.output))
        else:
            fast.append(node)
    return pack(fast, constants, [80, 80, 3], [graph.output[0].name])


def _channels_in_fours(values: Floats) -> Floats:
    """Padded with zeros. Sides of 1 and 3 are not counts of hidden channels."""
    ends = [-side % 4 if axis < 2 and side > 3 else 0 for axis, side in enumerate(values.shape)]
    return np.pad(values, [(0, end) for end in ends])


def read_ranges(path: Path) -> list[Floats]:
    """A line per layer, with a number per channel."""
    return [np.array(line.split(), float) for line in path.read_text().splitlines()]
