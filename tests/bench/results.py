# SPDX-License-Identifier: GPL-2.0-or-later
"""Collect what the parts have left in raw/ into one set of results."""

import json
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from statistics import median
from typing import Any, Iterator

from profiles import Profile, read_profile, read_windows
from shares import HOST_SHARES, SHARES

# What a call of each kernel function stands for.
EVENTS = {
    "doorbells": ("rxe_post_send",),
    "completions": ("rxe_cq_post",),
    "packets": ("rxe_xmit_packet",),
    "registrations": ("rxe_reg_fast_mr",),
    "switches": ("__switch_to",),
}
# Where each contender hands a request to its transport, and where the test adapter interrupts.
SUBMISSIONS = ("rtrs_clt_request", "nvme_rdma_queue_rq")
INTERRUPT = "adapter_cq_handle_irq"
# How the names of each part's measures begin.
MEASURES = {
    "cost": ("host", "instructions", *EVENTS, *SHARES),
    "cpus": ("cpus",),
    "speed": ("iops", "p50_us", "p99_us", "p99.9_us", "connect_us", "largest_request_kib"),
    "memory": ("server_kib_per_session", "client_kib_per_session", "verified_sessions"),
    "scale": ("sessions", "disks"),
    "recovery": ("failed", "wait_us", "path_back_us"),
    "isolation": ("neighbour", "congestion"),
    "saturation": ("saturation_s", "paths_given_up"),
}
Job = dict[str, Any]


class Over(float):
    """A wait that had not ended after this long."""


@dataclass
class Results:
    # For each part, the conditions of its run.
    runs: dict[str, dict[str, str]] = field(default_factory=dict)
    # For each measure and contender, the samples.
    figures: dict[str, dict[str, list[float]]] = field(default_factory=dict)

    def add(self, measure: str, contender: str, value: float) -> None:
        self.figures.setdefault(measure, {}).setdefault(contender, []).append(round(value, 3))

    def samples(self, measure: str, contender: str = "ours") -> list[float]:
        """Raises KeyError for what was not measured."""
        return self.figures[measure][contender]

    def value(self, measure: str, contender: str = "ours") -> float:
        return median(self.samples(measure, contender))

    def cost(self, job: str, contender: str = "ours") -> float:
        """Instructions per IO above a local null disk, on the contender's best boot."""
        measure = f"instructions.{job}"
        return min(self.samples(measure, contender)) - self.value(measure, "local")

    def host_cost(self, job: str, contender: str = "ours") -> float:
        return min(self.samples(f"host.{job}", contender))

    def on_best_boot(self, measure: str, job: str, contender: str) -> float:
        """A measure of the part "cost", from the boot on which the job's host cost was lowest."""
        hosts = self.figures.get(f"host.{job}", {}).get(contender, [0])
        return self.samples(f"{measure}.{job}", contender)[hosts.index(min(hosts))]

    def neighbour_wait(self, trouble: str, contender: str = "ours") -> float:
        """A healthy disk's longest wait in seconds. A request that fails has never been done."""
        if contender in self.figures.get(f"neighbour.{trouble}.failed", {}):
            return inf
        if contender in self.figures.get(f"neighbour.{trouble}.over_ms", {}):
            return Over(self.value(f"neighbour.{trouble}.over_ms", contender) / 1000)
        return self.value(f"neighbour.{trouble}.wait_ms", contender) / 1000

    def names_after(self, prefix: str) -> list[str]:
        return [name.removeprefix(prefix) for name in self.figures if name.startswith(prefix)]


def read_jobs(file: Path) -> list[Job]:
    """Fio's jobs, each with the statistics of its main direction as "io"."""
    jobs: list[Job] = json.loads(file.read_text())["jobs"]
    for job in jobs:
        job["io"] = max(job["read"], job["write"], key=lambda io: int(io["total_ios"]))
    return jobs


def profiled_jobs(file: Path) -> Iterator[tuple[Job, Profile]]:
    jobs = read_jobs(file)
    windows, symbols = read_windows(file)
    if len(windows) != len(jobs):
        raise ValueError(f"{file} has {len(jobs)} jobs, but the profiler saw {len(windows)}")
    for job, window in zip(jobs, windows):
        if job["jobname"] != "warm-up":
            yield job, read_profile(window, symbols)


def completed_ios(job: Job, profile: Profile) -> int:
    """A window of the part "cpus" lies within its job, so fio's count does not apply to it."""
    if not (ios := profile.calls("aio_complete_rw")):
        raise ValueError(f"no IO completed in the window on {job['jobname']}")
    return ios


