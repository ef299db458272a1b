"""Trains the tests' tiny Needle 3 from scratch: `python -m recipes.tiny_needle.train OUTPUT.cact`."""

import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor

from needle_core.decoding.prompts import training_ids
from needle_core.decoding.prompts.base import calls_json, results_json
from needle_core.decoding.prompts.needle import tool_json
from needle_core.engine.formats.cact import Archive, write_archive
from needle_core.engine.formats.pieces import read_vocabulary
from needle_core.engine.formats.vocabulary import Vocabulary
from needle_core.engine.tensors import hadamard, quantize_to_levels
from needle_core.models import families
from needle_core.text.system_text import date_fact
from needle_core.tools.definitions import as_tools
from needle_core.tuning.export import rounded
from needle_core.tuning.training import Checkpoint, Progress, Schedule, train
from needle_core.tuning.training_batches import Sample, Tree, merge
from needle_core.types.conversation import Conversation
from needle_core.types.tool import Tool
from recipes.random_needle import CODEBOOKS, NEEDLE3, piece_table, train_sentencepiece
from recipes.tiny_needle.confidence import train_head
from recipes.tiny_needle.dialogues import PHRASINGS, dialogue
from recipes.tiny_needle.tools import TOOLS

NETWORK = replace(
    NEEDLE3, vocab_size=1024, output_vocab_size=1024, width=128, layers=3, heads=4, kv_heads=2, key_width=32,
    value_width=32, lanes=2, max_tokens=2048, rope_theta=10000.0, global_layers=(2,), engram_layers=(0,),
    engram_tables=2, engram_slots=512, engram_width=64,
)  # fmt: skip
FLOAT_SCHEDULE = Schedule(steps=2000, rate=4e-3, weight_decay=0.05)
FLOAT_STEPS = 1200  # The rounded stage then takes over, at about the rate that this one has fallen to.
ROUNDED_SCHEDULE = Schedule(steps=700, rate=1.5e-3)
DIALOGUES_A_STEP = 12
HEAD_BATCHES = 400


class Student:
    """Every weight is trained. With `rounding`, the network sees them as they will be stored."""

    def __init__(self, tokenizer: bytes) -> None:
        self.rounding, self._empty = False, Archive(NETWORK, {}, {}, CODEBOOKS, tokenizer)
        self._tensors = {name: _initial(name.rpartition(".")[2], shape) for name, shape in NETWORK.shapes().items()}
        self.parameters = {name: each.requires_grad_() for name, each in self._tensors.items() if "hada_p" not in name}
        # The published model's bit widths.
        self._levels = {name: self._empty.levels(2) for name in self._tensors if name.endswith(("_proj", "tables"))}
        self._levels |= {name: self._empty.levels(4) for name in self._tensors if name.startswith(("embed", "phi_"))}

    def weights(self) -> dict[str, Tensor]:
        levels = self._levels if self.rounding else {}
        return self._tensors | {name: rounded(self._tensors[name], levels[name]) for name in levels}

    def archive(self) -> Archive:
        floats = {name: tensor.detach().numpy() for name, tensor in self._tensors.items()}
        matrices = {name: quantize_to_levels(floats[name], levels) for name, levels in self._levels.items()}
        return replace(self._empty, weights=floats | matrices)


def _initial(part: str, shape: tuple[int, ...]) -> Tensor:
    if part.startswith("hada_p"):
        return torch.from_numpy(np.random.RandomState(11 if part == "hada_p1" else 13).permutation(shape[0])).float()
    if re.fullmatch(r"w\d[ab]", part):
        return torch.tensor(hadamard(shape[0]))
    if part.endswith("taps"):
        return torch.eye(shape[0], 1) + 0.3 * torch.randn(shape)
    if part == "b_res":
        return 4 * torch.eye(shape[-1]).expand(shape).clone()
    if part in ("embedding", "tables", "cond_v") or part.endswith("_proj") or part.startswith("phi_"):
        return 0.05 * torch.randn(shape)
    return torch.full(shape, 0.3 if part == "d4" else 1.0 if part[0] == "d" else 0.01 if part[:2] == "a_" else 0.0)


def train_tokenizer() -> bytes:
    rng = Random(0)
    turns = [turn for _ in range(3000) for turn in dialogue(rng)]
    lines = [text for turn in turns for text in (turn.query or "", turn.reasoning, turn.reply, calls_json(turn.calls))]
    lines += [results_json(turn.results, 100) for turn in turns]
    lines += [",".join(map(tool_json, as_tools(TOOLS))), "system", "user", "assistant", "tool"] * 300
    lines += [f" {word}" for word in re.findall(r"[A-Za-z]+", str(PHRASINGS))] * 40
    # Digits are left to the byte pieces, so that any number is copied in the same way.
    return piece_table(train_sentencepiece((part for line in lines for part in re.split(r"\d+", line)), 1024))


def random_samples(vocabulary: Vocabulary, rng: Random, dialogues: int) -> list[Sample]:
    """Return a sample for each answer of some dialogues, all under one date and one spelling of the tools."""
    system, tools = date_fact(date(2025, 1, 1) + timedelta(rng.randrange(365 * 25))), as_tools(TOOLS)
    if rng.random() < 0.3:
        tools = tuple(Tool(tool.name, tool.description, _respelt(tool.parameters, rng)) for tool in tools)
    samples = []
    for turns in [dialogue(rng) for _ in range(dialogues)]:
        for index, turn in enumerate(turns):
            asked = Conversation(turn.query, tuple(turns[:index]), system)
            prompt, answer = training_ids(
                families.NEEDLE3, vocabulary, tools, asked, turn.calls, turn.reasoning, turn.reply
            )
            samples.append(Sample(prompt.tokens, answer, prompt.pinned))
    return samples


def _respelt(schema: Any, rng: Random) -> Any:
    """Frameworks order a schema's keys as they like, and some drop its bounds."""
    if not isinstance(schema, dict):
        return schema
    keys = [key for key in schema if key not in ("minimum", "maximum") or rng.random() < 0.3]
    return {key: _respelt(schema[key], rng) for key in (rng.sample(keys, len(keys)) if rng.random() < 0.3 else keys)}


def batches(vocabulary: Vocabulary, rng: Random) -> Iterator[Tree]:
    while True:
        yield merge(random_samples(vocabulary, rng, DIALOGUES_A_STEP))


def report(progress: Progress) -> None:
    if progress.step % 50 == 0:
        print(f"step {progress.step}, {progress.seconds:.0f} s: loss {progress.loss:.4f}", flush=True)


def main(output: Path) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    tokenizer = train_tokenizer()
    student, vocabulary = Student(tokenizer), read_vocabulary(tokenizer)
    first, second = Checkpoint(output.with_suffix(".stage0")), Checkpoint(output.with_suffix(".stage1"))
    train(NETWORK, student, islice(batches(vocabulary, Random(1)), FLOAT_STEPS), FLOAT_SCHEDULE, first, report)
    student.rounding = True
    train(NETWORK, student, batches(vocabulary, Random(2)), ROUNDED_SCHEDULE, second, report)
    archive, rng = student.archive(), Random(0)
    groups = (random_samples(vocabulary, rng, DIALOGUES_A_STEP) for _ in range(HEAD_BATCHES))
    write_archive(output, replace(archive, heads={"confidence": train_head(archive, groups, rng)}))
    for checkpoint in (first, second):
        checkpoint.path.unlink(missing_ok=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
