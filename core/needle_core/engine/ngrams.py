"""The engram's n-gram hash, in plain integer arithmetic so that torch and Numba share it."""

from typing import Any

MAX_ORDER = 8
_WORD = 0xFFFFFFFF


def table_seed(index: int) -> int:
    return (0x9E3779B9 * (index + 1)) & _WORD


def mix_token(state: Any, token: Any) -> Any:
    return ((state ^ token) * 0x01000193) & _WORD


def finish_hash(state: Any, slots: int) -> Any:
    return (state ^ (state >> 15)) % slots
