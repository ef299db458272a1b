"""Needle's network. Needle 2 is the variant with a plain Hadamard MLP and no convolution taps."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from needle_core.engine.ngrams import table_seed
from needle_core.engine.operations import Heads, Ops, Value, Weight
from needle_core.engine.tensors import hadamard

_SINKHORN_ITERATIONS = 20
_CONDITION_RANK = 8
_GATES = ("pre", "post", "res")


@dataclass(frozen=True)
class NeedleNetwork:
    generation: int
    vocab_size: int
    output_vocab_size: int
    width: int
    layers: int
    heads: int
    kv_heads: int
    key_width: int
    value_width: int
    lanes: int
    max_tokens: int
    rope_theta: float
    window: int
    band: int
    global_layers: tuple[int, ...]
    qkv_taps: int
    engram_layers: tuple[int, ...]
    engram_orders: tuple[int, ...]
    engram_tables: int
    engram_slots: int
    engram_width: int
    engram_taps: int
    engram_dilation: int
    engram_seed_stride: int

    output_weight = "embedding"

    def forward(self, ops: Ops, weights: Mapping[str, Weight]) -> tuple[Value, list[Value]]:
        """Return the state that the output matrix turns into logits, and the cells that the heads pool."""
        count, width = self.lanes, self.width
        cells = [ops.embed(weights["embedding"]) * math.sqrt(width)]
        lanes = ops.concat(cells * count)
        for layer in range(self.layers):
            read, write, exchange = self._lane_gates(ops, weights, layer, lanes)
            x = ops.mix(read, lanes, width)
            change = self._block(ops, weights, layer, x) - x
            lanes = ops.mix(exchange, lanes, width) + ops.mix(write, change, width)
            cells.append(ops.mix(ops.constant(np.full(count, 1 / count)), lanes, width))
        return ops.rms_norm(cells[-1], 1 + weights["final_norm"]), cells

    def _lane_gates(self, ops: Ops, weights: Mapping[str, Weight], layer: int, lanes: Value) -> tuple[Value, ...]:
        """How much the block reads from each lane, writes to each, and how the lanes trade places."""
        sizes = dict(zip(_GATES, (self.lanes, self.lanes, self.lanes**2), strict=True))
        matrices = (weights[f"phi_{gate}"][layer * size : (layer + 1) * size] for gate, size in sizes.items())
        pre, post, res = (
            product * weights[f"a_{gate}"][layer : layer + 1] + weights[f"b_{gate}"][layer].reshape(-1)
            for gate, product in zip(_GATES, ops.linear(ops.rms_norm(lanes), *matrices), strict=True)
        )
        own_lane = np.arange(self.lanes) == layer % self.lanes
        return (
            ops.sigmoid(pre + ops.constant(np.where(own_lane, 4, -4))),
            ops.sigmoid(post + ops.constant(np.where(own_lane, 0, -4))) * 2.0,
            ops.sinkhorn(res, _SINKHORN_ITERATIONS),
        )

    def _block(self, ops: Ops, weights: Mapping[str, Weight], layer: int, x: Value) -> Value:
        w = {**weights, **{name: weights[f"layers.{layer}.{name}"] for name in self._layer_shapes()}}
        if layer in self.engram_layers:
            x = x + self._engram(ops, {name: weights[f"engrams.{layer}.{name}"] for name in self._engram_shapes()}, x)
        attended = self._attention(ops, w, layer, ops.rms_norm(x, 1 + w["norm_in"]))
        x = x + ops.rms_norm(attended, 1 + w["post_norm"]) * ops.sigmoid(w["attn_gate"])
        return x + self._hadamard_mlp(ops, w, ops.rms_norm(x, 1 + w["pre_hada"]))

    def _engram(self, ops: Ops, w: Mapping[str, Weight], x: Value) -> Value:
        """Recall a vector for the latest few tokens, and keep as much of it as agrees with `x`."""
        per_order = self.engram_tables // len(self.engram_orders)
        stride = self.engram_seed_stride or per_order
        orders = [order for order in self.engram_orders for _ in range(per_order)]
        seeds = [table_seed(table // per_order * stride + table % per_order) for table in range(self.engram_tables)]
        key, value = ops.linear(ops.embed_ngrams(w["tables"], orders, seeds), w["key_proj"], w["value_proj"])
        agreement = ops.sigmoid(ops.dot(ops.rms_norm(x), ops.rms_norm(key)) * self.width**-0.5)
        return ops.convolve(value, w["taps"], self.engram_dilation) * agreement

    def _attention(self, ops: Ops, w: Mapping[str, Weight], layer: int, x: Value) -> Value:
        q, k, v, gate = ops.linear(x, w["q_proj"], w["k_proj"], w["v_proj"], w["gate_proj"])
        if self.qkv_taps:
            q, k, v = ops.convolve(q, w["q_taps"]), ops.convolve(k, w["k_taps"]), ops.convolve(v, w["v_taps"])
        q = ops.rope(ops.rms_norm(q, 1 + w["q_norm"]), self.key_width, self.rope_theta)
        k = ops.rope(ops.rms_norm(k, 1 + w["k_norm"]), self.key_width, self.rope_theta)
        band = 0 if layer in self.global_layers else self.band
        attended = ops.attention(q, k, v, Heads(self.heads, self.kv_heads, window=self.window, band=band))
        return ops.linear(attended * ops.sigmoid(gate), w["out_proj"])[0]

    def _hadamard_mlp(self, ops: Ops, w: Mapping[str, Weight], x: Value) -> Value:
        z = ops.resize(x, self.hadamard_width) * w["d1"]
        if self.generation == 2:
            left, right = (ops.constant(hadamard(size)) for size in self._factor_sizes)
            z = ops.kronecker(ops.silu(ops.kronecker(z, left, right) * w["d2"]), left, right) * w["d3"]
        else:
            # The softmax sums to one, so adding one to each row adds one to their blend.
            gain = ops.project(ops.softmax(ops.project(x, w["cond_v"])), (1 + w["cond_u"]) * w["d2"])
            z = ops.take(ops.kronecker(z, w["w1a"], w["w1b"]), w["hada_p1"])
            z = ops.take(ops.kronecker(ops.silu(z * gain + w["b2"]), w["w2a"], w["w2b"]), w["hada_p2"])
            z = ops.kronecker(z * w["d3"], w["w3a"], w["w3b"]) * w["d4"]
        return ops.resize(z, self.width)

    @property
    def hadamard_width(self) -> int:
        return 1 << (self.width - 1).bit_length()

    @property
    def _factor_sizes(self) -> tuple[int, int]:
        left = 1 << (self.width - 1).bit_length() // 2
        return left, self.hadamard_width // left

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Every weight but the heads', in the order that an archive stores them."""
        layers, lanes, stream = self.layers, self.lanes, self.lanes * self.width
        shapes: dict[str, tuple[int, ...]] = {"embedding": (self.vocab_size, self.width)}
        for layer in range(layers):
            shapes |= {f"layers.{layer}.{name}": shape for name, shape in self._layer_shapes().items()}
        shapes |= {f"a_{gate}": (layers,) for gate in _GATES}
        shapes |= {"b_pre": (layers, lanes), "b_post": (layers, lanes), "b_res": (layers, lanes, lanes)}
        shapes |= {"phi_pre": (layers * lanes, stream), "phi_post": (layers * lanes, stream)}
        shapes["phi_res"] = (layers * lanes * lanes, stream)
        if self.generation == 3:
            shapes |= dict.fromkeys(("hada_p1", "hada_p2"), (self.hadamard_width,))
        for layer in self.engram_layers:
            shapes |= {f"engrams.{layer}.{name}": shape for name, shape in self._engram_shapes().items()}
        return shapes | {"final_norm": (self.width,)}

    def _layer_shapes(self) -> dict[str, tuple[int, ...]]:
        width, wide, attended = self.width, self.hadamard_width, self.heads * self.value_width
        qkv = {
            "q": self.heads * self.key_width,
            "k": self.kv_heads * self.key_width,
            "v": self.kv_heads * self.value_width,
        }
        shapes: dict[str, tuple[int, ...]] = {"norm_in": (width,)}
        shapes |= {f"{name}_proj": (size, width) for name, size in qkv.items()}
        shapes |= {f"{name}_taps": (self.qkv_taps, size) for name, size in qkv.items() if self.qkv_taps}
        shapes |= {"q_norm": (self.key_width,), "k_norm": (self.key_width,)}
        shapes |= {"gate_proj": (attended, width), "out_proj": (width, attended)}
        shapes |= {"post_norm": (width,), "attn_gate": (1,), "pre_hada": (width,)}
        if self.generation == 2:
            return shapes | dict.fromkeys(("d1", "d2", "d3"), (wide,))
        left, right = self._factor_sizes
        shapes |= dict.fromkeys(("d1", "d2", "b2", "d3", "d4"), (wide,))
        for stage in "123":
            shapes |= {f"w{stage}a": (left, left), f"w{stage}b": (right, right)}
        return shapes | {"cond_v": (width, _CONDITION_RANK), "cond_u": (_CONDITION_RANK, wide)}

    def _engram_shapes(self) -> dict[str, tuple[int, ...]]:
        recalled = self.engram_tables * self.engram_width
        return {
            "tables": (self.engram_tables * self.engram_slots, self.engram_width),
            "key_proj": (self.width, recalled),
            "value_proj": (self.width, recalled),
            "taps": (self.engram_taps, self.width),
        }
