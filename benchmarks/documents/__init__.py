"""Model-written documents with their right values: some generated from a seed, and some written one by one."""

from pathlib import Path
from random import Random

from benchmarks.documents import bills, letters, tables
from needle_core.evaluation.examples import Example, read_examples
from needle_core.types.conversation import Call, Conversation

KINDS = {
    "receipts": bills.receipt,
    "invoices": bills.invoice,
    "lists": tables.price_list,
    "tables": tables.staff_table,
    "signatures": letters.signature,
    "contracts": letters.contract,
    "reviews": letters.review,
}


def documents(count: int, seed: int = 0) -> dict[str, list[Example]]:
    """Return `count` documents of each generated kind, and the written ones."""
    made = {kind: [make(Random(f"{seed} {kind} {index}")) for index in range(count)] for kind, make in KINDS.items()}
    examples = {
        kind: [Example((tool,), Conversation(text), (Call(tool["name"], values),)) for text, tool, values in each]
        for kind, each in made.items()
    }
    return examples | {"written": read_examples(Path(__file__).with_name("written.jsonl"))}
