# SPDX-License-Identifier: GPL-2.0-or-later
"""The functions in which our drivers' IO has its cost, as tables to tune by."""

from collections import Counter
from pathlib import Path

from profiles import Profile
from results import completed_ios, profiled_jobs
from shares import Function, is_host
from tables import number, table

# A table leaves out the functions with less than this per IO.
FEWEST_INSTRUCTIONS = 1
FEWEST_HELPER_INSTRUCTIONS = 10
FEWEST_LINES = 0.005


def find_profile(raw: Path, wanted: str) -> tuple[Profile, int]:
    """Returns the profile of a job or a load, and the number of its IOs."""
    for file in sorted(raw.glob("cpus/ours.*.json")):
        if file.stem == f"ours.{wanted}":
            (job, profile), = profiled_jobs(file)
            return profile, completed_ios(job, profile)
    for file in sorted(raw.glob("cost/ours.*.json")):
        for job, profile in profiled_jobs(file):
            if job["jobname"] == wanted:
                return profile, job["io"]["total_ios"]
    raise ValueError(f"neither the part 'cost' nor 'cpus' has run '{wanted}' on our drivers")


def instruction_table(profile: Profile, ios: int, everything: bool) -> str:
    rows = sorted(((c.own if everything else c.charged, f, c) for f, c in profile.functions.items()
                   if everything or is_host(f)), key=lambda row: -row[0])
    return table("Instructions per IO", ["Function", "Module", "Calls", "Own", "Charged", "Locks"],
                 ([f.name, f.module,
                   *(number(n / ios) for n in (c.calls, c.own, c.charged, c.locks))]
                  for weight, f, c in rows if weight >= FEWEST_INSTRUCTIONS * ios))


def helper_table(profile: Profile, ios: int) -> str:
    helpers = Counter({f.name: c.hosted for f, c in profile.functions.items() if not is_host(f)})
    return table("The core kernel's part of the host cost", ["Function", "Instructions"],
                 ([name, number(hosted / ios)] for name, hosted in helpers.most_common()
                  if hosted >= FEWEST_HELPER_INSTRUCTIONS * ios))


def crossing_table(profile: Profile, ios: int, everything: bool) -> str:
    """Below each function that pays are those of its helpers that take the lines."""
    payers: Counter[Function] = Counter()
    for (payer, _), lines in profile.crossings.items():
        payers[payer] += lines if everything or is_host(payer) else 0
    crossings = [row for row in profile.crossings.most_common() if row[1] >= FEWEST_LINES * ios]
    rows = []
    for function, total in payers.most_common():
        if total < FEWEST_LINES * ios:
            break
        rows.append([function.name, function.module, number(total / ios)])
        rows += [[f"... in {taker.name}", taker.module, number(lines / ios)]
                 for (payer, taker), lines in crossings if payer == function != taker]
    return table("Lines from other CPUs per IO", ["Function", "Module", "Lines"], rows)


def function_tables(raw: Path, wanted: str, everything: bool) -> str:
    profile, ios = find_profile(raw, wanted)
    return (crossing_table(profile, ios, everything) + instruction_table(profile, ios, everything) +
            helper_table(profile, ios))
