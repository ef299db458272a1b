"""The Llama architecture, with weights named as in Hugging Face checkpoints."""

from collections.abc import Mapping
from dataclasses import dataclass

from needle_core.engine.operations import Heads, Ops, Value, Weight


@dataclass(frozen=True)
class Llama:
    vocab_size: int
    width: int
    hidden_width: int
    layers: int
    heads: int
    kv_heads: int
    head_width: int
    max_tokens: int
    rope_theta: float
    epsilon: float
    tied: bool

    window = 0

    @property
    def output_vocab_size(self) -> int:
        return self.vocab_size

    @property
    def output_weight(self) -> str:
        return "model.embed_tokens.weight" if self.tied else "lm_head.weight"

    def forward(self, ops: Ops, weights: Mapping[str, Weight]) -> tuple[Value, list[Value]]:
        """Return the state that the output matrix turns into logits, and no cells: there is no probe head."""
        x = ops.embed(weights["model.embed_tokens.weight"])
        for index in range(self.layers):
            x = self.layer(
                ops, x, {part: weights[f"model.layers.{index}.{name}.weight"] for part, name in _PARTS.items()}
            )
        return ops.rms_norm(x, weights["model.norm.weight"], self.epsilon), []

    def layer(self, ops: Ops, x: Value, w: Mapping[str, Weight]) -> Value:
        q, k, v = ops.linear(ops.rms_norm(x, w["attention_norm"], self.epsilon), w["q"], w["k"], w["v"])
        q, k = (ops.rope(part, self.head_width, self.rope_theta) for part in (q, k))
        x = x + ops.linear(ops.attention(q, k, v, Heads(self.heads, self.kv_heads)), w["out"])[0]
        gate, up = ops.linear(ops.rms_norm(x, w["mlp_norm"], self.epsilon), w["gate"], w["up"])
        return x + ops.linear(ops.silu(gate) * up, w["down"])[0]

    def shapes(self) -> dict[str, tuple[int, ...]]:
        width, hidden = self.width, self.hidden_width
        queries, keys = self.heads * self.head_width, self.kv_heads * self.head_width
        layer = {
            "attention_norm": (width,),
            "q": (queries, width),
            "k": (keys, width),
            "v": (keys, width),
            "out": (width, queries),
            "mlp_norm": (width,),
            "gate": (hidden, width),
            "up": (hidden, width),
            "down": (width, hidden),
        }
        return {
            "model.embed_tokens.weight": (self.vocab_size, width),
            self.output_weight: (self.vocab_size, width),
            "model.norm.weight": (width,),
            **{f"model.layers.{i}.{_PARTS[part]}.weight": layer[part] for i in range(self.layers) for part in layer},
        }


_PARTS = {
    "attention_norm": "input_layernorm",
    "q": "self_attn.q_proj",
    "k": "self_attn.k_proj",
    "v": "self_attn.v_proj",
    "out": "self_attn.o_proj",
    "mlp_norm": "post_attention_layernorm",
    "gate": "mlp.gate_proj",
    "up": "mlp.up_proj",
    "down": "mlp.down_proj",
}
