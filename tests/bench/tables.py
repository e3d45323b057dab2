# SPDX-License-Identifier: GPL-2.0-or-later
"""The results as tables, in reStructuredText that also reads well in a terminal."""

from functools import partial
from math import inf
from statistics import median
from typing import Callable, Iterable, Iterator, Sequence

from results import EVENTS, Over, Results
from shares import SHARES
from targets import PEERS, TROUBLES, jobs, judge, steps

CONTENDERS = ("ours", "mainline", "mainline-n", "our-client", "our-server", "nvme")
SMALL_JOBS = jobs(("4k",))
# Each measure of the part "cpus", its label and its unit.
CPU_MEASURES = {
    "host": ("host cost, thousands", 1000),
    "lines": ("lines from other CPUs", 1),
    "locks": ("locks", 1),
    "interrupts": ("interrupts", 1),
    "direct_percent": ("submitted by their own task, %", 1),
    "submitters": ("CPUs that submitted", 1),
    "ios": ("IOs counted", 1),
    "failed": ("IOs failed in the whole run", 1),
}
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


def comparison(title: str, corner: str, rows: Iterable[Row],
               contenders: Sequence[str] = CONTENDERS) -> str:
    """A column for each contender; rows and columns without a figure are left out."""
    cells: dict[str, dict[str, str]] = {}
    for label, cell in rows:
        for contender in contenders:
            try:
                text = cell(contender)
            except KeyError:
                continue
            cells.setdefault(label, {})[contender] = text
    present = [name for name in contenders if any(name in row for row in cells.values())]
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
    def cell(measure: str, job: str, contender: str) -> str:
        return number(results.on_best_boot(measure, job, contender) / unit)

    for job in names:
        for measure in measures:
            yield f"{job} {measure}", partial(cell, measure, job)


def target_table(results: Results, only_measured: bool = False) -> str:
    return table("Targets", ["Measure", "Ours", "Target", "Verdict"],
                 ([label, "n/a" if value is None else number(value), target, verdict]
                  for label, value, target, verdict in judge(results)
                  if value is not None or not only_measured))


def cost_table(results: Results, names: Iterable[str],
               contenders: Sequence[str] = CONTENDERS) -> str:
    """Results without a host cost have only the total."""
    has_host_cost = bool(results.names_after("host."))

    def cell(job: str, contender: str) -> str:
        total = number(results.cost(job, contender) / 1000)
        if not has_host_cost:
            return total
        return f"{number(results.host_cost(job, contender) / 1000)} ({total})"

    title = "Host cost (and total cost)" if has_host_cost else "Total cost"
    return comparison(f"{title} per IO, in thousands of instructions", "Job",
                      ((job, partial(cell, job)) for job in names), contenders)


def cost_tables(results: Results) -> Iterator[str]:
    # A job's variants, which have a longer name, come after all the plain jobs.
    names = sorted(results.names_after("instructions."), key=lambda job: job.count("-"))
    yield cost_table(results, names)
    # The shares add up to the host cost only if they were measured with it.
    yield comparison("Where they go, in thousands, the local disk's included", "Job and share",
                     by_job(results, SHARES,
                            [job for job in SMALL_JOBS if f"host.{job}" in results.figures], 1000))
    yield comparison("Events per IO, both ends together", "Job and event",
                     by_job(results, EVENTS, jobs(("4k",), (1,)) + ["write-8k-1", "write-16k-1"] +
                            [job for job in names if job.endswith("batch")], 1))


def cpu_table(results: Results, measures: Iterable[str]) -> str:
    loads = sorted({name.split(".")[0] for name in results.names_after("cpus.")},
                   key=lambda load: [int(part) for part in load.split("x")])
    return comparison("Many CPUs, per IO", "CPUs x depth, and measure", (
        (f"{load} {CPU_MEASURES[measure][0]}",
         partial(figure, results, f"cpus.{load}.{measure}", CPU_MEASURES[measure][1]))
        for measure in measures for load in loads))


def speed_table(results: Results) -> str:
    return comparison("Wall-clock IOPS and latency", "Job and measure", (
        (f"{job} {measure}", partial(figure, results, f"{measure}.{job}", 1))
        for job in results.names_after("iops.") for measure in ("iops", "p50_us", "p99_us")))


def session_table(results: Results) -> str:
    return comparison("Sessions", "Measure", (
        (label, partial(figure, results, measure, unit)) for label, measure, unit in (
            ("Connect, ms", "connect_us", 1000),
            ("Largest request, KiB", "largest_request_kib", 1),
            ("Server memory, MiB", "server_kib_per_session", 1024),
            ("Client memory with two paths, MiB", "client_kib_per_session", 1024))))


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


def long_tables(results: Results) -> str:
    return "".join([*cost_tables(results), cpu_table(results, CPU_MEASURES), speed_table(results),
                    scale_table(results), *isolation_tables(results), run_table(results)])


def short_tables(results: Results) -> str:
    return session_table(results) + recovery_table(results)


def headlines(results: Results) -> str:
    return cost_table(results, SMALL_JOBS, ("ours", *PEERS)) + cpu_table(results, ("host", "lines"))


def all_tables(results: Results) -> str:
    return target_table(results) + short_tables(results) + long_tables(results)
