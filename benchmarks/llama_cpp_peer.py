"""llama.cpp on the same merged weights at Q8_0, with the same prompt tokens, a grammar and its prompt cache."""

import ctypes
import json
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
from llama_cpp.llama_grammar import json_schema_to_gbnf

from needle_core.decoding.prompts import format_for
from needle_core.engine.formats.checkpoint import read_float_checkpoint, with_adapter
from needle_core.engine.hub import downloads
from needle_core.engine.hub.store import SHIPPED
from needle_core.engine.networks.llama import Llama
from needle_core.models.model import Model
from needle_core.text.system_text import with_date_fact
from needle_core.tools.definitions import as_tools
from needle_core.types.conversation import Call, Conversation


def write_gguf(path: Path) -> None:
    checkpoint = with_adapter(
        read_float_checkpoint(downloads.fetch_checkpoint("smollm2-tools")), SHIPPED / "adapter.safetensors"
    )
    network = checkpoint.network
    assert isinstance(network, Llama)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(network.max_tokens)
    writer.add_embedding_length(network.width)
    writer.add_block_count(network.layers)
    writer.add_feed_forward_length(network.hidden_width)
    writer.add_head_count(network.heads)
    writer.add_head_count_kv(network.kv_heads)
    writer.add_rope_freq_base(network.rope_theta)
    writer.add_layer_norm_rms_eps(network.epsilon)

    spec = json.loads((checkpoint.folder / "tokenizer.json").read_bytes())
    pieces, markers = spec["model"]["vocab"], {token["content"] for token in spec["added_tokens"]}
    ordered = sorted(pieces, key=pieces.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(ordered)
    writer.add_token_types([gguf.TokenType.CONTROL if piece in markers else gguf.TokenType.NORMAL for piece in ordered])
    writer.add_token_merges(spec["model"]["merges"])
    writer.add_eos_token_id(checkpoint.config["eos_token_id"])

    names, q8 = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, network.layers), gguf.GGMLQuantizationType.Q8_0
    for name, tensor in checkpoint.weights.items():
        weight, theirs = np.asarray(tensor), names.get_name(name, try_suffixes=(".weight",))
        if "q_proj" in name or "k_proj" in name:  # Its rope pairs neighbours, where ours pairs the two halves.
            weight = weight.reshape(-1, 2, network.head_width // 2, network.width).swapaxes(1, 2).reshape(weight.shape)
        if weight.ndim == 1:
            writer.add_tensor(theirs, weight)
        else:
            writer.add_tensor(theirs, gguf.quantize(weight, q8), raw_dtype=q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class LlamaCpp:
    """Tests its best token against the grammar, and masks the vocabulary only if that fails, as its server does."""

    def __init__(self, path: Path, model: Model, tools: list[dict[str, Any]], threads: int) -> None:
        self._engine = llama_cpp.Llama(str(path), n_ctx=2048, n_threads=threads, n_threads_batch=threads, verbose=False)
        self._vocabulary, self._tools = model.vocabulary, as_tools(tools)
        self._format = format_for(model.family, model.vocabulary)
        calls = [
            {
                "properties": {"name": {"const": t["name"]}, "arguments": t["parameters"]},
                "required": ["name", "arguments"],
            }
            for t in tools
        ]
        rules = json_schema_to_gbnf(json.dumps({"type": "array", "items": {"anyOf": calls}})).encode()
        pieces = llama_cpp.llama_model_get_vocab(self._engine.model)
        self._grammar = llama_cpp.llama_sampler_init_grammar(pieces, rules, b"root")

    def forget(self) -> None:
        self._engine.reset()

    def __call__(self, request: str) -> list[Call]:
        engine, conversation = self._engine, Conversation(request, system=with_date_fact(""))
        tokens = self._format.prompt(self._tools, conversation).tokens
        engine.n_tokens = engine.longest_token_prefix(engine.input_ids[: engine.n_tokens].tolist(), tokens[:-1])
        tokens, written = tokens[engine.n_tokens :], []
        grammar = llama_cpp.llama_sampler_clone(self._grammar)
        while not self._allowed(grammar, np.array([self._vocabulary.eos])).size:
            engine.eval(tokens)
            logits = np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(engine.ctx, -1), (engine.n_vocab(),))
            allowed = self._allowed(grammar, logits.argmax()[None])
            allowed = allowed if allowed.size else self._allowed(grammar, np.arange(len(logits)))
            tokens = [int(allowed[logits[allowed].argmax()])]
            llama_cpp.llama_sampler_accept(grammar, tokens[0])
            written += tokens
        llama_cpp.llama_sampler_free(grammar)
        return [Call(**call) for call in json.loads(self._vocabulary.decode(written))]

    def _allowed(self, grammar: Any, tokens: np.ndarray) -> np.ndarray:
        data = np.zeros(len(tokens), [("id", np.int32), ("logit", np.float32), ("p", np.float32)])
        data["id"] = tokens
        pointer = data.ctypes.data_as(llama_cpp.llama_token_data_p)
        llama_cpp.llama_sampler_apply(
            grammar, ctypes.byref(llama_cpp.llama_token_data_array(pointer, len(data), -1, False))
        )
        return tokens[data["logit"] == 0]
