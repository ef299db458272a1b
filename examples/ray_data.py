"""Embedding and extraction in bulk with Ray Data. Needs `ray[data]`.

It starts a cluster on this machine, or joins the one that RAY_ADDRESS names. There, install this package and run
`needle-adapters fetch` on every node first. RAY_USAGE_STATS_ENABLED=0 turns off Ray's own usage reports.
"""

from typing import Any

import ray
from pydantic import BaseModel, Field

from needle_adapters import Embedder, ExtractionError, Needle

Batch = dict[str, Any]


class Invoice(BaseModel):
    """The fields of an invoice."""

    vendor: str = Field(description="The company that sent the invoice")
    total: float = Field(description="The amount to pay")


class Reader:
    """Ray makes one for each worker, so the weights load once. One thread each, since Ray fills the cores."""

    def __init__(self) -> None:
        self.embedder, self.needle = Embedder(threads=1), Needle(threads=1)

    def __call__(self, batch: Batch) -> Batch:
        texts = batch["text"].tolist()
        invoices, errors = zip(*map(self.extract, texts), strict=True)
        return {**batch, "vector": self.embedder.embed(texts), "invoice": list(invoices), "error": list(errors)}

    def extract(self, text: str) -> tuple[str, str]:
        """One doubtful text must not fail the job, so its reason goes in a column."""
        try:
            return self.needle.extract(text, Invoice).model_dump_json(), ""
        except ExtractionError as error:
            return "", str(error)


def main() -> None:
    vendors = ["Acme Corp", "Northwind Traders", "Globex", "Initech"]
    rows = [{"text": f"Invoice from {vendors[number % 4]}: total ${100 + 7 * number}.50"} for number in range(64)]
    workers = ray.data.ActorPoolStrategy(min_size=1, max_size=int(ray.cluster_resources()["CPU"]))
    results = ray.data.from_items(rows).map_batches(Reader, batch_size=16, num_cpus=1, compute=workers).take_all()
    for row in results[:3]:
        print(row["text"], "->", row["invoice"] or row["error"], row["vector"].shape)
    print(f"{len(results)} texts embedded, {sum(not row['error'] for row in results)} extracted.")


if __name__ == "__main__":
    ray.init()
    main()
