"""SFace rebuilt from its published weights, in float32 or in int8."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from edgeface.arrays import Floats
from edgeface.vision.graphs import attribute, pack, planar, unpack

SIDE = 112
ZERO = 128  # the uint8 value that stands for 0 in every int8 activation


@dataclass(frozen=True)
class Layer:
    """A convolution and its PRelu, or without a slope the last, dense layer."""

    weight: Floats  # outputs x inputs per group x height x width
    bias: Floats
    slope: Floats | None = None
    stride: int = 1
    groups: int = 1

    def fed(self, factor: Floats) -> "Layer":
        """The layer that does the same on inputs whose channels are divided by `factor`."""
        shape = (-1, 1, 1, 1) if self.groups > 1 else (1, -1, 1, 1)
        return replace(self, weight=self.weight * factor.reshape(shape))

    def scaled(self, factor: Floats, offset: Floats | float = 0.0) -> "Layer":
        weight = self.weight * factor.reshape(-1, 1, 1, 1)
        return replace(self, weight=weight, bias=self.bias * factor + offset)

    @property
    def geometry(self) -> dict[str, Any]:
        side = self.weight.shape[2]
        return {
            "kernel_shape": [side, side],
            "pads": [side // 2] * 4,
            "strides": [self.stride] * 2,
            "group": self.groups,
        }


def read_layers(path: Path) -> list[Layer]:
    """The network as a chain on BGR pixels minus 127.5, with batch norms folded and slopes <= 1."""
    _, nodes, constants = unpack(path)

    def of_type(op_type: str) -> list[onnx.NodeProto]:
        return [node for node in nodes if node.op_type == op_type]

    def affine(norm: onnx.NodeProto) -> tuple[Floats, Floats]:
        gamma, beta, mean, variance = (constants[name] for name in norm.input[1:])
        factor = gamma / np.sqrt(variance + attribute(norm, "epsilon"))
        return factor, beta - mean * factor

    *norms, before_dense, after_dense = map(affine, of_type("BatchNormalization"))
    layers: list[Layer] = []
    carried = np.full(3, 1 / 128)
    for conv, norm, prelu in zip(of_type("Conv"), norms, of_type("PRelu"), strict=True):
        weight = constants[conv.input[1]] if layers else constants[conv.input[1]][:, ::-1]
        slope = constants[prelu.input[1]].ravel()
        # prelu(x, a) = -a prelu(-x, 1/a), which brings every slope to 1 or less.
        steep = slope > 1
        layer = Layer(
            weight,
            np.zeros(len(weight)),
            np.where(steep, 1 / np.maximum(slope, 1), slope),
            attribute(conv, "strides")[0],
            attribute(conv, "group"),
        )
        layers.append(layer.fed(carried).scaled(*norm).scaled(np.where(steep, -1.0, 1.0)))
        carried = np.where(steep, -slope, 1.0)

    _, weight_name, bias_name = of_type("Gemm")[0].input
    weight = constants[weight_name].reshape(-1, len(carried), 7, 7)
    factor, offset = before_dense
    dense = Layer(weight, constants[bias_name] + weight.sum((2, 3)) @ offset)
    return [*layers, dense.fed((factor * carried).astype(np.float32)).scaled(*after_dense)]


def float_graph(layers: list[Layer], outputs: tuple[str, ...] = ("vector",)) -> bytes:
    """`outputs` may also name `conv0`, `conv1`...: a layer's values before its PRelu."""
    *convolutions, dense = layers
    constants = {"middle": np.array(127.5)}
    nodes = [*planar("pixels"), helper.make_node("Sub", ["pixels", "middle"], ["x0"])]
    for i, layer in enumerate(convolutions):
        slope = np.array(layer.slope).reshape(-1, 1, 1)
        constants |= {f"w{i}": layer.weight, f"b{i}": layer.bias, f"a{i}": slope}
        nodes += [
            helper.make_node("Conv", [f"x{i}", f"w{i}", f"b{i}"], [f"conv{i}"], **layer.geometry),
            # ONNX Runtime's own PRelu would take a third of the network's time.
            helper.make_node("Mul", [f"conv{i}", f"a{i}"], [f"leak{i}"]),
            helper.make_node("Max", [f"conv{i}", f"leak{i}"], [f"x{i + 1}"]),
        ]
    # The last layer is two thirds of the weights, so it is kept in bytes to save memory.
    weight, constants["scale"], _ = _quantised(dense)
    constants["bias"] = dense.bias
    constants = {name: value.astype(np.float32) for name, value in constants.items()}
    constants["weight"] = weight.reshape(len(weight), -1).T
    inputs = ["flat", "weight", "scale", "", "bias"]
    nodes += [
        helper.make_node("Flatten", [f"x{len(convolutions)}"], ["flat"]),
        helper.make_node("DynamicQuantizeMatMul", inputs, ["vector"], domain="com.microsoft"),
    ]
    return pack(nodes, constants, [SIDE, SIDE, 3], list(outputs))


