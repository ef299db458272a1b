"""Trains the smollm2-tools adapter, and writes it with its mistakes on held-out examples."""

import argparse
import math
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random

import torch
from safetensors.torch import load_file, save
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from needle_core.decoding.formats import training_ids
from needle_core.decoding.tools import Tool
from needle_core.networks.llama import Llama
from needle_core.tuning.examples import Example
from needle_core.tuning.lora import Lora
from needle_core.tuning.training import Checkpoint, Progress, Schedule, Validation, train, validate
from needle_core.tuning.training_batches import Batch, Sample, epoch
from needle_core.weights.files import write_atomically
from needle_core.weights.vocabulary import Vocabulary, read_tokenizer_json
from recipes.smollm2_tools.corpus import Corpus
from recipes.smollm2_tools.mix import FORCED, Mix, describe, held_out

RANK = 48  # The most that fits 15 MB.
MAX_TOKENS = 1280
BATCHES_A_POOL = 12  # How many batches' worth of examples are sorted by length together.


def encode(vocabulary: Vocabulary, example: Example) -> Sample:
    tools = [Tool(**tool) for tool in example.tools]
    prompt, answer = training_ids("llama", vocabulary, tools, example.conversation, example.calls)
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
            yield from epoch(pool, self.batch_tokens, rng)


def review(vocabulary: Vocabulary, examples: list[Example], samples: list[Sample], outcome: Validation) -> str:
    """List the share of exact answers by source and by rule, then each answer's first wrong token."""
    scores, mistakes = defaultdict(list), []
    for example, sample, predicted in zip(examples, samples, outcome.predictions, strict=True):
        wrong = [index for index, token in enumerate(sample.answer) if token != predicted[index]]
        for tag in (*example.source.split("+"), "with calls" if example.calls else "with none"):
            scores[tag].append(not wrong)
        if wrong:
            right, guess = vocabulary.decode(sample.answer[: wrong[0]]), vocabulary.decode([predicted[wrong[0]]])
            mistakes.append(f"{describe(example)}\n  wrote {right[-80:]}«{guess}»")
    lines = [f"{tag}: {sum(marks) / len(marks):.1%} of {len(marks)}" for tag, marks in sorted(scores.items())]
    return "\n".join([*lines, *mistakes])


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base", type=Path, required=True, help="the folder of SmolLM2-135M-Instruct")
    parser.add_argument("--public", type=Path, help="the folder of public training files")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--start-from", type=Path, help="an earlier adapter")
    parser.add_argument("--steps", type=int, default=math.inf)
    parser.add_argument("--seconds", type=float, default=math.inf)
    parser.add_argument("--rate", type=float, default=1.5e-3)
    parser.add_argument("--batch-tokens", type=int, default=32768)
    parser.add_argument("--held-out", type=int, default=3000, help="how many examples to validate on")
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def main(options: argparse.Namespace) -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    torch.backends.cuda.enable_cudnn_sdp(False)  # It would compile again for every batch length.
    device = "cuda" if torch.cuda.is_available() else "cpu"
    vocabulary = read_tokenizer_json(options.base / "tokenizer.json", bos=None, eos=2)
    stream = Stream(Corpus(options.public, held_out=False), vocabulary, options.batch_tokens, options.seed)
    workers = 8 if device == "cuda" else 0
    batches = iter(DataLoader(stream, None, num_workers=workers, pin_memory=device == "cuda"))
    examples = held_out(options.held_out, public=options.public)
    samples = [encode(vocabulary, example) for example in examples]

    network = Llama(49152, 576, 1536, 30, 9, 3, 64, 8192, 1e5, 1e-5, tied=True)
    base = {name: weight.to(device).float() for name, weight in load_file(options.base / "model.safetensors").items()}
    lora = Lora(base, [name for name in base if name.endswith("_proj.weight")], RANK, options.seed)
    if options.start_from:
        lora.load_quantized(load_file(options.start_from))
    tenths = 0

    def report(progress: Progress) -> None:
        nonlocal tenths
        if int(10 * progress.done) > tenths:
            tenths = int(10 * progress.done)
            outcome = validate(network, lora, samples[:1000], options.batch_tokens)
            print(f"{progress}: held-out loss {outcome.loss:.4f}, exact {outcome.exact:.1%}", flush=True)

    schedule = Schedule(options.steps, options.seconds, options.rate, weight_decay=0.05)
    train(network, lora, batches, schedule, Checkpoint(options.out / "checkpoint.safetensors", repr(options)), report)
    adapter = lora.quantized()
    write_atomically(options.out / "adapter.safetensors", save(adapter))
    lora.load_quantized(adapter)
    outcome = validate(network, lora, samples, options.batch_tokens)
    write_atomically(options.out / "held_out.txt", review(vocabulary, examples, samples, outcome).encode())
    print(f"Stored adapter: held-out loss {outcome.loss:.4f}, exact {outcome.exact:.1%}")


if __name__ == "__main__":
    main(parse_options())
