"""A bill's figures add up, which tells its total from its other totals, and shows when one was misread."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise, product

from needle_core.text.layout import Entry, Layout

# The most figures between two totals that may explain their difference.
MAX_ADJUSTMENTS = 6
ROUNDING = 0.05


class Sums:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        # Each figure once, under the words before it.
        self.amounts = [entry for entry in layout.labelled_figures if entry.is_amount and not entry.is_trailing]
        self.payments = [entry for entry in self.amounts if entry.label.meaning - {"total", "number"} == {"paid"}]

    @cached_property
    def price(self) -> float | None:
        """The payment less the change, if there is one of each."""
        changes = [entry for entry in self.amounts if entry.label.means("change")]
        tendered = [entry for entry in self.payments if changes and entry.start < changes[0].start and entry.number]
        if len({abs(entry.number) for entry in changes}) != 1 or not tendered:
            return None
        return abs(tendered[-1].number) - abs(changes[0].number)

    def totals(self, claims: Sequence[Entry], is_owed: bool) -> list[Entry]:
        """Of the figures labelled as totals, those that stand. `is_owed` asks for what is left to pay."""
        claims = [entry for entry in claims if entry.is_amount] or claims  # The others count things.
        if self.payments and not is_owed:
            claims = [entry for entry in claims if entry.start < self.payments[-1].start] or claims
            if paid := self._paid(claims):
                return paid
        # A total that is only stated again keeps a label such as "grand total".
        stale = [
            earlier
            for earlier, later in pairwise(claims)
            if self._leads_to(earlier, later) and not (earlier.label.is_final and earlier.number == later.number)
        ]
        return [entry for entry in claims if entry not in stale]

    def objection(self, total: Entry, is_labelled: bool) -> str | None:
        """Say how the other figures speak against a total, if they do."""
        if self.price is not None:
            is_near = abs(self.price - total.number) < ROUNDING
            return None if is_near else f"the payment less the change is {self.price:.2f}"
        if any(_is_close(abs(entry.number), total.number) for entry in self.payments if entry.start > total.start):
            return None
        before = [entry for entry in self.amounts if entry.value.start < total.value.start]
        after = self.amounts[len(before) + 1 :][: MAX_ADJUSTMENTS + 1]
        for later in (entry for entry in after if entry.is_bare and entry not in self.payments):
            is_rounded = abs(later.number - total.number) < ROUNDING
            if not _is_close(later.number, total.number) and (is_rounded or self._leads_to(total, later)):
                return f"the figures after it come to {later.value.text}"
        if after and after[0].number and after[0].label.means("rounding", "discount") and not total.label.is_final:
            return f"it is adjusted by {after[0].value.text}"
        sums = [entry for entry in before if entry.label.is_sum]
        if any(entry.label.means("subtotal") and self._leads_to(entry, total) for entry in sums):
            return None
        if not is_labelled and sums and "\n" in self.layout.text[sums[-1].start : total.value.start]:
            return "no label says so"
        is_reduced = any(entry.number < 0 or "discount" in entry.label.meaning for entry in before)
        rows = (entry for entry in before if re.match(r" ?\w{0,2}[\r\n]", self.layout.text[entry.value.end :][:4]))
        larger = next((entry for entry in rows if entry.number > total.number + ROUNDING), None)
        return f"{larger.value.text} above it is more" if larger and not is_reduced else None

    def _paid(self, claims: Sequence[Entry]) -> list[Entry]:
        """The totals that were paid. Failing those, what was paid may follow them under a misread label."""
        last = self.payments[-1]
        price = abs(last.number) if self.price is None else self.price
        equal = [entry for entry in self.amounts if _is_close(entry.number, price) and entry.start < last.start]
        equal = [entry for entry in equal if entry not in self.payments]
        later = [entry for entry in equal if not claims or entry.start > claims[-1].start]
        if self.price is None:  # With no change, the payment may be of a part only.
            later = [entry for entry in later if claims and self._leads_to(claims[-1], entry)]
        if paid := [entry for entry in equal if entry in claims]:
            return paid
        return later[-1:]

    def _leads_to(self, earlier: Entry, later: Entry) -> bool:
        """Whether the figures between two, such as a tax or a rounding, make up their difference."""
        between = self.layout.entries_in(earlier.value.end, later.value.start)
        between = [entry for entry in between if entry.is_amount and entry.number]
        if len(between) > MAX_ADJUSTMENTS or any(entry.label.means("paid") for entry in between):
            return False
        sums = map(sum, product(*((-entry.number, 0, entry.number) for entry in between)))
        return any(_is_close(later.number - earlier.number, each) for each in sums)


def _is_close(one: float, other: float) -> bool:
    return abs(one - other) < 0.005
