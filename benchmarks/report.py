"""Prints figures as the rows of docs/benchmarks.md."""

import statistics


def medians(results, figure=float):
    return {name: statistics.median(map(figure, found)) for name, found in results.items()}


def amount(value, unit):
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def verdict(value, most, unit="x"):
    return "" if most is None else f"{most:g}{unit}, {'met' if value <= most else 'MISSED'}"


def row(work, *cells):
    print(f"| {work:<58} |", *(f"{cell:<13} |" for cell in cells), flush=True)


def report(work, unit, figures, targets=None):
    """`figures` has ours as `midturn`, beside others; `targets` has the highest ratio to each."""
    ours = figures["midturn"]
    start = work, amount(ours, unit)
    for name, theirs in figures.items():
        if name != "midturn":
            ratio, beside = ours / theirs, f"{name}: {amount(theirs, unit)}"
            row(*start, f"{beside:<26}", f"{ratio:.2f}x", verdict(ratio, (targets or {}).get(name)))
            start = "", ""


async def growth(work, large, measure, unit="s"):
    """`await measure(size)` at each of `sizes(large)`, and what the last tenfold costs."""
    values = [await measure(size) for size in sizes(large)]
    row(work.format(large), *(amount(v, unit) for v in values), f"{values[2] / values[1]:.1f}x")


def sizes(large):
    return large // 100, large // 10, large