def int8_graph(layers: list[Layer], ranges: list[Floats]) -> bytes:
    """Channels last and uint8 throughout. `ranges` bounds each channel before its PRelu.

    The input is BGRA, because the fast kernels want channels in fours.
    PRelu commutes with a positive factor, so every channel is scaled to fill its byte. With a
    slope of at most 1 it is also `max(x, a x)`, which needs no trip through floats.
    """
    *convolutions, dense = layers
    constants: dict[str, Floats] = {
        "one": np.array(1, np.float32),
        "zero": np.array(ZERO, np.uint8),
        "none": np.array(0, np.int8),
    }
    nodes: list[onnx.NodeProto] = []

    def convolve(layer: Layer, x: str, y: str) -> None:
        constants[f"{y}.w"], constants[f"{y}.s"], constants[f"{y}.b"] = _quantised(layer)
        inputs = [x, "one", "zero", f"{y}.w", f"{y}.s", "none", "one", "zero", f"{y}.b"]
        options = {"domain": "com.microsoft", "channels_last": 1, **layer.geometry}
        nodes.append(helper.make_node("QLinearConv", inputs, [y], **options))

    def reshape(x: str, y: str, *shape: int) -> None:
        constants[f"{y}.shape"] = np.array(shape, np.int64)
        nodes.append(helper.make_node("Reshape", [x, f"{y}.shape"], [y]))

    first = convolutions[0]
    convolutions[0] = replace(
        first,
        weight=np.pad(first.weight, ((0, 0), (0, 1), (0, 0), (0, 0))),  # alpha counts for nothing
        bias=first.bias + first.weight.sum((1, 2, 3)) * (ZERO - 127.5),
    )
    x, step, side = "image", np.ones(4), SIDE
    for i, (layer, reach) in enumerate(zip(convolutions, ranges, strict=True)):
        convolve(layer.fed(step).scaled(127 / reach), x, f"conv{i}")
        x, step, side = f"x{i}", reach / 127, side // layer.stride
        # The kernel pays per pixel, so seven pixels pass for one with seven times the channels.
        slope = np.tile(np.array(layer.slope), 7).reshape(-1, 1, 1, 1)
        reshape(f"conv{i}", f"wide{i}", 1, side, side // 7, -1)
        convolve(Layer(slope, np.zeros(len(slope)), groups=len(slope)), f"wide{i}", f"leak{i}")
        nodes.append(helper.make_node("Max", [f"wide{i}", f"leak{i}"], [f"max{i}"]))
        reshape(f"max{i}", x, 1, side, side, -1)

    weight, constants["s"], constants["b"] = _quantised(dense.fed(step.astype(np.float32)))
    constants["w"] = weight.transpose(2, 3, 1, 0).reshape(-1, len(weight))
    inputs = ["flat", "one", "zero", "w", "s", "nones", "b"]
    constants["nones"] = np.zeros(len(weight), np.int8)
    nodes += [
        helper.make_node("Flatten", [x], ["flat"]),
        helper.make_node("QGemm", inputs, ["vector"], domain="com.microsoft"),
    ]
    return pack(nodes, constants, [SIDE, SIDE, 4], ["vector"])


def _quantised(layer: Layer) -> tuple[Floats, Floats, Floats]:
    """Weights, their scale per output, and the bias on that scale."""
    # AVX2 adds pairs of products in 16 bits, which full 8-bit weights would overflow.
    # Depthwise kernels do not.
    limit = 126 if layer.groups > 1 else 63
    largest = np.abs(layer.weight).max((1, 2, 3))
    scale = np.maximum(largest / limit, np.abs(layer.bias) / 2**24 + 1e-12)
    weight = layer.weight / scale.astype(np.float32).reshape(-1, 1, 1, 1)
    if layer.weight.shape[2] == 3:
        # Neighbouring pixels are alike, so rounding must keep each filter's sum.
        totals = np.rint(weight.reshape(len(weight), -1).cumsum(axis=1))
        weight = np.diff(totals, axis=1, prepend=0).reshape(weight.shape)
    return (
        np.rint(weight).astype(np.int8),
        scale.astype(np.float32),
        np.rint(layer.bias / scale).astype(np.int32),
    )
