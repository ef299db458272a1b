"""Trains the smollm2-tools adapter, and writes it with its mistakes on held-out examples."""

import argparse
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from random import Random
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
from needle_core.evaluation.examples import Example
from needle_core.models.families import LLAMA
from needle_core.tuning.lora import Lora
from needle_core.tuning.training import Checkpoint, Progress, Schedule, Validation, train, validate
from needle_core.tuning.training_batches import Batch, Sample, epoch
from needle_core.types.tool import Tool
from recipes.smollm2_tools.corpus import Corpus
from recipes.smollm2_tools.mix import FORCED, Mix, describe, held_out

RANK = 48  # The most that fits 15 MB.
MAX_TOKENS = 1280
BATCHES_A_POOL = 8  # How many batches' worth of examples are sorted by length together.


def encode(vocabulary: Vocabulary, example: Example) -> Sample:
    tools = [Tool(**tool) for tool in example.tools]
    prompt, answer = training_ids(LLAMA, vocabulary, tools, example.conversation, example.calls)
    given = int(FORCED in example.source)  # The grammar writes the token that opens a forced call.
    return Sample(prompt.tokens + answer[:given], answer[given:], prompt.pinned)


class Stream(IterableDataset[Batch]):
    """Fresh examples without end. Each worker process has its own seed."""

    def __init__(self, corpus: Corpus, vocabulary: Vocabulary, batch_tokens: int, seed: int) -> None:
        self.corpus, self.vocabulary, self.batch_tokens, self.seed = corpus, vocabulary, batch_tokens, seed

    def __iter__(self) -> Iterator[Batch]:
        seed = 1000 * self.seed + (worker.id if (worker := get_worker_info()) else 0)
        mix, rng = Mix(self.corpus, seed), Random(seed)
        while True:
            pool, room = [], BATCHES_A_POOL * self.batch_tokens
            while room > 0:
                if (sample := encode(self.vocabulary, mix.draw())).length <= MAX_TOKENS:
                    pool.append(sample)
                    room -= sample.length
            # A batch of one would need a compilation of its own.
            yield from (batch for batch in epoch(pool, self.batch_tokens, rng) if len(batch.tokens) > 1)


class CompiledLlama(Llama):
    """Compiles one layer for all thirty, and for batches of every shape."""

    def layer(self, ops: Any, x: Tensor, w: Mapping[str, Tensor]) -> Tensor:
        if not torch.is_grad_enabled():
            return super().layer(ops, x, w)
        for tensor, axes in ((x.requires_grad_(), [0, 1]), (ops.positions, [0])):
            torch._dynamo.maybe_mark_dynamic(tensor, axes)
        return _compiled_layer(self, ops, x, w)


_compiled_layer = torch.compile(Llama.layer)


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
    parser.add_argument("--steps", type=int, default=math.inf)
    parser.add_argument("--seconds", type=float, default=math.inf)
    parser.add_argument("--rate", type=float, default=8e-4)
    parser.add_argument("--batch-tokens", type=int, default=32768)
    parser.add_argument("--held-out", type=int, default=3000, help="how many examples to validate on")
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def main(options: argparse.Namespace) -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    torch.backends.cuda.enable_cudnn_sdp(False)  # It would compile again for every batch length.
    device = "cuda" if torch.cuda.is_available() else "cpu"
    pretrained = read_float_checkpoint(options.base or fetch_checkpoint("smollm2-tools"))
    vocabulary = pretrained.vocabulary()
    stream = Stream(Corpus(options.public, held_out=False), vocabulary, options.batch_tokens, options.seed)
    workers = 8 if device == "cuda" else 0
    batches = iter(DataLoader(stream, None, num_workers=workers, pin_memory=device == "cuda"))
    examples = held_out(options.held_out, public=options.public)
    samples = [encode(vocabulary, example) for example in examples]

    network = (CompiledLlama if device == "cuda" else Llama)(**asdict(pretrained.network))
    base = {name: torch.tensor(weight, device=device) for name, weight in pretrained.weights.items()}
    adapted = [name for name in base if name.endswith("_proj.weight")]
    base |= {name: base[name].bfloat16() for name in adapted if device == "cuda"}
    lora = Lora(base, adapted, RANK, options.seed)
    if options.start_from:
        lora.load_quantized(load_file(options.start_from))
    train(network, lora, batches, Schedule(steps=1, rate=1e-12))  # Compile before the clock starts.
    tenths = 0

    def report(progress: Progress) -> None:
        nonlocal tenths
        if int(10 * progress.done) > tenths:
            tenths = int(10 * progress.done)
            outcome = validate(network, lora, samples[:1000], options.batch_tokens)
            print(f"{progress}: held-out loss {outcome.loss:.4f}, exact {outcome.exact:.1%}", flush=True)

    schedule = Schedule(options.steps, options.seconds, options.rate, weight_decay=0.05)
    checkpoint = Checkpoint(options.out / "checkpoint.safetensors", repr(options), every_seconds=300)
    train(network, lora, batches, schedule, checkpoint, report)
    adapter = lora.quantized()
    write_atomically(options.out / "adapter.safetensors", save(adapter))
    lora.load_quantized(adapter)
    outcome = validate(network, lora, samples, options.batch_tokens)
    write_atomically(options.out / "held_out.txt", review(vocabulary, examples, samples, outcome).encode())
    print(f"Stored adapter: held-out loss {outcome.loss:.4f}, exact {outcome.exact:.1%}")


if __name__ == "__main__":
    main(parse_options())
