# SPDX-License-Identifier: GPL-2.0-or-later
"""The project's targets, and whether a set of results meets them."""

import operator
from functools import partial
from math import inf
from typing import Callable, Iterator, NamedTuple

from results import Results

PEERS = ("mainline", "nvme")
DIRECTIONS = ("read", "write")
SIZES = ("4k", "8k", "16k", "64k", "1m")
RELATIONS = {">=": operator.ge, "<=": operator.le, "<": operator.lt}
# A cost that is flat, or in proportion to a count, may differ by this much.
FLAT = 1.1
# Each trouble of isolation.sh, its label, and the seconds that a healthy disk may wait.
TROUBLES = (
    ("full_queue", "hangs with a full queue, 4 KiB", 0.25),
    ("full_buffers", "hangs with a full queue, 1 MiB", 0.25),
    ("few_tags", "is slow with few tags", 0.25),
    ("silent_link", "hangs, and a link goes silent", 1),
    ("forced_unmap", "hangs, and is unmapped by force", 0.25),
    ("timeout", "hangs, and times out", 0.25),
    ("large_frames", "is fine, and a link drops large frames", 3),
)


class Target(NamedTuple):
    label: str
    measure: Callable[[Results], float]
    relation: str
    bound: float


class Verdict(NamedTuple):
    label: str
    value: float | None
    target: str
    verdict: str


def jobs(sizes: tuple[str, ...], depths: tuple[int, ...] = (1, 32)) -> list[str]:
    return [f"{way}-{size}-{depth}" for size in sizes for depth in depths for way in DIRECTIONS]


def lead(job: str, results: Results) -> float:
    return min(results.cost(job, peer) for peer in PEERS) / results.cost(job)


def host_lead(job: str, results: Results) -> float:
    return min(results.host_cost(job, peer) for peer in PEERS) / results.host_cost(job)


def host_growth(results: Results) -> float:
    return results.value("cpus.16x128.host") / results.value("cpus.1x32.host")


def extra_lines(load: str, results: Results) -> float:
    measure = f"cpus.{load}.lines"
    return results.value(measure) - min(results.value(measure, peer) for peer in PEERS)


def worst_mixed_cost(contender: str, results: Results) -> float:
    return max(results.cost(job, contender) / results.cost(job, "mainline")
               for job in jobs(("4k", "64k", "1m")))


def worst(measure: str, unit: float, results: Results) -> float:
    return max(results.samples(measure)) / unit


def longest_wait(fault: str, results: Results) -> float:
    """A write that fails has never been done."""
    if any(results.samples(f"failed.{fault}")):
        return inf
    return worst(f"wait_us.{fault}", 10**6, results)


def steps(results: Results, kind: str) -> list[int]:
    return sorted({int(name.split(".")[0]) for name in results.names_after(f"{kind}.")})


def growth(kind: str, measures: tuple[str, ...], first: int, results: Results) -> float:
    """From step number `first` to the last one."""
    counts = steps(results, kind)
    if not counts:
        raise KeyError(kind)
    return max(results.value(f"{kind}.{counts[-1]}.{measure}") /
               results.value(f"{kind}.{counts[first]}.{measure}") for measure in measures)


def scale_targets(kind: str, first_addition: int) -> Iterator[Target]:
    io = partial(growth, kind, tuple(jobs(("4k",), (1,))), 0)
    yield Target(f"Many / few {kind}: cost per IO", io, "<=", FLAT)
    for label, measure in ("set-up time", "setup_us"), ("memory", "kib"):
        each = partial(growth, kind, (measure,), first_addition)
        yield Target(f"Many / few {kind}: {label} for each", each, "<=", FLAT)


def extra_losses(results: Results) -> float:
    return results.value("congestion.default") - results.value("congestion.patient")


def isolation_targets() -> Iterator[Target]:
    for trouble, label, bound in TROUBLES:
        wait = partial(Results.neighbour_wait, trouble=trouble)
        yield Target(f"Wait if a neighbour {label}, s", wait, "<=", bound)
    yield Target("Paths given up in congestion, less those with dead_path_ms=10000",
                 extra_losses, "<=", 0)


def host_targets() -> Iterator[Target]:
    for sizes, bound in (SIZES[:1], 1.25), (SIZES[1:], 1.1):
        for job in jobs(sizes):
            yield Target(f"Better peer's host cost / ours, {job}", partial(host_lead, job),
                         ">=", bound)


def cpu_targets() -> Iterator[Target]:
    yield Target("Host cost, 16x128 / 1x32", host_growth, "<=", FLAT)
    for load in "16x16", "16x128":
        yield Target(f"Lines from other CPUs per IO, {load}",
                     partial(worst, f"cpus.{load}.lines", 1), "<=", 0.5)
        yield Target(f"Those lines less the better peer's, {load}",
                     partial(extra_lines, load), "<", 0)
    yield Target("Requests submitted by their own task, 16x128, %",
                 partial(Results.value, measure="cpus.16x128.direct_percent"), ">=", 90)


def targets() -> Iterator[Target]:
    yield from host_targets()
    yield from cpu_targets()
    for sizes, bound in (("4k",), 1.25), (("64k", "1m"), 1):
        for job in jobs(sizes):
            yield Target(f"Better peer's cost / ours, {job}", partial(lead, job), ">=", bound)
    for job in (f"{way}-4k-32-batch" for way in DIRECTIONS):
        yield Target(f"Doorbells per IO, {job}", partial(worst, f"doorbells.{job}", 1), "<", 1)
    for mixed in "our-client", "our-server":
        yield Target(f"Cost of {mixed} / mainline, worst job",
                     partial(worst_mixed_cost, mixed), "<=", 1)
    yield Target("Server memory per idle client, MiB",
                 partial(worst, "server_kib_per_session", 1024), "<=", 1)
    yield Target("Client memory per idle two-path session, MiB",
                 partial(worst, "client_kib_per_session", 1024), "<=", 2)
    yield Target("Largest request, KiB", partial(worst, "largest_request_kib", 1), ">=", 1024)
    yield Target("Sessions with verified IO on a 2 GiB server",
                 partial(worst, "verified_sessions", 1), ">=", 1000)
    yield from scale_targets("sessions", 0)
    # The first disk brings the session with it, which would flatter the others.
    yield from scale_targets("disks", 1)
    for depth in 1, 32:
        yield Target(f"Longest wait, silent link, depth {depth}, s",
                     partial(longest_wait, f"silent-{depth}"), "<=", 1)
    yield Target("Path back after healing, s", partial(worst, "path_back_us", 10**6), "<=", 3)
    yield Target("Longest wait, server reloaded, s", partial(longest_wait, "reload"), "<", 6)
    yield from isolation_targets()
    yield Target("Paths given up under saturation", partial(worst, "paths_given_up", 1), "<=", 0)


def judge(results: Results) -> Iterator[Verdict]:
    for label, measure, relation, bound in targets():
        try:
            value = measure(results)
        except KeyError:
            yield Verdict(label, None, f"{relation} {bound}", "not run")
        else:
            met = RELATIONS[relation](value, bound)
            yield Verdict(label, value, f"{relation} {bound}", "met" if met else "MISSED")
