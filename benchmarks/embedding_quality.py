"""`minilm` against the float model, on STS-B pairs: python -m benchmarks.embedding_quality FILE.jsonl.gz"""

import gzip
import json
import sys

import numpy as np
from scipy.stats import spearmanr
from sentence_transformers import SentenceTransformer

from needle_adapters import Embedder

if __name__ == "__main__":
    with gzip.open(sys.argv[1], "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    texts = [row[side] for row in rows for side in ("sentence1", "sentence2")]
    ours, floats = Embedder().embed(texts), SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(texts)
    for name, vectors in (("minilm", ours), ("float", floats)):
        correlation = spearmanr((vectors[::2] * vectors[1::2]).sum(1), [row["score"] for row in rows]).statistic
        print(f"{name}: Spearman {100 * correlation:.1f}")
    cosines = (ours * floats).sum(1)
    print(f"Cosine to the float model: mean {cosines.mean():.4f}, least {np.min(cosines):.4f}")
