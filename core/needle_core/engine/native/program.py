"""Programs: a network's kernel calls, recorded once and then run without Python between them.

Steps that each touch one token are merged into a stage, and threads meet only between stages. A buffer that outlives
its stage has a place in each token's row; the others live in a thread's scratch, which stays in its cache.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from needle_core.engine.native import layout, library
from needle_core.engine.native.memory import LINE, Arena, aligned_zeros, round_up
from needle_core.engine.native.team import WHOLE_TEAM, Team
from needle_core.engine.runtime import Floats

_LINE_FLOATS = LINE // 4


@dataclass(eq=False)
class Buffer:
    size: int
    in_row: bool = False
    private: bool = False  # Scratch for one step, even if that step spans tokens.
    first: tuple[int, int] | None = None  # The stage and step of its first and last use.
    last: tuple[int, int] = (0, 0)
    offset: int = 0


@dataclass(frozen=True)
class Span:
    buffer: Buffer
    start: int
    width: int


class Base(NamedTuple):
    """An argument that only the scheduler knows."""

    kind: int


class InPlace(NamedTuple):
    """An array to use where it lies. Other arrays are copied into the arena."""

    array: np.ndarray


RECORD, FIRST, LAST, COUNT = map(Base, (layout.RECORD, layout.FIRST, layout.LAST, layout.COUNT))
STRIDE = Base(-1)  # Floats from one token's row to the next.

Argument = Span | Base | InPlace | np.ndarray | int


@dataclass
class Stage:
    steps: list[tuple[str, Sequence[Span | Base | int]]] = field(default_factory=list)
    parts: int = 0
    own_tokens: int = 0


class Recording:
    def __init__(self) -> None:
        self.stages = [Stage()]
        self.buffers: dict[Buffer, None] = {}
        self.arena = Arena()
        self._postponed: list[tuple[str, Sequence[Argument]]] = []

    def for_each_token(self, kernel: str, *arguments: Argument) -> None:
        stage = self.stages[-1]
        now = len(self.stages) - 1, len(stage.steps)
        for buffer in (argument.buffer for argument in arguments if isinstance(argument, Span)):
            self.buffers[buffer] = None
            buffer.first, buffer.last = buffer.first or now, now
            buffer.in_row |= not buffer.private and (buffer.first[0] != now[0] or stage.parts > 0)
        stage.steps.append((kernel, [self._located(argument) for argument in arguments]))

    def _located(self, argument: Argument) -> Span | Base | int:
        if isinstance(argument, InPlace):
            return self.arena.keep(argument.array)
        return self.arena.add(argument) if isinstance(argument, np.ndarray) else argument

    def across_tokens(self, parts: int, own_tokens: int, kernel: str, *arguments: Argument) -> None:
        self.stages.append(Stage([], parts, own_tokens))
        self.for_each_token(kernel, *arguments)
        self.synchronise()

    def in_next_stage(self, kernel: str, *arguments: Argument) -> None:
        self._postponed.append((kernel, arguments))

    def synchronise(self) -> None:
        """Start a stage, in which each token can see every other's earlier results."""
        self.stages.append(Stage())
        while self._postponed:
            kernel, arguments = self._postponed.pop()
            self.for_each_token(kernel, *arguments)


class Program:
    """A finished recording. Each token's row holds the exposed buffers, end to end, and then the rest."""

    def __init__(self, recording: Recording, exposed: Sequence[Buffer], max_tokens: int, team: Team) -> None:
        recording.synchronise()
        self.team, self._arena = team, recording.arena
        reserved = 0
        for buffer in exposed:
            buffer.in_row, buffer.offset = True, reserved
            reserved += buffer.size
        inner = [buffer for buffer in recording.buffers if buffer not in exposed]
        # An odd number of cache lines keeps the rows out of each other's cache sets.
        stride = _place([buffer for buffer in inner if buffer.in_row], round_up(reserved, _LINE_FLOATS)) | _LINE_FLOATS
        scratch = _place([buffer for buffer in inner if not buffer.in_row], 0)

        self.rows_shape, self.scratch_size = (max_tokens, stride), scratch
        self._workspaces: dict[int, Workspace] = {}
        stages = [stage for stage in recording.stages if stage.steps]
        self._steps = [np.array([_encode(*step, stride) for step in stage.steps], np.int64) for stage in stages]
        self.stages = np.array(
            [
                (steps.ctypes.data, len(steps), stage.parts, stage.own_tokens)
                for stage, steps in zip(stages, self._steps, strict=True)
            ],
            np.int64,
        )

    def workspace(self, seat: int) -> "Workspace":
        if seat not in self._workspaces:
            self._workspaces[seat] = Workspace(self, seat)
        return self._workspaces[seat]


class Workspace:
    """The memory in which a program runs for whoever has one of the team's seats."""

    def __init__(self, program: Program, seat: int) -> None:
        self._team, self._seat = program.team, seat
        threads = program.team.size if seat == WHOLE_TEAM else 1
        self.rows: Floats = aligned_zeros(program.rows_shape)
        self.records = np.zeros((len(self.rows), layout.RECORD_SIZE), np.int64)
        self._scratches = aligned_zeros((threads, program.scratch_size))
        job = {
            layout.STAGES: program.stages.ctypes.data,
            layout.STAGE_COUNT: len(program.stages),
            layout.ROWS: self.rows.ctypes.data,
            layout.ROW_BYTES: self.rows.strides[0],
            layout.RECORDS: self.records.ctypes.data,
            layout.SCRATCHES: self._scratches.ctypes.data,
            layout.SCRATCH_BYTES: 4 * program.scratch_size,
            layout.TOKENS: 0,
            layout.THREADS: threads,
        }
        self._job = np.array([job[index] for index in range(len(job))], np.int64)
        self._job_address = self._job.ctypes.data

    def run(self, tokens: int) -> None:
        """Run on the first `tokens` rows and records."""
        self._job[layout.TOKENS] = tokens
        self._team.run(self._job_address, self._seat)


def _place(buffers: Sequence[Buffer], start: int) -> int:
    """Give each buffer the lowest offset that no live one covers, and return the floats needed in all."""
    live: list[Buffer] = []
    end = start
    for buffer in buffers:
        # Other tokens may read a row until its stage ends; scratch is free after its last step.
        scope = 1 if buffer.in_row else 2
        live = [other for other in live if buffer.first and other.last[:scope] >= buffer.first[:scope]]
        buffer.offset = start
        for other in sorted(live, key=lambda other: other.offset):
            if buffer.offset + buffer.size > other.offset:
                buffer.offset = round_up(other.offset + other.size, _LINE_FLOATS)
        live.append(buffer)
        end = max(end, round_up(buffer.offset + buffer.size, _LINE_FLOATS))
    return end


def _encode(kernel: str, arguments: Sequence[Span | Base | int], stride: int) -> list[int]:
    step = [library.address(kernel)]
    for argument in arguments:
        if isinstance(argument, Span):
            base = layout.ROW if argument.buffer.in_row else layout.SCRATCH
            step += base, 4 * (argument.buffer.offset + argument.start)
        elif isinstance(argument, Base):
            step += (layout.ABSOLUTE, stride) if argument == STRIDE else (argument.kind, 0)
        else:
            step += layout.ABSOLUTE, argument
    return step + [0] * (layout.STEP_SIZE - len(step))
