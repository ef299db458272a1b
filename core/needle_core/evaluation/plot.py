"""Error against coverage, for a terminal or as an image."""

from collections.abc import Sequence

from needle_core.evaluation.report import Point

_CAPTION = "coverage: the share of requests that execute"
_NOTHING = "No call can execute at any threshold, so there is nothing to plot."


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
    points = " ".join(f"{60 + 480 * point.coverage:.1f},{280 - 240 * point.error.rate / top:.1f}" for point in curve)
    grid = "".join(
        f'<path d="M60 {280 - 60 * step}h480M{60 + 120 * step} 40v240" stroke="#ddd"/>'
        f'<text x="52" y="{284 - 60 * step}" text-anchor="end">{top * step / 4:.1%}</text>'
        f'<text x="{60 + 120 * step}" y="298" text-anchor="middle">{step / 4:.0%}</text>'
        for step in range(5)
    )
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 570 330" font-family="sans-serif" font-size="12">'
        f'<rect width="570" height="330" fill="white"/>{grid}'
        f'<polyline points="{points}" fill="none" stroke="#1f66c1" stroke-width="2"/>'
        f'<text x="60" y="24">{"error among executed calls" if curve else _NOTHING}</text>'
        f'<text x="300" y="320" text-anchor="middle">{_CAPTION}</text></svg>\n'
    )


def _top(curve: Sequence[Point]) -> float:
    return max([0.04, *(point.error.rate for point in curve)])
