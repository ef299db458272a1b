"""The BERT encoder, with weights named as in Hugging Face checkpoints."""

from collections.abc import Mapping
from dataclasses import dataclass

from needle_core.engine.operations import Heads, Ops, Value, Weight

_QKV = ("attention.self.query", "attention.self.key", "attention.self.value")


@dataclass(frozen=True)
class Bert:
    vocab_size: int
    width: int
    hidden_width: int
    layers: int
    heads: int
    max_tokens: int
    token_types: int
    epsilon: float

    def forward(self, ops: Ops, weights: Mapping[str, Weight]) -> tuple[Value, list[Value]]:
        """Return each token's last state, and no cells: there is no probe head."""

        def dense(x: Value, *names: str) -> list[Value]:
            products = ops.linear(x, *(weights[f"{name}.weight"] for name in names))
            return [product + weights[f"{name}.bias"] for product, name in zip(products, names, strict=True)]

        def norm(x: Value, name: str) -> Value:
            return ops.layer_norm(
                x, weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"], self.epsilon
            )

        x = ops.embed(weights["embeddings.word_embeddings.weight"])
        x = x + ops.embed_position(weights["embeddings.position_embeddings.weight"])
        x = norm(x + weights["embeddings.token_type_embeddings.weight"][0], "embeddings")
        for index in range(self.layers):
            layer = f"encoder.layer.{index}"
            q, k, v = dense(x, *(f"{layer}.{name}" for name in _QKV))
            attended = ops.attention(q, k, v, Heads(self.heads, self.heads, causal=False))
            x = norm(x + dense(attended, f"{layer}.attention.output.dense")[0], f"{layer}.attention.output")
            hidden = ops.gelu(dense(x, f"{layer}.intermediate.dense")[0])
            x = norm(x + dense(hidden, f"{layer}.output.dense")[0], f"{layer}.output")
        return x, []

    def shapes(self) -> dict[str, tuple[int, ...]]:
        width, hidden = self.width, self.hidden_width
        layer: dict[str, tuple[int, ...]] = {
            **dict.fromkeys((*_QKV, "attention.output.dense"), (width, width)),
            "attention.output.LayerNorm": (width,),
            "intermediate.dense": (hidden, width),
            "output.dense": (width, hidden),
            "output.LayerNorm": (width,),
        }
        biased = {f"encoder.layer.{index}.{name}": layer[name] for index in range(self.layers) for name in layer}
        biased["embeddings.LayerNorm"] = (width,)
        return {
            "embeddings.word_embeddings.weight": (self.vocab_size, width),
            "embeddings.position_embeddings.weight": (self.max_tokens, width),
            "embeddings.token_type_embeddings.weight": (self.token_types, width),
            **{f"{name}.weight": shape for name, shape in biased.items()},
            **{f"{name}.bias": shape[:1] for name, shape in biased.items()},
        }
