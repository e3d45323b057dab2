# SPDX-License-Identifier: GPL-2.0-or-later
"""Turn the profiler's windows into counts for each function."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, NamedTuple


class Function(NamedTuple):
    module: str
    name: str


@dataclass
class Counts:
    calls: int = 0
    own: int = 0
    charged: int = 0


Profile = dict[Function, Counts]

USER_SPACE = Function("fio", "(user space)")
SHARES = {
    "drivers": ("rtrs", "rnbd", "nvme"),
    "rxe": ("rdma_rxe", "crc32"),
    "rdma_core": ("ib_core",),
    "rest": ("",),
}


def share_of(function: Function) -> str:
    return next(share for share, starts in SHARES.items() if function.module.startswith(starts))


def read_symbols(*files: Path) -> dict[int, Function]:
    symbols = {0: USER_SPACE}
    for file in files:
        for line in file.read_text().splitlines():
            module, base, offset, name = line.split()
            symbols[int(base, 16) + int(offset, 16)] = Function(module, name)
    return symbols


def read_profiles(windows: Path, symbols: dict[int, Function]) -> Iterator[Profile]:
    starts = sorted(symbols)
    for window in windows.read_text().split("\n\n")[:-1]:
        profile: Profile = defaultdict(Counts)
        for line in window.splitlines():
            where, runs, own, charged = line.split()
            address = int(where, 16)
            counts = profile[symbols[starts[bisect_right(starts, address) - 1]]]
            counts.calls += int(runs) if address in symbols else 0
            counts.own += int(own)
            counts.charged += int(charged)
        yield profile
