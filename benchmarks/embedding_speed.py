"""`minilm` beside sentence-transformers and ONNX Runtime's int8 build of the same model."""

from collections.abc import Callable, Iterator

import numpy as np
import onnxruntime
import torch
from huggingface_hub import hf_hub_download
from sentence_transformers import SentenceTransformer

from benchmarks.limits import Limits
from benchmarks.timing import Row, median_of
from benchmarks.workloads import prose
from needle_adapters import Embedder
from needle_adapters.langchain import NeedleEmbeddings
from needle_adapters.llamaindex import NeedleEmbedding

_WEIGHTS, _ATTENTION = 6 * 12 * 384**2, 6 * 2 * 384

Embed = Callable[[list[str]], object]


def embedding_rows(threads: int, limits: Limits) -> Iterator[Row]:
    torch.set_num_threads(threads)
    floats = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    peers: dict[str, Embed] = {"sentence-transformers": floats.encode, "ONNX Runtime": _onnx(floats, threads)}
    adapters: dict[str, Embed] = {
        "NeedleEmbeddings": NeedleEmbeddings(threads=threads).embed_documents,
        "NeedleEmbedding": NeedleEmbedding(threads=threads).get_text_embedding_batch,
    }
    embedder = Embedder(threads=threads)
    for work, texts in {
        "one short text": [prose(10)],
        "256 short texts": [prose(6 + seed % 9, seed) for seed in range(256)],
        "32 passages of 256 tokens": [prose(254, seed) for seed in range(32)],
    }.items():

        def each(embed: Embed, texts: list[str] = texts) -> float:
            return median_of(lambda: embed(texts), 5 if len(texts) > 1 else 101) / len(texts)

        lengths = np.array([len(ids) for ids in floats.tokenizer(texts)["input_ids"]])
        ours, floor = each(embedder.embed), limits.floor(lengths.mean() * _WEIGHTS, (lengths**2).mean() * _ATTENTION)
        for name, peer in peers.items():
            yield Row(f"`minilm`, {work}", ours, "ms/text", name, each(peer), floor, headline=len(texts) == 256)
        for name, embed in adapters.items() if len(texts) == 256 else ():
            yield Row(f"`minilm`, {work}, `{name}`", each(embed), "ms/text")
    texts = [prose(6 + seed % 9, seed) for seed in range(2560)]
    yield Row("`minilm`, 2,560 short texts", median_of(lambda: embedder.embed(texts), 1) / len(texts), "ms/text")


def _onnx(floats: SentenceTransformer, threads: int) -> Embed:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(
        hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"), options
    )

    def embed(texts: list[str]) -> object:
        # Sorted batches of about 500 tokens are its fastest setting.
        ordered, size, means = sorted(texts, key=len), max(1, 2500 // len(texts[0])), []
        for start in range(0, len(texts), size):
            batch = dict(
                floats.tokenizer(ordered[start : start + size], padding=True, truncation=True, return_tensors="np")
            )
            means.append((session.run(None, batch)[0] * batch["attention_mask"][..., None]).sum(1))
        return np.concatenate(means)

    return embed
