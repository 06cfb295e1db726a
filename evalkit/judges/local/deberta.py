"""DeBERTa-v3 classifiers, run in 8 bits."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from evalkit.judges.local.conversion import Checkpoint, Floats32, OnnxGraph, session

LONGEST = 512
BUCKETS = 256


def fits(config: Mapping[str, Any]) -> bool:
    """Whether this is the DeBERTa-v3 layout that `build` describes."""
    layout = {"model_type": "deberta-v2", "position_buckets": BUCKETS, "max_position_embeddings": LONGEST}
    layout |= {"share_att_key": True, "position_biased_input": False, "type_vocab_size": 0, "hidden_act": "gelu"}
    return all(config.get(key) == value for key, value in layout.items()) and not config.get("conv_kernel_size")


def build(g: OnnxGraph, weights: Checkpoint) -> None:
    """The logits of one sequence. What depends only on positions is computed here, once."""
    config = weights.config
    width, heads, layers = config["hidden_size"], config["num_attention_heads"], config["num_hidden_layers"]
    size, epsilon = width // heads, config["layer_norm_eps"]
    ids, buckets = g.input("ids", "n", integer=True), g.input("buckets", "used", integer=True)
    forward, backward = (g.input(name, heads, "n", "n", integer=True) for name in ("forward", "backward"))

    def pair(name: str) -> tuple[Floats32, Floats32]:
        return weights[name + ".weight"], weights[name + ".bias"]

    def norm(x: str, name: str) -> str:
        return g("LayerNormalization", x, *pair(name), epsilon=epsilon)

    def split(x: str) -> str:
        return g("Transpose", g("Reshape", x, [-1, heads, size]), perm=[1, 0, 2])

    def against(a: str, b: str) -> str:
        return g("FusedMatMul", a, b, transB=1, domain="com.microsoft")

    distances = weights["deberta.encoder.rel_embeddings.weight"]
    gain, shift = pair("deberta.encoder.LayerNorm")
    distances = distances - distances.mean(axis=1, keepdims=True)
    distances = distances / np.sqrt(distances.var(axis=1, keepdims=True) + epsilon) * gain + shift

    def of_distances(weight: Floats32, bias: Floats32) -> str:
        by_head = (distances @ weight.T + bias).reshape(-1, heads, size).transpose(1, 0, 2)
        return g("Gather", by_head, buckets, axis=1)

    x = norm(g.embed(weights["deberta.embeddings.word_embeddings.weight"], ids), "deberta.embeddings.LayerNorm")
    for layer in range(layers):
        at = f"deberta.encoder.layer.{layer}."
        to_query = [each / (3 * size) ** 0.5 for each in pair(at + "attention.self.query_proj")]
        to_key = pair(at + "attention.self.key_proj")
        linear = g.quantise(x, width)
        query, key = split(linear(*to_query)), split(linear(*to_key))
        value = split(linear(*pair(at + "attention.self.value_proj")))

        to_position = g("GatherElements", against(query, of_distances(*to_key)), forward, axis=2)
        from_position = g("GatherElements", against(key, of_distances(*to_query)), backward, axis=2)
        scores = g("Sum", against(query, key), to_position, g("Transpose", from_position, perm=[0, 2, 1]))
        mixed = g("Reshape", g("Transpose", g("MatMul", g("Softmax", scores), value), perm=[1, 0, 2]), [-1, width])
        if layer == layers - 1:  # The classifier looks only at the first token.
            x, mixed = g("Gather", x, [0]), g("Gather", mixed, [0])
        x = g("Add", x, g.quantise(mixed, width)(*pair(at + "attention.output.dense")))
        x = norm(x, at + "attention.output.LayerNorm")

        inner = g("Gelu", g.quantise(x, width)(*pair(at + "intermediate.dense")))
        x = g("Add", x, g.quantise(inner, config["intermediate_size"])(*pair(at + "output.dense")))
        x = norm(x, at + "output.LayerNorm")

    pooled = g("Gelu", g("Gemm", x, *pair("pooler.dense"), transB=1))
    g.output(g("Gemm", pooled, *pair("classifier"), transB=1))


class Deberta:
    """Reads one sequence at a time, so none is padded."""

    def __init__(self, path: Path) -> None:
        self._session = session(path)
        self._heads = self._session.get_inputs()[2].shape[0]

    def classify(self, ids: Sequence[int]) -> Floats32:
        # Near distances have a bucket each, and far ones share buckets on a log scale.
        distance = np.subtract.outer(np.arange(len(ids)), np.arange(len(ids)))
        near, far = BUCKETS // 2, np.maximum(np.abs(distance), 1)
        shared = np.ceil(np.log(far / near) / np.log((LONGEST - 1) / near) * (near - 1)) + near
        bucket = np.where(far <= near, distance, np.sign(distance) * shared).astype(np.int64) + BUCKETS
        used = np.arange(bucket.min(), bucket.max() + 1)
        feed = {"ids": np.array(ids, np.int64), "buckets": used}
        for name, table in (("forward", bucket), ("backward", bucket.T)):
            feed[name] = np.tile(table - used[0], (self._heads, 1, 1))
        return np.asarray(self._session.run(None, feed)[0][0])
