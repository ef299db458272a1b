"""What each threshold lets run and gets wrong, for a terminal or as an image."""

from collections.abc import Iterator, Sequence

from needle_core.evaluation.journal_report import Kept
from needle_core.evaluation.report import Point, Share

_CAPTION = "coverage: the share of requests that execute"
_NOTHING = "No call can execute at any threshold, so there is nothing to plot."
_LEFT, _BOTTOM, _WIDTH, _HEIGHT = 60, 280, 480, 240
_PARTS = (("wrong", "#d1402f"), ("right", "#1f66c1"), ("unchecked", "#c3c9d1"))


def text_plot(curve: Sequence[Point], width: int = 50, height: int = 8) -> str:
    if not curve:
        return _NOTHING
    top = _top(curve)
    rows = [[" "] * (width + 1) for _ in range(height + 1)]
    for point in curve:
        rows[round(point.error.rate / top * height)][round(point.coverage * width)] = "*"
    lines = [f"{top * level / height:6.1%} |{''.join(row)}".rstrip() for level, row in enumerate(rows)]
    axis = f"{'':8}{'0%':<{width // 2 - 1}}{'50%':<{width // 2 - 1}}100%"
    return "\n".join(
        ["error among executed calls", *reversed(lines), f"{'':7}+{'-' * (width + 1)}", axis, f"{'':8}{_CAPTION}"]
    )


def svg_plot(curve: Sequence[Point]) -> str:
    top = _top(curve)
    places = [(_LEFT + _WIDTH * point.coverage, _BOTTOM - _HEIGHT * point.error.rate / top) for point in curve]
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in places)
    parts = [_text(_LEFT + _WIDTH * step / 4, _BOTTOM + 18, f"{step / 4:.0%}") for step in range(5)]
    parts.append(f'<polyline points="{points}" fill="none" stroke="#1f66c1" stroke-width="2"/>')
    last_x = float("inf")
    for point, (x, y) in reversed(list(zip(curve, places, strict=True))):
        if last_x - x >= 45:  # Or the labels would overlap.
            parts += [f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3"/>', _text(x, y - 7, f"{point.threshold:.3f}")]
            last_x = x
    return _svg("error among executed calls, with the thresholds" if curve else _NOTHING, _CAPTION, top, parts)


def kept_table(kept: Sequence[Kept]) -> str:
    rows = [
        f"{each.threshold:9.2f}  {each.share!s:<24}{Share(each.wrong, each.right + each.wrong)!s:<26}{each.unchecked}"
        for each in kept
    ]
    heading = f"{'threshold':<11}{'would run locally':<24}{'wrong, of those labelled':<26}unchecked"
    return "\n".join([heading, *rows, "", _labels_note(kept), "A call that ran unasked has none, and may be wrong."])


def kept_svg(kept: Sequence[Kept]) -> str:
    parts: list[str] = []
    for index, each in enumerate(kept):
        parts += _bar(each, _LEFT + _WIDTH * (index + 0.5) / len(kept))
    for index, (name, colour) in enumerate(_PARTS):
        x = _LEFT + 260 + 70 * index
        parts += [f'<rect x="{x}" y="14" width="11" height="11" fill="{colour}"/>', _text(x + 15, 24, name, "start")]
    parts.append(_text(_LEFT + _WIDTH / 2, 338, _labels_note(kept)))
    return _svg("requests that would run locally", "threshold (execute_from)", 1, parts)


def _bar(kept: Kept, middle: float) -> Iterator[str]:
    y: float = _BOTTOM
    for name, colour in _PARTS:
        height = _HEIGHT * Share(getattr(kept, name), kept.requests).rate
        y -= height
        yield f'<rect x="{middle - 15:.1f}" y="{y:.1f}" width="30" height="{height:.1f}" fill="{colour}"/>'
    yield _text(middle, max(y - 5, _BOTTOM - _HEIGHT + 14), f"{kept.share.rate:.0%}")
    yield _text(middle, _BOTTOM + 18, f"{kept.threshold:g}")


def _labels_note(kept: Sequence[Kept]) -> str:
    lowest = kept[0]
    return f"Of the {lowest.share.part} requests that a threshold decides, {lowest.right + lowest.wrong} have a label."


def _svg(title: str, caption: str, top: float, parts: Sequence[str]) -> str:
    grid = "".join(
        f'<path d="M{_LEFT} {_BOTTOM - _HEIGHT * step / 4}h{_WIDTH}" stroke="#ddd"/>'
        + _text(_LEFT - 8, _BOTTOM + 4 - _HEIGHT * step / 4, f"{top * step / 4:.{int(top < 1)}%}", "end")
        for step in range(5)
    )
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 570 350" font-family="sans-serif" font-size="12">'
        f'<rect width="570" height="350" fill="white"/>{grid}{"".join(parts)}'
        f"{_text(_LEFT, 24, title, 'start')}{_text(_LEFT + _WIDTH / 2, 318, caption)}</svg>\n"
    )


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{text}</text>'


def _top(curve: Sequence[Point]) -> float:
    return max([0.04, *(point.error.rate for point in curve)])