def check_against_clock(instructions: int, job: Job, contender: str) -> None:
    """The clock, in whole milliseconds, leaps if the guest idles: a wait that no count shows."""
    clock = job["io"]["runtime"] * 10**6
    if abs(clock - instructions) > 2 * 10**6 + clock / 50:
        raise ValueError(f"{contender}, {job['jobname']}: {instructions} instructions were "
                         f"counted, but the guest's clock advanced by {clock}")


def collect_cost(results: Results, file: Path) -> None:
    contender = file.name.split(".")[0]
    for job, profile in profiled_jobs(file):
        totals = {"host": profile.charged(*HOST_SHARES),
                  "instructions": sum(counts.own for counts in profile.functions.values())}
        check_against_clock(totals["instructions"], job, contender)
        totals |= {event: profile.calls(*names) for event, names in EVENTS.items()}
        totals |= {share: profile.charged(share) for share in SHARES}
        for measure, total in totals.items():
            results.add(f"{measure}.{job['jobname']}", contender, total / job["io"]["total_ios"])


def collect_cpus(results: Results, file: Path) -> None:
    contender, load = file.stem.split(".")
    (job, profile), = profiled_jobs(file)
    ios = completed_ios(job, profile)
    totals = {"host": profile.charged(*HOST_SHARES), "lines": profile.host_lines(),
              "locks": profile.host_locks(), "interrupts": profile.calls(INTERRUPT)}
    for measure, total in totals.items():
        results.add(f"cpus.{load}.{measure}", contender, total / ios)
    if submissions := profile.calls(*SUBMISSIONS):
        direct = sum(counts.direct_calls for counts in profile.named(SUBMISSIONS))
        results.add(f"cpus.{load}.direct_percent", contender, 100 * direct / submissions)
    results.add(f"cpus.{load}.submitters", contender, profile.submitters)
    results.add(f"cpus.{load}.ios", contender, ios)
    results.add(f"cpus.{load}.failed", contender, job.get("total_err", 0))


def collect_speed(results: Results, file: Path) -> None:
    contender, _round = file.stem.split(".")
    for job in read_jobs(file):
        results.add(f"iops.{job['jobname']}", contender, job["io"]["iops"])
        for percent, ns in job["io"]["clat_ns"]["percentile"].items():
            results.add(f"p{float(percent):g}_us.{job['jobname']}", contender, ns / 1000)


def collect_scale(results: Results, file: Path) -> None:
    contender, step = file.stem.split(".", 1)
    for job in read_jobs(file):
        results.add(f"{step}.{job['jobname']}", contender, 10**9 / job["io"]["iops"])


def collect_recovery(results: Results, file: Path) -> None:
    contender, fault, _round = file.stem.split(".")
    job, = read_jobs(file)
    results.add(f"failed.{fault}", contender, job["error"] != 0)
    if not job["error"]:
        results.add(f"wait_us.{fault}", contender, job["io"]["lat_ns"]["max"] / 1000)


def collect_saturation(results: Results, file: Path) -> None:
    results.add("saturation_s", file.stem, read_jobs(file)[0]["io"]["runtime"] / 1000)


COLLECTORS = {
    "cost": collect_cost,
    "cpus": collect_cpus,
    "speed": collect_speed,
    "memory": None,
    "scale": collect_scale,
    "recovery": collect_recovery,
    "isolation": None,
    "saturation": collect_saturation,
}


def collect(raw: Path) -> Results:
    """A part counts only if it ran to its end, which its file "run" shows."""
    results = Results()
    for part, collector in COLLECTORS.items():
        if not (raw / part / "run").exists():
            continue
        lines = (raw / part / "run").read_text().splitlines()
        results.runs[part] = dict(line.split(" ", 1) for line in lines)
        for line in (raw / part / "figures").read_text().splitlines():
            contender, measure, value = line.split()
            results.add(measure, contender, float(value))
        if collector:
            for file in sorted((raw / part).glob("*.json")):
                collector(results, file)
    return results


def part_of(measure: str) -> str:
    for part, beginnings in MEASURES.items():
        if measure.startswith(beginnings):
            return part
    raise ValueError(f"no part has a measure named '{measure}'")


def merge(old: Results, new: Results) -> Results:
    """A part is replaced as a whole, so that all its figures stem from the run that is named."""
    runs = old.runs | new.runs
    kept = {name: samples for name, samples in old.figures.items() if part_of(name) not in new.runs}
    return Results({part: runs[part] for part in COLLECTORS if part in runs}, kept | new.figures)
