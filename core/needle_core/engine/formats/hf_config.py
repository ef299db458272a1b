"""Hugging Face `config.json` files. A setting that our networks would ignore is refused."""

import json
from pathlib import Path
from typing import Any

from needle_core.engine.networks.bert import Bert
from needle_core.engine.networks.llama import Llama
from needle_core.types.errors import ModelError

_MAX_TOKENS = 8192

# The only value that each architecture supports for these settings, which is also their default.
_FIXED: dict[str, dict[str, Any]] = {
    "llama": {"hidden_act": "silu", "attention_bias": False, "mlp_bias": False, "rope_scaling": None},
    "bert": {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False},
}


def read_config(folder: Path) -> dict[str, Any]:
    """Return the model's configuration, with a sentence encoder's own length limit applied."""
    try:
        config = dict(_read_json(folder / "config.json"))
        if (folder / "modules.json").exists():
            modules = {module["type"].rpartition(".")[2] for module in _read_json(folder / "modules.json")}
            pooling = _read_json(folder / "1_Pooling" / "config.json")
            modes = {key for key, on in pooling.items() if key.startswith("pooling_mode_") and on}
            mean = modes == {"pooling_mode_mean_tokens"} or pooling.get("pooling_mode") == "mean"
            if not mean or modules - {"Transformer", "Pooling", "Normalize"}:
                raise ValueError("only encoders that end in mean pooling are supported")
            config["max_seq_length"] = _read_json(folder / "sentence_bert_config.json").get("max_seq_length")
        read_network(config)
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise ModelError(f"{folder} is not a usable model: {type(error).__name__}: {error}.") from error
    return config


def read_network(config: dict[str, Any]) -> Llama | Bert:
    kind = config["model_type"]
    if kind not in _FIXED:
        raise ValueError(f"the architecture is {kind!r}, not llama or bert")
    for key, supported in _FIXED[kind].items():
        if config.get(key, supported) != supported:
            raise ValueError(f"{key} is {config[key]!r}, and only {supported!r} is supported")

    def size(key: str, multiple: int = 1, default: float | None = None) -> int:
        value = config.get(key) or default
        if not isinstance(value, int | float) or not 0 < value <= 1 << 20 or value % multiple:
            raise ValueError(f"{key} is {value!r}, not a positive multiple of {multiple}")
        return int(value)

    width, heads = size("hidden_size", 16), size("num_attention_heads")
    head_width, positions = size("head_dim", 16, width / heads), size("max_position_embeddings")
    common = size("vocab_size"), width, size("intermediate_size", 16), size("num_hidden_layers"), heads
    if kind == "bert":
        if head_width * heads != width:
            raise ValueError("the heads do not add up to hidden_size")
        return Bert(*common, positions, size("type_vocab_size"), float(config["layer_norm_eps"]))
    kv_heads, rope = size("num_key_value_heads", default=heads), config.get("rope_parameters") or config
    if heads % kv_heads or rope.get("rope_type", "default") != "default":
        raise ValueError("the key-value heads must divide the heads, and the rope must be unscaled")
    theta, epsilon = float(rope.get("rope_theta", 10000)), float(config["rms_norm_eps"])
    tied = bool(config.get("tie_word_embeddings"))
    return Llama(*common, kv_heads, head_width, min(positions, _MAX_TOKENS), theta, epsilon, tied)


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
