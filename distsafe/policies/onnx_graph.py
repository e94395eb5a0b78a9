"""A policy as an ONNX model, from raw observation columns to its distribution."""

import json
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from distsafe.errors import InputError
from distsafe.policies.encoding import CLIP, Encoding
from distsafe.policies.heads import LOG_SPREAD_LIMIT, Gaussian
from distsafe.policies.network import NetworkPolicy

MASK, PROBS, MEAN, STD = "action_mask", "action_probs", "action_mean", "action_std"
FORMAT_VERSION = 1
_OPSETS = {"": 17, "ai.onnx.ml": 2}
_IR_VERSION = 8
_ROWS = "rows"


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """An input is the name of a value, or else a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = output or f"distsafe/value_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        name = f"distsafe/constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def to_onnx(policy: NetworkPolicy, with_mask: bool) -> onnx.ModelProto:
    """One input for each observation column, under its name, with a value for each row."""
    graph, encoding, count = _Graph(), policy.encoding, len(policy.space.labels)
    if clash := {MASK, PROBS, MEAN, STD}.intersection(encoding.columns):
        raise InputError(f"The export needs the name {min(clash)!r}. Rename that observation.")
    kinds = dict.fromkeys(encoding.columns, TensorProto.FLOAT)
    kinds |= dict.fromkeys(encoding.categories, TensorProto.STRING)
    inputs = [helper.make_tensor_value_info(name, kind, [_ROWS]) for name, kind in kinds.items()]
    raw = graph.add("Cast", _network(graph, policy), to=TensorProto.DOUBLE)
    if isinstance(policy.head, Gaussian):
        if with_mask:
            raise InputError("This policy's actions are continuous, so it takes no mask.")
        names = _gaussian(graph, raw, policy.head)
    else:
        if with_mask:
            inputs.append(helper.make_tensor_value_info(MASK, TensorProto.BOOL, [_ROWS, count]))
            raw = graph.add("Where", MASK, raw, -np.inf)
        names = [graph.add("Softmax", raw, axis=1, output=PROBS)]
    shape = [_ROWS if inputs else 1, count or policy.space.dimensions]
    outputs = [helper.make_tensor_value_info(name, TensorProto.DOUBLE, shape) for name in names]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "policy", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="distsafe",
        producer_version=version("distsafe"),
    )
    facts = {"actions": json.dumps(policy.space.labels), "policy_sha256": policy.digest()}
    helper.set_model_props(model, {**facts, "format_version": str(FORMAT_VERSION)})
    onnx.checker.check_model(model, full_check=True)
    return model


def _network(graph: _Graph, policy: NetworkPolicy) -> str:
    *hidden, readout = policy.architecture.layers(policy.parameters)
    if not policy.encoding.width:
        nothing = np.zeros((1, 0), np.float32)
        return graph.add("Identity", policy.architecture.forward(policy.parameters, nothing))
    inputs = active = _encoded(graph, policy.encoding)
    for layer in hidden:
        active = graph.add("Relu", graph.add("Gemm", active, layer[:-1], layer[-1]))
    read = [active] * bool(hidden) + [inputs] * policy.architecture.skip
    return graph.add("Gemm", graph.add("Concat", *read, axis=1), readout[:-1], readout[-1])


def _encoded(graph: _Graph, encoding: Encoding) -> str:
    def column(name: str) -> str:
        return graph.add("Unsqueeze", name, [1])

    def one_hot(name: str, values: np.ndarray) -> str:
        return graph.add("Cast", graph.add("Equal", column(name), values), to=TensorProto.FLOAT)

    parts = []
    if encoding.numbers:
        means, spreads = np.array(list(encoding.numbers.values()), np.float32).T
        numbers = graph.add("Concat", *map(column, encoding.numbers), axis=1)
        scaled = graph.add("Div", graph.add("Sub", numbers, means), spreads)
        filled = graph.add("Where", graph.add("IsNaN", scaled), np.float32(0), scaled)
        parts.append(graph.add("Clip", filled, np.float32(-CLIP), np.float32(CLIP)))
    for name, levels in encoding.levels.items():
        parts.append(one_hot(name, np.array(levels, np.float32)))
    for name, labels in encoding.categories.items():
        codes = list(range(len(labels)))
        lookup = {"keys_strings": labels, "values_int64s": codes, "default_int64": -1}
        coded = graph.add("LabelEncoder", name, domain="ai.onnx.ml", **lookup)  # type: ignore[arg-type]
        parts.append(one_hot(coded, np.array(codes, np.int64)))
    return graph.add("Concat", *parts, axis=1)


def _gaussian(graph: _Graph, raw: str, head: Gaussian) -> list[str]:
    width = len(head.centre)
    means, log_spreads = (graph.add("Slice", raw, [at], [at + width], [1]) for at in (0, width))
    spreads = graph.add("Exp", graph.add("Clip", log_spreads, -LOG_SPREAD_LIMIT, LOG_SPREAD_LIMIT))
    return [
        graph.add("Add", graph.add("Mul", means, head.spread), head.centre, output=MEAN),
        graph.add("Mul", spreads, head.spread, output=STD),
    ]
