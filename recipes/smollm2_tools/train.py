"""Trains the smollm2-tools adapter, and writes it with its mistakes on held-out examples."""

import argparse
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from needle_core.decoding.prompts import training_ids
from needle_core.engine.files import write_atomically
from needle_core.engine.formats.checkpoint import read_float_checkpoint
from needle_core.engine.formats.vocabulary import Vocabulary
from needle_core.engine.hub.downloads import fetch_checkpoint
from needle_core.engine.networks.llama import Llama
from needle_core.engine.pytorch.tree_operations import TreeOps
from needle_core.evaluation.examples import Example
from needle_core.models.families import LLAMA, Family
from needle_core.tuning.lora import Lora
from needle_core.tuning.training import Checkpoint, Schedule, Validation, has_bfloat16, train, validate
from needle_core.tuning.training_batches import Sample, merge
from needle_core.types.tool import Tool
from recipes.smollm2_tools.corpus import Corpus
from recipes.smollm2_tools.mix import FORCED, Mix, describe, held_out

RANK = 48  # The most that fits 15 MB.
MAX_TOKENS = 1536
FAMILY = replace(LLAMA, prompt_version=3)


def encode(vocabulary: Vocabulary, example: Example, family: Family = FAMILY) -> Sample:
    tools = [Tool(**tool) for tool in example.tools]
    prompt, answer = training_ids(family, vocabulary, tools, example.conversation, example.calls)
    given = int(FORCED in example.source)  # The grammar writes the token that opens a forced call.
    return Sample(prompt.tokens + answer[:given], answer[given:], prompt.pinned)


class Stream(IterableDataset[list[Sample]]):
    """Fresh examples without end, a step's at a time. Each worker process has its own seed."""

    def __init__(self, corpus: Corpus, vocabulary: Vocabulary, step_tokens: int, seed: int) -> None:
        self.corpus, self.vocabulary, self.step_tokens, self.seed = corpus, vocabulary, step_tokens, seed

    def __iter__(self) -> Iterator[list[Sample]]:
        mix = Mix(self.corpus, 1000 * self.seed + (worker.id if (worker := get_worker_info()) else 0))
        while True:
            step, room = [], self.step_tokens
            while room > 0:
                samples = [encode(self.vocabulary, example) for example in mix.draw()]
                if samples := [sample for sample in samples if sample.length <= MAX_TOKENS]:
                    step += samples
                    room -= len(merge(samples).tokens)
            yield step


class CompiledLlama(Llama):
    """Compiles one layer for all thirty. Attention is left out, since it follows the shape of each tree."""

    def layer(self, ops: Any, x: Tensor, w: Mapping[str, Any]) -> Tensor:
        if not isinstance(ops, TreeOps):
            return super().layer(ops, x, w)
        ops.attention = torch.compiler.disable(partial(TreeOps.attention, ops))  # type: ignore[method-assign]
        return _compiled_layer(self, ops, x, w)


_compiled_layer = torch.compile(Llama.layer)


def learner(weights: Mapping[str, Any], earlier: Mapping[str, Tensor], frozen_layers: int, device: str) -> Lora:
    """Go on from an earlier adapter, if any. Its lowest layers stay as they are, and so need no gradients."""
    base = {name: torch.tensor(weight, device=device) for name, weight in weights.items()}
    adapted = [name for name in base if name.endswith("_proj.weight")]
    frozen = [name for name in adapted if int(name.split(".")[2]) < frozen_layers]
    if earlier and frozen:
        (lowest := Lora(base, frozen, RANK)).load_quantized(earlier)
        base = {name: weight.detach() for name, weight in lowest.merged().items()}
    if has_bfloat16(torch.device(device)):
        base |= {name: base[name].bfloat16() for name in adapted}
    lora = Lora(base, [name for name in adapted if name not in frozen], RANK)
    if earlier:
        lora.load_quantized(earlier)
    return lora


def review(vocabulary: Vocabulary, examples: list[Example], samples: list[Sample], outcome: Validation) -> str:
    """List the share of exact answers by source and by rule, then each answer's first wrong token."""
    scores, mistakes = defaultdict(list), []
    for example, sample, predicted in zip(examples, samples, outcome.predictions, strict=True):
        # Another way to cut the right text into tokens is no mistake.
        wrong = [
            index
            for index, token in enumerate(predicted)
            if token != sample.answer[index]
            and not vocabulary.decode(sample.answer[index:]).startswith(vocabulary.decode([token]))
        ]
        for tag in (*example.source.split("+"), "with calls" if example.calls else "with none"):
            scores[tag].append(not wrong)
        if wrong:
            right, guess = vocabulary.decode(sample.answer[: wrong[0]]), vocabulary.decode([predicted[wrong[0]]])
            mistakes.append(f"{describe(example)}\n  wrote {right[-80:]}«{guess}»")
    lines = [f"{tag}: {sum(marks) / len(marks):.1%} of {len(marks)}" for tag, marks in sorted(scores.items())]
    return "\n".join([*lines, *mistakes])


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base", type=Path, help="the folder of SmolLM2-135M-Instruct, if it is not to be downloaded")
    parser.add_argument("--public", type=Path, help="the folder of public training files")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--start-from", type=Path, help="an earlier adapter")
    parser.add_argument("--frozen-layers", type=int, default=0, help="how many of the lowest layers not to train")
    parser.add_argument("--steps", type=int, default=math.inf)
    parser.add_argument("--seconds", type=float, default=math.inf)
    parser.add_argument("--rate", type=float, default=2e-4)
    parser.add_argument("--step-tokens", type=int, default=3000, help="the fewest tokens in a step")
    parser.add_argument("--held-out", type=int, default=1000, help="how many examples to validate on")
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def main(options: argparse.Namespace) -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    device = "cuda" if torch.cuda.is_available() else "cpu"
    pretrained = read_float_checkpoint(options.base or fetch_checkpoint("smollm2-tools"))
    vocabulary, network = pretrained.vocabulary(), CompiledLlama(**asdict(pretrained.network))
    earlier = load_file(options.start_from) if options.start_from else {}
    lora = learner(pretrained.weights, earlier, options.frozen_layers, device)
    stream = Stream(Corpus(options.public, held_out=False), vocabulary, options.step_tokens, options.seed)
    trees = DataLoader(stream, None, collate_fn=merge, num_workers=8 if device == "cuda" else 0)

    schedule = Schedule(options.steps, options.seconds, options.rate, weight_decay=0.05)
    checkpoint = Checkpoint(options.out / "checkpoint.safetensors", repr(options), every_seconds=60)
    train(network, lora, trees, schedule, checkpoint, lambda progress: print(progress, flush=True))
    adapter = earlier | lora.quantized()
    write_atomically(options.out / "adapter.safetensors", save(adapter, {"prompt_version": str(FAMILY.prompt_version)}))

    lora.load_quantized(adapter)
    examples = held_out(options.held_out, public=options.public)
    samples = [encode(vocabulary, example) for example in examples]
    outcome = validate(network, lora, samples)
    write_atomically(options.out / "held_out.txt", review(vocabulary, examples, samples, outcome).encode())
    print(f"Stored adapter: held-out loss {outcome.loss:.4f}, exact {outcome.exact:.1%}")


if __name__ == "__main__":
    main(parse_options())
