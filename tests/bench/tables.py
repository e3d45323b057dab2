# SPDX-License-Identifier: GPL-2.0-or-later
"""The results as tables, in reStructuredText that also reads well in a terminal."""

from functools import partial
from math import inf
from statistics import median
from typing import Callable, Iterable, Iterator, Sequence

from profiles import SHARES
from results import EVENTS, Over, Results
from targets import TROUBLES, jobs, judge, steps

CONTENDERS = ("ours", "mainline", "mainline-n", "our-client", "our-server", "nvme")
SMALL_JOBS = jobs(("4k",))
# A row's label, and what gives its cell for a contender or raises KeyError.
Row = tuple[str, Callable[[str], str]]


def number(value: float) -> str:
    """Three significant digits, or all those before the point."""
    if value == inf:
        return "error"
    if isinstance(value, Over):
        return f"over {value:g}"
    return f"{value:.0f}" if abs(value) >= 100 else f"{round(value, 3):.3g}"


def table(title: str, head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = list(rows)
    if not body:
        return ""
    widths = [max(map(len, column)) for column in zip(head, *body)]
    rule = ["=" * width for width in widths]
    lines = ("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
             for row in (rule, head, rule, *body, rule))
    return "\n".join([title, "-" * len(title), "", *lines, "", ""])


def comparison(title: str, corner: str, rows: Iterable[Row]) -> str:
    """A column for each contender; rows and columns without a figure are left out."""
    cells: dict[str, dict[str, str]] = {}
    for label, cell in rows:
        for contender in CONTENDERS:
            try:
                text = cell(contender)
            except KeyError:
                continue
            cells.setdefault(label, {})[contender] = text
    present = [name for name in CONTENDERS if any(name in row for row in cells.values())]
    return table(title, [corner, *present],
                 ([label, *(row.get(name, "n/a") for name in present)]
                  for label, row in cells.items()))


def figure(results: Results, measure: str, unit: float, contender: str) -> str:
    """The median, and half the range of the samples in percent of it."""
    samples = results.samples(measure, contender)
    middle, spread = median(samples), (max(samples) - min(samples)) / 2
    return number(middle / unit) + (f" ±{spread / middle:.0%}" if spread and middle else "")


def by_job(results: Results, measures: Iterable[str], names: Iterable[str],
           unit: float) -> Iterator[Row]:
    for job in names:
        for measure in measures:
            yield f"{job} {measure}", partial(figure, results, f"{measure}.{job}", unit)


def target_table(results: Results) -> str:
    return table("Targets", ["Measure", "Ours", "Target", "Verdict"],
                 ([label, "n/a" if value is None else number(value), target, verdict]
                  for label, value, target, verdict in judge(results)))


def cost_tables(results: Results) -> Iterator[str]:
    def cost(job: str, contender: str) -> str:
        return number(results.cost(job, contender) / 1000)

    names = results.names_after("instructions.")
    yield comparison("Thousand instructions per IO, above a local null disk", "Job",
                     ((job, partial(cost, job)) for job in names))
    yield comparison("Where they go, in thousands, the local disk's included", "Job and share",
                     by_job(results, SHARES, SMALL_JOBS, 1000))
    yield comparison("Events per IO, both ends together", "Job and event",
                     by_job(results, EVENTS, jobs(("4k",), (1,)) +
                            [job for job in names if job.endswith("batch")], 1))


def speed_table(results: Results) -> str:
    measures = ("iops", "p50_us", "p99_us")
    return comparison("Wall-clock IOPS and latency", "Job and measure",
                      by_job(results, measures, results.names_after("iops."), 1))


def session_table(results: Results) -> str:
    return comparison("Sessions", "Measure", (
        (label, partial(figure, results, measure, unit)) for label, measure, unit in (
            ("Connect, ms", "connect_us", 1000),
            ("Largest request, KiB", "largest_request_kib", 1),
            ("Server memory, MiB", "server_kib_per_session", 1024))))


def scale_table(results: Results) -> str:
    measures = ("read-4k-1", "write-4k-1", "setup_us", "kib")
    units = (1000, 1000, 1000, 1)
    return table("Scale", ["Count", "Read, k instr.", "Write, k instr.", "Set-up, ms", "KiB"],
                 ([f"{kind}: {count}", *(figure(results, f"{kind}.{count}.{measure}", unit, "ours")
                                         for measure, unit in zip(measures, units))]
                  for kind in ("sessions", "disks") for count in steps(results, kind)))


def recovery_table(results: Results) -> str:
    def wait(fault: str, contender: str) -> str:
        if any(results.samples(f"failed.{fault}", contender)):
            return "error"
        return figure(results, f"wait_us.{fault}", 10**6, contender)

    return comparison("Recovery, in seconds", "Measure", [
        ("Longest wait, silent link, depth 1", partial(wait, "silent-1")),
        ("Longest wait, silent link, depth 32", partial(wait, "silent-32")),
        ("Path back after healing", partial(figure, results, "path_back_us", 10**6)),
        ("Longest wait, server reloaded", partial(wait, "reload"))])


def isolation_tables(results: Results) -> Iterator[str]:
    def wait(trouble: str, contender: str) -> str:
        if contender in results.figures.get(f"neighbour.{trouble}.absent", {}):
            return "cannot"
        return number(results.neighbour_wait(trouble, contender))

    yield comparison("A healthy disk's longest wait, in seconds", "While its neighbour",
                     ((label, partial(wait, trouble)) for trouble, label, _ in TROUBLES))
    yield comparison("Paths given up in congestion", "Settings", [
        ("Default", partial(figure, results, "congestion.default", 1)),
        ("dead_path_ms=10000", partial(figure, results, "congestion.patient", 1))])


def run_table(results: Results) -> str:
    keys = ("date", "commit", "kernel", "accelerator", "cores", "load", "seconds")
    return table("Runs", ["Part", *map(str.capitalize, keys)],
                 ([part, *(run[key] for key in keys)] for part, run in results.runs.items()))


def all_tables(results: Results) -> str:
    return "".join([target_table(results), *cost_tables(results), speed_table(results),
                    session_table(results), scale_table(results), recovery_table(results),
                    *isolation_tables(results), run_table(results)])
