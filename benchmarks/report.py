"""Prints figures as the tables of docs/benchmarks.md."""

import statistics

BESIDE = ("Work", "midturn", "Beside", "Ratio", "Target")
BY_SIZE = ("Work", "A hundredth", "A tenth", "Full size", "Last tenfold")
WIDTHS = (62, 11, 24, 11, 13)

_headings = None


def medians(results, figure=float):
    return {name: statistics.median(map(figure, found)) for name, found in results.items()}


def amount(value, unit):
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def verdict(value, most, unit="x"):
    return "" if most is None else f"{most:g}{unit}, {'met' if value <= most else 'MISSED'}"


def section(title):
    global _headings
    print(f"\n{title}", flush=True)
    _headings = None


def row(*cells, under=BESIDE):
    global _headings
    if under != _headings:
        print(f"\n{_line(under)}\n{_line('-' * width for width in WIDTHS)}")
        _headings = under
    print(_line(cells), flush=True)


def _line(cells):
    cells = iter(cells)
    return "".join(f"| {next(cells, ''):<{width}} " for width in WIDTHS) + "|"


def report(work, unit, figures, targets=None):
    """`figures` has ours as `midturn`, beside others; `targets` has the highest ratio to each."""
    ours = figures["midturn"]
    start = work, amount(ours, unit)
    for name, theirs in figures.items():
        if name != "midturn":
            ratio, target = ours / theirs, (targets or {}).get(name)
            row(*start, f"{name}: {amount(theirs, unit)}", f"{ratio:.2f}x", verdict(ratio, target))
            start = "", ""


async def growth(work, large, measure):
    """The seconds that `await measure(size)` gives at each of `sizes(large)`."""
    seconds = [await measure(size) for size in sizes(large)]
    cells = *(amount(each, "s") for each in seconds), f"{seconds[2] / seconds[1]:.1f}x"
    row(work.format(large), *cells, under=BY_SIZE)


def sizes(large):
    return large // 100, large // 10, large
