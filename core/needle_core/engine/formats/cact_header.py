"""The header of a `.cact` archive, in both of its generations."""

import math
import struct
from typing import Any, NamedTuple

from needle_core.engine.networks.needle import NeedleNetwork
from needle_core.engine.ngrams import MAX_ORDER
from needle_core.types.errors import ModelError

_TAGS = {2: 0x05E12A83, 3: 0x05E12A84}

# Each header's 32-bit integers, in order. The rope's theta, a float, follows them.
_FIELD_NAMES = {
    2: """tag tensors levels window kv_bits vocab_size width heads kv_heads layers key_width max_tokens hadamard_width
          lanes engram_slots engram_width engram_tables engram_taps engram_dilation
          orders order0 order1 order2 order3 sites""",
    3: """tag tensors levels window kv_bits vocab_size output_vocab_size width heads kv_heads layers key_width
          value_width max_tokens hadamard_width lanes band global_low global_high qkv_taps engram_slots engram_width
          engram_tables engram_taps engram_dilation engram_seed_stride orders order0 order1 order2 order3 sites""",
}
_FIELDS = {
    generation: [*_FIELD_NAMES[generation].split(), *(f"site{index}" for index in range(sites))]
    for generation, sites in ((2, 4), (3, 16))
}

# The least and greatest value of each field, and what it must be a multiple of. The kernels rely on these.
_LIMITS = {
    "vocab_size": (16, 1 << 18, 1),
    "width": (128, 4096, 16),
    "layers": (1, 64, 1),
    "heads": (1, 64, 1),
    "kv_heads": (1, 64, 1),
    "key_width": (16, 256, 16),
    "value_width": (16, 256, 16),
    "lanes": (1, 8, 1),
    "max_tokens": (16, 1 << 16, 1),
    "qkv_taps": (0, 8, 1),
    "orders": (1, 4, 1),
    "engram_tables": (1, 64, 1),
    "engram_slots": (1, 1 << 20, 1),
    "engram_width": (16, 1024, 16),
    "engram_taps": (1, 8, 1),
    "engram_dilation": (1, 8, 1),
    "levels": (28, 28, 1),
}


class Header(NamedTuple):
    network: NeedleNetwork
    tensors: int
    size: int


def read_header(data: memoryview) -> Header:
    generation = next((key for key, tag in _TAGS.items() if data[:4] == tag.to_bytes(4, "little")), None)
    if generation is None:
        raise ModelError(f"it starts with {bytes(data[:16])!r}, not with the tag of Needle 2 or 3")
    layout = _layout(generation)
    if len(data) < layout.size:
        raise ModelError("it ends inside its header")
    *integers, theta = layout.unpack_from(data)
    fields: dict[str, Any] = dict(zip(_FIELDS[generation], integers, strict=True))
    fields = dict.fromkeys(_FIELDS[3], 0) | {"value_width": fields["key_width"]} | fields
    for name, (least, greatest, step) in _LIMITS.items():
        if not least <= fields[name] <= greatest or fields[name] % step:
            raise ModelError(f"its {name} is {fields[name]}, not a multiple of {step} from {least} to {greatest}")

    global_mask = fields["global_low"] | fields["global_high"] << 32
    fields |= {
        "generation": generation,
        "rope_theta": theta,
        "output_vocab_size": fields["output_vocab_size"] or fields["vocab_size"],
        "global_layers": tuple(layer for layer in range(fields["layers"]) if global_mask >> layer & 1),
        "engram_orders": tuple(fields[f"order{index}"] for index in range(fields["orders"])),
        "engram_layers": tuple(fields[f"site{index}"] for index in range(min(fields["sites"], 16))),
    }
    network = NeedleNetwork(**{name: fields[name] for name in NeedleNetwork.__dataclass_fields__})
    _check_consistent(network)
    return Header(network, fields["tensors"], layout.size)


def write_header(network: NeedleNetwork, tensors: int) -> bytes:
    global_mask = sum(1 << layer for layer in network.global_layers)
    fields = vars(network) | {
        "tag": _TAGS[network.generation],
        "tensors": tensors,
        "levels": 28,
        "kv_bits": 8,
        "hadamard_width": network.hadamard_width,
        "global_low": global_mask & 0xFFFFFFFF,
        "global_high": global_mask >> 32,
        "orders": len(network.engram_orders),
        "sites": len(network.engram_layers),
        **{f"order{index}": order for index, order in enumerate(network.engram_orders)},
        **{f"site{index}": layer for index, layer in enumerate(network.engram_layers)},
    }
    integers = (fields.get(name, 0) for name in _FIELDS[network.generation])
    return _layout(network.generation).pack(*integers, network.rope_theta)


def _layout(generation: int) -> struct.Struct:
    return struct.Struct(f"<{len(_FIELDS[generation])}If")


def _check_consistent(network: NeedleNetwork) -> None:
    sites = network.engram_layers
    requirements = {
        "query heads": network.heads % network.kv_heads == 0,
        "output vocabulary": network.output_vocab_size <= network.vocab_size,
        "rope theta": math.isfinite(network.rope_theta) and network.rope_theta >= 1,
        "engram orders": all(1 <= order <= MAX_ORDER for order in network.engram_orders),
        "engram tables": network.engram_tables % len(network.engram_orders) == 0,
        "engram sites": list(sites) == sorted(set(sites)) and all(site < network.layers for site in sites),
    }
    for name, met in requirements.items():
        if not met:
            raise ModelError(f"its header's {name} cannot be right")
