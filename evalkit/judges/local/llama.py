"""Chat models built like Llama, run in 8 bits. Text that several prompts share is read once."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from evalkit.judges.local.conversion import BLOCK, Checkpoint, Floats32, OnnxGraph, session
from evalkit.judges.local.worker import stop_if_cancelled

CHUNK = 256
"""Tokens per pass: enough to keep the processor busy, few enough to keep attention's memory small."""
_UNSUPPORTED = ("rope_scaling", "attention_bias", "mlp_bias", "quantization_config", "use_sliding_window")


def fits(config: Mapping[str, Any]) -> bool:
    """Whether `build` covers everything that this configuration asks for."""
    return (
        config["model_type"] in ("llama", "granite", "smollm3")
        and config.get("hidden_act") == "silu"
        and "rope_theta" in config
        and not any(config.get(key) for key in _UNSUPPORTED)
        and all(size % BLOCK == 0 for size in (config["hidden_size"], config["intermediate_size"]))
        and config.get("head_dim") in (None, config["hidden_size"] // config["num_attention_heads"])
    )


def build(g: OnnxGraph, weights: Checkpoint) -> None:
    """Logits for the tokens at `read`, then each layer's keys and values for all the new tokens."""
    config = weights.config
    width, heads, layers = config["hidden_size"], config["num_attention_heads"], config["num_hidden_layers"]
    groups, size = config.get("num_key_value_heads", heads), width // heads
    residual = config.get("residual_multiplier", 1.0)
    ids, positions = g.input("ids", "new", integer=True), g.input("positions", "new", 1)
    mask, read = g.input("mask", "new", "all"), g.input("read", "read", integer=True)

    angles = g("Mul", positions, np.tile(float(config["rope_theta"]) ** -(np.arange(0, size, 2) / size), 2))
    cos, sin = g("Cos", angles), g("Mul", g("Sin", angles), np.repeat([-1.0, 1.0], size // 2))

    def split(x: str, count: int) -> str:
        return g("Transpose", g("Reshape", x, [-1, count, size]), perm=[1, 0, 2])

    def rotate(x: str) -> str:
        halves = g("Slice", x, [size // 2], [size], [2]), g("Slice", x, [0], [size // 2], [2])
        return g("Add", g("Mul", x, cos), g("Mul", g("Concat", *halves, axis=2), sin))

    def norm(x: str, name: str) -> str:
        return g("SimplifiedLayerNormalization", x, weights[name], epsilon=config["rms_norm_eps"], axis=-1)

    table = weights["model.embed_tokens.weight"]
    x = g.embed(table * config.get("embedding_multiplier", 1.0), ids)
    memory = []
    for layer in range(layers):
        at = f"model.layers.{layer}."
        linear = g.quantise(norm(x, at + "input_layernorm.weight"), width)
        scale = config.get("attention_multiplier", size**-0.5)
        query = split(linear(weights[at + "self_attn.q_proj.weight"] * scale), heads)
        key = split(linear(weights[at + "self_attn.k_proj.weight"]), groups)
        if config.get("no_rope_layers", [1] * layers)[layer]:  # Despite the name, 1 marks a layer with positions.
            query, key = rotate(query), rotate(key)
        value = split(linear(weights[at + "self_attn.v_proj.weight"]), groups)
        memory += [key, value]
        key = g("Concat", g.input(f"past{2 * layer}", groups, "past", size), key, axis=1)
        value = g("Concat", g.input(f"past{2 * layer + 1}", groups, "past", size), value, axis=1)

        query = g("Reshape", query, [groups, heads // groups, -1, size])
        scores = g("FusedMatMul", query, g("Unsqueeze", key, [1]), transB=1, domain="com.microsoft")
        mixed = g("MatMul", g("Softmax", g("Add", scores, mask)), g("Unsqueeze", value, [1]))
        mixed = g("Reshape", g("Transpose", mixed, perm=[2, 0, 1, 3]), [-1, width])
        if layer == layers - 1:  # No later layer looks at the other tokens.
            x, mixed = g("Gather", x, read), g("Gather", mixed, read)
        x = g("Add", x, g.quantise(mixed, width)(weights[at + "self_attn.o_proj.weight"] * residual))

        linear = g.quantise(norm(x, at + "post_attention_layernorm.weight"), width)
        gate = g("QuickGelu", linear(weights[at + "mlp.gate_proj.weight"]), alpha=1.0, domain="com.microsoft")
        inner = g("Mul", gate, linear(weights[at + "mlp.up_proj.weight"]))
        down = weights[at + "mlp.down_proj.weight"] * residual
        x = g("Add", x, g.quantise(inner, config["intermediate_size"])(down))

    head = weights["lm_head.weight"] if "lm_head.weight" in weights else table  # noqa: SIM401
    g.output(g.quantise(norm(x, "model.norm.weight"), width)(head / config.get("logits_scaling", 1.0)))
    for each in memory:
        g.output(each)


class Llama:
    """Reads prompts as a tree of tokens, and remembers the last tree, so a shared beginning costs nothing twice."""

    def __init__(self, path: Path) -> None:
        self._session = session(path)
        pasts = [each.shape for each in self._session.get_inputs() if each.name.startswith("past")]
        self._memory = [np.empty((groups, 0, size), np.float32) for groups, _, size in pasts]
        self._remembered: list[tuple[Sequence[int], list[int]]] = []

    def next_logits(self, prompts: Sequence[Sequence[int]]) -> Floats32:
        """For each prompt, the logits of the token that follows it."""
        # Keep what is still of use from the last call. A prompt's last token is always read, for its logits.
        known = [(prompt, _shared(prompt[:-1], self._remembered)) for prompt in prompts]
        kept = {old: new for new, old in enumerate(sorted({node for _, path in known for node in path}))}
        paths = [(prompt, [kept[node] for node in path]) for prompt, path in known]

        ids: list[int] = []
        lineage: list[tuple[list[int], int]] = []
        for index, (prompt, path) in enumerate(paths):
            path += _shared(prompt[:-1], paths[:index])[len(path) :]
            for position in range(len(path), len(prompt)):
                path.append(len(kept) + len(ids))
                ids.append(prompt[position])
                lineage.append((path, position))

        self._remembered = []  # Should this call be interrupted, the memory is half written.
        for index, old in enumerate(self._memory):
            self._memory[index] = np.empty((old.shape[0], len(kept) + len(ids), old.shape[2]), np.float32)
            self._memory[index][:, : len(kept)] = old[:, list(kept)]
        ends = np.array([path[-1] for _, path in paths])
        passes = np.array_split(np.arange(len(ids)), -(-len(ids) // CHUNK))
        logits = [self._read(len(kept) + at[0], [ids[i] for i in at], [lineage[i] for i in at], ends) for at in passes]
        self._remembered = paths
        return np.concatenate(logits)

    def _read(self, start: int, ids: list[int], lineage: list[tuple[list[int], int]], ends: Any) -> Floats32:
        """One pass over the nodes from `start` on, each of which sees only its own ancestors."""
        stop_if_cancelled()
        stop = start + len(ids)
        mask = np.full((len(ids), stop), -np.inf, np.float32)
        for row, (path, position) in enumerate(lineage):
            mask[row, path[: position + 1]] = 0
        read = ends[(ends >= start) & (ends < stop)] - start
        feed = {
            "ids": np.array(ids, np.int64),
            "positions": np.array([[position] for _, position in lineage], np.float32),
            "mask": mask,
            "read": read if len(read) else np.zeros(1, np.int64),  # The runtime refuses empty matrices.
        }
        pasts = {f"past{index}": np.ascontiguousarray(each[:, :start]) for index, each in enumerate(self._memory)}
        logits, *added = self._session.run(None, feed | pasts)
        for memory, new in zip(self._memory, added, strict=True):
            memory[:, start:stop] = new
        return np.asarray(logits[: len(read)])


def shared_length(one: Sequence[int], other: Sequence[int]) -> int:
    """How many tokens two prompts have in common at their start."""
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def _shared(prompt: Sequence[int], earlier: Sequence[tuple[Sequence[int], list[int]]]) -> list[int]:
    """The nodes of the longest beginning that `prompt` has in common with an earlier prompt."""
    beginnings = (path[: shared_length(prompt, other)] for other, path in earlier)
    return max(beginnings, key=len, default=[])
