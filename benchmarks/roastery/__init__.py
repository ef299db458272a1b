"""A coffee roastery's order desk: its tools, and a stream of model-written requests with their right calls."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any, Literal

from needle_adapters import Call, tool

Stream = dict[str, list[Call]]

_TEMPLATES = tomllib.loads(Path(__file__).with_name("requests.toml").read_text("utf-8"))
_SLOT = re.compile(r"\{(\w+)\}")


@tool(read_only=True)
def track_order(order_id: str) -> dict[str, str]:
    """Look up the status and tracking of an order."""
    return {"order_id": order_id, "status": "in transit"}


@tool(read_only=True)
def check_stock(sku: str, site: Literal["LDN2", "MAN1", "BRS1"]) -> dict[str, int]:
    """Count the bags of a product that are in stock at a site."""
    return {"bags": 42}


@tool(read_only=True)
def find_customer(email: str) -> dict[str, str]:
    """Look up a customer's account by email address."""
    return {"email": email, "plan": "monthly"}


def change_shipping(order_id: str, service: Literal["DPD_ND", "RM48", "CNC"]) -> str:
    """Change the shipping service of an order that has not left yet."""
    return "Shipping changed."


def add_to_order(order_id: str, sku: str, bags: int) -> str:
    """Add bags of a product to an open order."""
    return "Added."


def refund_order(order_id: str, amount: float, reason_code: Literal["R1", "R2", "R3"]) -> str:
    """Refund an amount, in pounds, on an order."""
    return "Refunded."


def cancel_order(order_id: str) -> str:
    """Cancel an order."""
    return "Cancelled."


def pause_subscription(email: str, weeks: int) -> str:
    """Pause a customer's coffee subscription for some weeks."""
    return "Paused."


TOOLS = [
    track_order, check_stock, find_customer, change_shipping, add_to_order, refund_order, cancel_order,
    pause_subscription,
]  # fmt: skip


def stream(wording: Literal["early", "late"], count: int) -> Stream:
    """Return different requests in a fixed order. No template is both early and late."""
    rng = Random(wording)
    kinds = _TEMPLATES["kinds"]
    requests: Stream = {}
    while len(requests) < count:
        (name,) = rng.choices(list(kinds), [kind["weight"] for kind in kinds.values()])
        template = rng.choice(kinds[name][wording])
        said, meant = {}, {}
        for slot, words, value in _values(_SLOT.findall(template), rng):
            said[slot], meant[slot] = words, value
        requests[template.format(**said)] = [] if name == "nothing" else [Call(name, meant)]
    return requests


def _values(slots: list[str], rng: Random) -> Iterator[tuple[str, str, Any]]:
    """Yield each slot with what is said and what is meant."""
    for slot in slots:
        if slot == "order_id":
            number = rng.randrange(1000, 10_000)
            yield slot, rng.choice([f"{number}", f"{number}", f"#{number}", f"SO-{number}"]), f"SO-{number}"
        elif slot == "email":
            address = "{}{}@example.{}".format(
                rng.choice(["cafe", "office", "orders", "hello", "deli", "studio"]),
                rng.randrange(100),
                rng.choice(["com", "org", "net"]),
            )
            yield slot, address, address
        elif slot == "amount":
            amount = rng.choice([rng.randrange(3, 60), rng.randrange(3, 40) + 0.5])
            shown = f"{amount:.2f}".removesuffix(".00")
            yield slot, rng.choice([f"£{shown}", f"£{shown}", f"{shown} pounds"]), amount
        else:
            yield slot, *rng.choice(list(_TEMPLATES["said"][slot].items()))
