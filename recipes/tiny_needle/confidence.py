"""Trains the confidence head, on a finished network's cells, to tell right answers from wrong ones."""

from collections.abc import Iterable, Sequence
from random import Random

import torch
from torch import Tensor
from torch.nn import functional

from needle_core.engine import tensors
from needle_core.engine.formats.cact import Archive
from needle_core.engine.formats.pieces import read_vocabulary
from needle_core.engine.pytorch.runtime import to_torch
from needle_core.engine.pytorch.tree_operations import TreeOps
from needle_core.tuning.export import rounded
from needle_core.tuning.training_batches import Sample, merge

PROBES = 4
QUERIES = 4
EPOCHS = 6
WRONG_SHARE = 0.3
_MATRICES = ("probes", "query", "proj")


def train_head(archive: Archive, groups: Iterable[Sequence[Sample]], rng: Random) -> dict[str, tensors.Tensor]:
    """Return the head's tensors, given groups of right answers."""
    network, weights = archive.network, to_torch(archive.weights, torch.device("cpu"))
    levels, width = network.layers + 1, network.width
    head = {
        "probes": 0.05 * torch.randn(levels * PROBES, width),
        "gain": torch.ones(levels, PROBES),
        "query": 0.05 * torch.randn(QUERIES, width),
        "row_bias": torch.zeros(QUERIES, levels, PROBES),
        "proj": 0.02 * torch.randn(1, QUERIES * width),
        "bias": torch.zeros(1),
    }
    closing = read_vocabulary(archive.tokenizer).markers["</tool_call>"]
    batches = [_cells(archive, weights, *_spoil(group, closing, rng)) for group in groups]
    optimizer = torch.optim.AdamW([tensor.requires_grad_() for tensor in head.values()], lr=1e-2)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, EPOCHS * len(batches))
    for epoch in range(EPOCHS):
        total = 0.0
        for cells, seen, right in rng.sample(batches, len(batches)):
            stored = head | {name: rounded(head[name], archive.levels(4)) for name in _MATRICES}
            loss = functional.binary_cross_entropy_with_logits(_logits(stored, cells.float(), seen), right)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            total += loss.item()
        print(f"head, epoch {epoch + 1}: loss {total / len(batches):.3f}", flush=True)
    floats = {name: tensor.detach().numpy() for name, tensor in head.items()}
    return floats | {name: tensors.quantize_to_levels(floats[name], archive.levels(4)) for name in _MATRICES}


def _spoil(group: Sequence[Sample], closing: int, rng: Random) -> tuple[list[Sample], Tensor]:
    """Give some requests another's answer, and say which are still right."""
    answers = [(rng.choice(group) if rng.random() < WRONG_SHARE else sample).answer for sample in group]
    right = [float(answer == sample.answer) for answer, sample in zip(answers, group, strict=True)]
    # The head pools up to the closing marker, and a tree leaves out each sample's last token.
    cut = [answer[:-1] if closing in answer else answer for answer in answers]
    return [sample._replace(answer=answer) for sample, answer in zip(group, cut, strict=True)], torch.tensor(right)


@torch.no_grad()
def _cells(archive: Archive, weights: dict[str, Tensor], samples: list[Sample], right: Tensor) -> tuple[Tensor, ...]:
    """Return the cells [nodes, levels, width], the nodes that each sample holds, and `right`."""
    tree = merge(samples)
    ops = TreeOps(tree.tokens, tree.parents, tree.is_pinned)
    cells = torch.stack(archive.network.forward(ops, weights)[1], 2)[0]
    ends = tree.positions[torch.tensor([len(sample.answer) for sample in samples]).cumsum(0) - 1]
    return cells.bfloat16(), ops.lineage[ends], right


def _logits(head: dict[str, Tensor], cells: Tensor, seen: Tensor) -> Tensor:
    """`ProbeHead`, with gradients."""
    levels, width = cells.shape[1:]
    scores = torch.einsum("nld,lpd->lpn", cells, head["probes"].view(levels, -1, width)) / width**0.5
    shares = scores.masked_fill(~seen[:, None, None], -torch.inf).softmax(-1)
    means = functional.rms_norm(torch.einsum("slpn,nld->slpd", shares, cells), (width,), eps=1e-6)
    rows = (means * head["gain"][..., None]).flatten(1, 2)
    blend = (head["query"] @ rows.mT / width**0.5 + head["row_bias"].flatten(1)).softmax(-1)
    return functional.linear((blend @ rows).flatten(1), head["proj"], head["bias"])[:, 0]
