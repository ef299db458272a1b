"""The memory layouts that the kernels and the Python that drives them agree on."""

from typing import NamedTuple

from needle_core.engine.tensors import BYTE_LIMIT, BYTE_NORM_LIMIT, GROUPS

LANES = 16  # Floats in a vector, however many registers they take. Every value is padded to whole vectors.
CHUNK = 48  # The most tokens that pass over a panel while it is in the nearest cache.
PAGE = 32  # Tokens in a page of keys and values.
QUERY_TILE = 6  # Queries that share one pass over the keys.

# A token's record. BEFORE and AFTER count its neighbours from the same feed; the last three are addresses.
POSITION, BEFORE, AFTER, PINNED, TOKEN, PAGES, TAILS = range(7)
RECORD_SIZE = 7

# A step is a kernel's address, then each argument as a base and an offset from it.
ABSOLUTE, ROW, SCRATCH, RECORD, FIRST, LAST, COUNT = range(7)
MAX_ARGUMENTS = 16
STEP_SIZE = 1 + 2 * MAX_ARGUMENTS

# A stage is some steps that run for each token, or one step that takes some of its PARTS for a chunk of tokens.
# Threads divide the tokens once each would get OWN_TOKENS, and until then they divide the parts.
STEPS, STEP_COUNT, PARTS, OWN_TOKENS = range(4)
STAGE_SIZE = 4

# A job is a program to run on a block of tokens.
STAGES, STAGE_COUNT, ROWS, ROW_BYTES, RECORDS, SCRATCHES, SCRATCH_BYTES, TOKENS, THREADS = range(9)

# A team's board has a row for what the leader offers, then a row for each thread. Rows share no cache line.
OFFERED, JOB, STAGE = range(3)
CLAIMED, FINISHED = range(2)
BOARD_ROW = 16
YIELD_SYMBOL = "yield_core"  # What a waiting thread calls. Each system has its own function for it.


class Format(NamedTuple):
    """How matrices of one bit width are multiplied."""

    group: int
    limit: int  # Weights are whole numbers within ±limit, stored with `limit` added.
    norm_limit: int  # A bound on each half group's norm that lets its products sum in 16 bits, or 0.

    @property
    def group_words(self) -> int:
        """A group of activations is its bytes, its scale and a correction for the weights' offset."""
        return self.group // 4 + 2


FORMATS = {
    2: Format(GROUPS[2], 10, 10 * 8),
    4: Format(GROUPS[4], BYTE_LIMIT, 0),
    8: Format(GROUPS[8], BYTE_LIMIT, BYTE_NORM_LIMIT),
}
