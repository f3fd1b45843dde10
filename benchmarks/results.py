"""Judges samples against their targets, and lays the results out as Markdown."""

from __future__ import annotations

import operator
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchmarks.timing import Samples

PLAIN_C = ("plain C",)
PEERS = ("cuda.bindings", "cuda.core", "CuPy")


class Result(NamedTuple):
    work: str
    ours: str
    other: str
    figure: str
    target: str
    holds: bool | None
    """None if there is no target, or nothing to compare with."""


class Report(NamedTuple):
    results: list[Result]
    races: dict[str, Samples]


def compare(
    work: str,
    samples: Samples,
    ours: str,
    against: tuple[str, ...],
    at_most: float | None = None,
    *,
    speedup: bool = False,
) -> Result:
    """Compares, round by round, with the fastest contender whose name starts with one of `against`.

    With `speedup` the ratio is shown upside down, which reads better when it is small.
    """
    target = _target(at_most, speedup)
    rivals = [name for name in samples if name.startswith(against)]
    if ours not in samples or not rivals:
        mine = duration(samples[ours]) if ours in samples else "not available"
        return Result(work, mine, "not available" * (not rivals), "", target, None)
    ratios = {name: list(map(operator.truediv, samples[ours], samples[name])) for name in rivals}
    rival = max(rivals, key=lambda name: statistics.median(ratios[name]))
    low, ratio, high = _quartiles(ratios[rival])
    figure = f"{ratio:.2f} ({low:.2f} to {high:.2f})"
    if speedup:
        spread = f" ({1 / high:.1f} to {1 / low:.1f})" if low < high else ""
        figure = f"{1 / ratio:.1f} times faster{spread}"
    holds = None if at_most is None else ratio < at_most
    other = f"{duration(samples[rival])}, {rival}"
    return Result(work, duration(samples[ours]), other, figure, target, holds)


def _target(at_most: float | None, speedup: bool) -> str:
    if at_most is None:
        return ""
    return f"over {1 / at_most:g} times" if speedup else f"under {at_most:g}"


def _quartiles(values: Sequence[float]) -> list[float]:
    return statistics.quantiles(values, n=4, method="inclusive")


def duration(seconds: Sequence[float]) -> str:
    median = statistics.median(seconds)
    return f"{median * 1e9:,.0f} ns" if median < 1e-4 else f"{median * 1e3:,.1f} ms"


def summary(results: Sequence[Result]) -> Iterator[str]:
    yield "| work | cudajit | compared with | ratio (middle half) | target | holds |"
    yield "|---|--:|---|---|---|---|"
    for *cells, holds in results:
        yield f"| {' | '.join(map(str, cells))} | {'' if holds is None else ('NO', 'yes')[holds]} |"


def details(races: dict[str, Samples]) -> Iterator[str]:
    for title, samples in races.items():
        yield f"{title}:"
        for name in sorted(samples, key=lambda name: statistics.median(samples[name])):
            low, median, high = _quartiles(samples[name])
            spread = (high - low) / median / 2
            yield f"  {duration(samples[name]):>10} ± {spread:5.1%}  {name}"
