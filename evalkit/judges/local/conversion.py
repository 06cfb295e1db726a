"""Turning a checkpoint's weights into an 8-bit ONNX graph, once, without PyTorch."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
import onnxruntime
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open
from scipy.linalg import hadamard

from evalkit.files import replacing
from evalkit.judges.local.worker import stop_if_cancelled

Floats32 = NDArray[np.float32]

# A few activations in a transformer are hundreds of times larger than the rest, and rounding to 8 bits would flatten
# the rest to zero. Rotating each block of features spreads them out (QuaRot, Ashkboos et al. 2024); the weights get
# the same rotation, so the product is unchanged.
BLOCK = 64
ROTATION = (hadamard(BLOCK) / np.sqrt(BLOCK)).astype(np.float32)
# Weights keep 7 bits, since AVX2 adds pairs of products in 16 bits, where 8-bit weights overflow.
WEIGHT_LEVELS = 63


class Checkpoint:
    """A model folder's configuration, and its tensors read one at a time."""

    def __init__(self, folder: Path) -> None:
        self.config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
        self._files = {name: path for path in folder.glob("model*.safetensors") for name in _open(path).keys()}  # noqa: SIM118

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def __getitem__(self, name: str) -> Floats32:
        stop_if_cancelled()
        # numpy knows bfloat16 because importing onnx registers it.
        return np.asarray(_open(self._files[name]).get_tensor(name), dtype=np.float32)


def _open(path: Path) -> Any:
    return safe_open(path, "numpy")  # type: ignore[no-untyped-call, unused-ignore]


class OnnxGraph:
    """An ONNX graph under construction. Values are named by strings, and weights go straight to disk."""

    def __init__(self, weights: BinaryIO, location: str) -> None:
        self._weights, self._location = weights, location
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def __call__(self, op: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Add a node and name its output. An input that is not a name becomes a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{op}{len(self._nodes)}"
        self._nodes.append(helper.make_node(op, names, [output], **attributes))
        return output

    def input(self, name: str, *shape: int | str, integer: bool = False) -> str:
        kind = TensorProto.INT64 if integer else TensorProto.FLOAT
        self._inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, value: str) -> None:
        self._outputs.append(helper.make_empty_tensor_value_info(value))

    def embed(self, table: Floats32, ids: str) -> str:
        return self("Cast", self("Gather", table.astype(np.float16), ids), to=TensorProto.FLOAT)

    def quantise(self, x: str, width: int) -> Callable[..., str]:
        """Round `x` (tokens by features) to 8 bits, and return a function that multiplies it by a weight matrix.

        Each token has a scale of its own, so a token's result does not depend on what is read beside it.
        """
        x = self("Reshape", self("MatMul", self("Reshape", x, [-1, BLOCK]), ROTATION), [-1, width])
        peak = self("Max", self("ReduceMax", self("Abs", x), [-1]), 1e-12)
        rounded = self("QuantizeLinear", self("Div", x, peak), 1 / 127, np.uint8(128))

        def linear(weight: Floats32, bias: Floats32 | None = None) -> str:
            rotated = (weight.reshape(-1, BLOCK) @ ROTATION).reshape(weight.shape)
            step = np.maximum(np.abs(rotated).max(axis=1), 1e-12) / WEIGHT_LEVELS
            levels = np.rint(rotated / step[:, None]).astype(np.int8).T
            y = self("MatMulIntegerToFloat", rounded, levels, 1 / 127, step, np.uint8(128), domain="com.microsoft")
            y = self("Mul", y, peak)
            return y if bias is None else self("Add", y, bias)

        return linear

    def model(self) -> bytes:
        graph = helper.make_graph(self._nodes, "model", self._inputs, self._outputs, self._constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())

    def _constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        name = f"constant{len(self._constants)}"
        if array.nbytes < 1024:
            tensor = numpy_helper.from_array(array, name)
        else:
            offset = self._weights.seek(-self._weights.tell() % 4096, 1)  # Whole pages can be mapped, not copied.
            self._weights.write(array.tobytes())
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            tensor = TensorProto(name=name, data_type=kind, dims=array.shape, data_location=TensorProto.EXTERNAL)
            place: Mapping[str, object] = {"location": self._location, "offset": offset, "length": array.nbytes}
            for key, entry in place.items():
                tensor.external_data.add(key=key, value=str(entry))
        self._constants.append(tensor)
        return name


def convert(build: Callable[[OnnxGraph, Checkpoint], None], folder: Path, target: Path) -> None:
    """Write the graph that `build` describes. `target` appears last, so if it exists it is whole."""
    weights = target.with_suffix(".weights")
    with replacing(weights) as draft, draft.open("wb") as file:
        graph = OnnxGraph(file, weights.name)
        build(graph, Checkpoint(folder))
    with replacing(target) as draft:
        draft.write_bytes(graph.model())


def session(path: Path) -> Any:
    options = onnxruntime.SessionOptions()
    # Spinning threads would starve the notebook, and each other on a busy machine.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_mem_pattern = False  # Every input has another length.
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
