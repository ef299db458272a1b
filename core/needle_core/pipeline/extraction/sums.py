"""A bill's figures add up, which tells its total from its other totals, and shows when one was misread."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise, product, takewhile

from needle_core.text.labels import SUMS
from needle_core.text.layout import Entry, Layout

# The most figures between two totals that may explain their difference.
MAX_ADJUSTMENTS = 6
ROUNDING = 0.05
BILL_ROWS = 3  # From this many amounts above a total, they must add up to it.
_CHANGE = re.compile(r"(?i)\bchange\b")
# As in "Price before tax".
_TAXED = re.compile(r"(?i)\b(?:before|after|pre|ex|net|with|without|incl?|excl?|[ie][nx]clu\w+)\b")
_END_OF_ROW = re.compile(r" ?\w{0,2}[ |]*(?:[\r\n]|$)")


class Sums:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.amounts = [entry for entry in layout.labelled_figures if entry.is_amount and not entry.is_trailing]
        self.payments = list(filter(_is_payment, self.amounts))

    @cached_property
    def settlement(self) -> tuple[Entry, float] | None:
        """A payment, and what it paid for once the change is taken off.

        In a tilted scan the amounts slip past their labels, so a line either way will do if the result is on the bill.
        """
        lines = [self._line(match.start()) for match in _CHANGE.finditer(self.layout.text)]
        given = [entry for entry in self.amounts if entry.number or entry.label.means("change")]
        pairs = [(payment, change) for payment, change in pairwise(given) if payment.number]
        labelled = [pair for pair in pairs if _is_payment(pair[0]) and pair[1].label.means("change")]
        near = [pair for pair in pairs for line in lines[:3] if abs(self._line(pair[1].value.start) - line) <= 1]
        prices = [(payment, abs(payment.number) - abs(change.number)) for payment, change in (*labelled, *near[::-1])]
        if len(labelled) > 1:  # Several bills.
            return None
        return next((each for each in prices if self._equal_before(*each)), prices[0] if labelled else None)

    def totals(self, claims: Sequence[Entry], is_owed: bool) -> list[Entry]:
        """Of the figures labelled as totals, those that stand. `is_owed` asks for what is left to pay."""
        claims = [entry for entry in claims if entry.is_amount] or claims  # The others count things.
        if not is_owed:
            end = self.payments[-1].start if self.payments else 0
            claims = [entry for entry in claims if entry.start < end] or claims
            if paid := self._paid(claims):
                return paid
        # A total that is only stated again keeps a label such as "grand total".
        stale = {
            earlier
            for earlier, later in pairwise(claims)
            if self._leads_to(earlier, later) and not (earlier.label.is_final and earlier.number == later.number)
        }
        return [entry for entry in claims if entry not in stale]

    def objection(self, total: Entry, is_labelled: bool) -> str | None:
        """Say how the other figures speak against a total, if they do."""
        before = self._before(total)
        after = [entry for entry in self.amounts if entry.value.start > total.value.start]
        if self.settlement and abs(self.settlement[1] - total.number) >= ROUNDING:
            return f"the payment less the change is {self.settlement[1]:.2f}"
        payments = filter(_is_payment, after)
        is_paid = bool(self.settlement) or any(_is_close(abs(each.number), total.number) for each in payments)
        if larger := self._larger(total, before if is_paid else self.amounts):
            return f"{larger.value.text} is more"
        if self.settlement:
            return None
        return self._superseded(total, after) or (None if is_paid else self._unfounded(total, before, is_labelled))

    def can_check(self, total: Entry) -> bool:
        return bool(self.settlement) or len(self._rows(self._before(total))) >= BILL_ROWS

    def is_a_remainder(self, due: Entry) -> bool:
        """Whether it is what is left to pay: something was paid above it, or it is nothing."""
        paid = (entry for entry in self._rows(self.payments) if entry.number)
        return due.label.means("due") and any(entry.start < due.start or not due.number for entry in paid)

    def left_of(self, total: Entry) -> Entry | None:
        """The later sum that remains of a total once a part is paid."""
        left = total.number - sum(abs(entry.number) for entry in self.payments if entry.start > total.start)
        later = (entry for entry in self.amounts if entry.start > total.start and entry.label.means("total", "due"))
        return next(
            (entry for entry in later if 0 < entry.number < total.number and _is_close(entry.number, left)), None
        )

    def other_tax(self, tax: Entry) -> Entry | None:
        """A second tax on the next line or the last, so that neither is all of it."""
        line = self._line(tax.value.start)
        beside = (entry for entry in self.amounts if abs(self._line(entry.value.start) - line) == 1 and entry.number)
        taxes = (entry for entry in beside if entry.label.meaning & SUMS == {"tax"})
        return next(
            (entry for entry in taxes if not _TAXED.search(self.layout.text, entry.start, entry.value.start)), None
        )

    def _superseded(self, total: Entry, after: Sequence[Entry]) -> str | None:
        after = list(takewhile(lambda entry: not _is_payment(entry), after[: MAX_ADJUSTMENTS + 1]))
        for later in (entry for entry in after if entry.is_bare and not _is_close(entry.number, total.number)):
            if abs(later.number - total.number) < ROUNDING or self._leads_to(total, later):
                return f"the figures after it come to {later.value.text}"
        is_adjusted = after and after[0].number and after[0].label.means("rounding", "discount")
        return f"it is adjusted by {after[0].value.text}" if is_adjusted and not total.label.is_final else None

    def _unfounded(self, total: Entry, before: Sequence[Entry], is_labelled: bool) -> str | None:
        """With no payment to confirm it, a total has to follow from the rows above it, if there are some."""
        rows = self._rows(before)
        if any(self._leads_to(entry, total) for entry in rows[-MAX_ADJUSTMENTS:] if entry.label.is_sum):
            return None
        sums = [entry for entry in before if entry.label.is_sum]
        if not is_labelled and sums and self._line(sums[-1].value.start) != self._line(total.value.start):
            return "no label says so"
        items = [entry for entry in reversed(rows) if not entry.label.is_sum]
        plain, multiplied = [each.number for each in items], [each.number * self._count(each) for each in items]
        running = {0.0, *accumulate(plain), *accumulate(multiplied)}
        signs = [(0, entry.number, -entry.number) for entry in rows if entry.label.is_sum][-MAX_ADJUSTMENTS:]
        wanted = {total.number - sum(each) for each in product(*signs)}
        is_sum = any(abs(each - one) < ROUNDING for each in running for one in wanted)
        return "the rows above it do not add up to it" if len(rows) >= BILL_ROWS and not is_sum else None

    def _count(self, row: Entry) -> float:
        """How many a row is for, should its amount be the price of one."""
        figures = self.layout.figures_in(self.layout.lines[self._line(row.value.start) - 1].start, row.value.start)
        return next((figure.value for figure in reversed(figures) if not figure.is_amount), 1)

    def _rows(self, entries: Sequence[Entry]) -> list[Entry]:
        """The amounts that end their lines."""
        return [entry for entry in entries if _END_OF_ROW.match(self.layout.text, entry.value.end)]

    def _paid(self, claims: Sequence[Entry]) -> list[Entry]:
        """The totals that were paid. Failing those, what was paid may follow them under a misread label."""
        if self.settlement:
            equal = self._equal_before(*self.settlement)
            later = [entry for entry in equal if not claims or entry.start > claims[-1].start]
        else:  # With no change, the payment may be of a part only.
            equal = [entry for last in self.payments[-1:] for entry in self._equal_before(last, abs(last.number))]
            equal = equal if len(self.payments) == 1 or len({entry.number for entry in claims}) == 1 else []
            later = [entry for entry in equal if claims and self._follows_from(claims[-1], entry)]
        claimed = set(claims)
        return [entry for entry in equal if entry in claimed] or later[-1:]

    def _larger(self, total: Entry, entries: Sequence[Entry]) -> Entry | None:
        """A row of the bill that is more than its total, even with every reduction taken off."""
        reductions = (each for each in self.amounts if each.number < 0 or "discount" in each.label.meaning)
        most = abs(total.number) + sum(abs(each.number) for each in reductions) + ROUNDING
        return next((entry for entry in self._rows(entries) if entry.number > most and not _is_payment(entry)), None)

    def _before(self, later: Entry) -> list[Entry]:
        return [entry for entry in self.amounts if entry.value.start < later.value.start]

    def _equal_before(self, payment: Entry, price: float) -> list[Entry]:
        return [entry for entry in self._before(payment) if price > 0 and _is_close(entry.number, price)]

    def _follows_from(self, earlier: Entry, later: Entry) -> bool:
        return earlier.start < later.start and self._leads_to(earlier, later)

    def _leads_to(self, earlier: Entry, later: Entry) -> bool:
        """Whether the figures between two, such as a tax or a rounding, make up their difference."""
        between = self.layout.entries_in(earlier.value.end, later.value.start)
        between = [entry for entry in between if entry.is_amount and entry.number]
        if len(between) > MAX_ADJUSTMENTS or any(entry.label.means("paid") for entry in between):
            return False
        sums = map(sum, product(*((-entry.number, 0, entry.number) for entry in between)))
        return any(_is_close(later.number - earlier.number, each) for each in sums)

    def _line(self, offset: int) -> int:
        return bisect_right(self.layout.lines, offset, key=lambda line: line.start)


def _is_payment(entry: Entry) -> bool:
    return entry.label.meaning - {"total", "number"} == {"paid"}


def _is_close(one: float, other: float) -> bool:
    return abs(one - other) < 0.005
