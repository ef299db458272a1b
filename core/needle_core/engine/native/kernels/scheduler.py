"""Running a program's stages on a team of threads.

Each stage is cut into a few tickets for each thread. A thread takes its own first, so that its tokens and weights stay
in its cache, and then any that are left. Nobody waits for a thread that holds no ticket, so a helper that is asleep or
has lost its core slows nothing down.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from needle_core.engine.native import layout as at
from needle_core.engine.native.kernels.base import I32, I64, Ints, advance, call, emitted, helper, ints_at, kernel

_TICKETS = 4
_SPINS_BEFORE_YIELDING = 40_000
_YIELDS_BEFORE_SLEEPING = 2000


@emitted(types.int64)
def _get(builder: ir.IRBuilder, pointer: ir.Value) -> ir.Value:
    return builder.load_atomic(pointer, "acquire", 8)


@emitted(None)
def _set(builder: ir.IRBuilder, pointer: ir.Value, value: ir.Value) -> None:
    builder.store_atomic(value, pointer, "release", 8)


@emitted(types.boolean)
def _advance_from(builder: ir.IRBuilder, pointer: ir.Value, expected: ir.Value) -> ir.Value:
    outcome = builder.cmpxchg(pointer, expected, builder.add(expected, I64(1)), "acq_rel", "acquire")
    return builder.extract_value(outcome, 1)


@emitted(None)
def _yield_core(builder: ir.IRBuilder) -> None:
    call(builder, at.YIELD_SYMBOL, I32)


@emitted(None)
def _run_step(builder: ir.IRBuilder, step: ir.Value, *bases: ir.Value) -> None:
    """Call the step's kernel. The C convention lets it ignore the arguments that it does not declare."""
    table = cgutils.alloca_once(builder, I64, len(bases))
    for index, base in enumerate(bases):
        builder.store(base, advance(builder, table, index))
    target, *fields = (builder.load(advance(builder, step, index)) for index in range(at.STEP_SIZE))
    arguments = [
        builder.add(builder.load(advance(builder, table, base)), offset)
        for base, offset in zip(fields[::2], fields[1::2], strict=True)
    ]
    signature = ir.FunctionType(ir.VoidType(), [I64] * at.MAX_ARGUMENTS)
    builder.call(builder.inttoptr(target, signature.as_pointer()), arguments)


@helper
def _chunks(job: Any, stage: Any) -> int:
    tokens, threads = job[at.TOKENS], job[at.THREADS]
    if stage[at.PARTS] == 0:
        return tokens
    if tokens < threads * stage[at.OWN_TOKENS]:
        return 1
    return threads * ((tokens - 1) // (threads * at.CHUNK) + 1)


@helper
def _run_share(job: Any, stage: Any, share: int, shares: int, thread: int) -> None:
    steps, scratch = ints_at(stage[at.STEPS]), job[at.SCRATCHES] + thread * job[at.SCRATCH_BYTES]
    tokens, chunks, parts = job[at.TOKENS], _chunks(job, stage), max(stage[at.PARTS], 1)
    item, end = chunks * parts * share // shares, chunks * parts * (share + 1) // shares
    while item < end:
        chunk, first = item // parts, item % parts
        last, start, stop = min(parts, first + end - item), tokens * chunk // chunks, tokens * (chunk + 1) // chunks
        row, record = job[at.ROWS] + start * job[at.ROW_BYTES], job[at.RECORDS] + start * 8 * at.RECORD_SIZE
        for step in range(stage[at.STEP_COUNT]):
            _run_step(steps + step * at.STEP_SIZE, 0, row, scratch, record, first, last, stop - start)
        item += last - first


@helper
def _take_tickets(board: Any, thread: int, threads: int, offered: int) -> None:
    finished = board + (1 + thread) * at.BOARD_ROW + at.FINISHED
    for turn in range(threads):
        owner = (thread + turn) % threads
        claimed = board + (1 + owner) * at.BOARD_ROW + at.CLAIMED
        while True:
            ticket = _get(claimed)
            if ticket >= offered:
                break
            if _advance_from(claimed, ticket):
                # The leader leaves the job and stage alone until this ticket is finished.
                job, stage = ints_at(board[at.JOB]), ints_at(board[at.STAGE])
                _run_share(job, stage, owner * _TICKETS + ticket % _TICKETS, threads * _TICKETS, thread)
                _set(finished, finished[0] + 1)


@helper
def _finished(board: Any, threads: int) -> int:
    count = 0
    for thread in range(threads):
        count += _get(board + (1 + thread) * at.BOARD_ROW + at.FINISHED)
    return count


@kernel
def lead(board: Ints, job_address: int) -> None:
    job = ints_at(job_address)
    threads = job[at.THREADS]
    for index in range(job[at.STAGE_COUNT]):
        stage_address = job[at.STAGES] + index * 8 * at.STAGE_SIZE
        stage = ints_at(stage_address)
        if threads == 1 or (job[at.TOKENS] == 1 and stage[at.PARTS] <= 1):
            _run_share(job, stage, 0, 1, 0)
            continue
        board[at.JOB], board[at.STAGE], offered = job_address, stage_address, board[at.OFFERED] + _TICKETS
        _set(board + at.OFFERED, offered)
        _take_tickets(board, 0, threads, offered)
        spins = 0
        while _finished(board, threads) < offered * threads:
            spins += 1
            if spins > _SPINS_BEFORE_YIELDING:
                _yield_core()


@kernel
def assist(board: Ints, thread: int, threads: int) -> None:
    """Take tickets until none has been offered for about a millisecond."""
    seen = idle = 0
    while idle < _SPINS_BEFORE_YIELDING + _YIELDS_BEFORE_SLEEPING:
        offered = _get(board + at.OFFERED)
        if offered != seen:
            _take_tickets(board, thread, threads, offered)
            seen, idle = offered, 0
        idle += 1
        if idle > _SPINS_BEFORE_YIELDING:
            _yield_core()
