#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Whose work each function does. Given lists of symbols, print the roles for the profiler."""

import re
import sys
from functools import cache
from pathlib import Path
from typing import Iterator, NamedTuple


class Function(NamedTuple):
    module: str
    name: str


USER_SPACE = Function("fio", "(user space)")
# How the names of each share's modules begin.
SHARES = {
    "drivers": ("rtrs", "rnbd", "nvme"),
    "rxe": ("rdma_rxe", "test_adapter", "crc32"),
    "rdma_core": ("ib_core",),
    "rest": ("",),
}
HOST_SHARES = ("drivers", "rdma_core")
# The core kernel does these in a context of their own, but only because a driver has put off
# a request or its completion, or because the RDMA core polls in a softirq.
DEFERRED = {
    "blk_mq_run_work_fn": "drivers",
    "blk_mq_requeue_work": "drivers",
    "blk_done_softirq": "drivers",
    "irq_poll_softirq": "rdma_core",
}
# The letters are those of enum role in profiler/block.h.
SHARE_ROLES = {"drivers": "h", "rxe": "a", "rdma_core": "c", "rest": "o"}
# These parts of the RDMA core are host cost even when the adapter calls them, as every
# adapter's driver does.
UPCALLS = re.compile(r"ib_cq_completion_\w+|ib_sg_to_pages")
# The kernel must have a function for each pattern, or the accounting would be wrong unnoticed.
KERNEL_ROLES = {
    **dict.fromkeys(DEFERRED, "h"),
    "sysvec_apic_timer_interrupt": "p",
    "sched_balance_softirq": "p",
    "sched_balance_rq": "p",
    r"sysvec_\w+": "u",
    "common_interrupt": "u",
    "handle_softirqs": "u",
    r"preempt_schedule\w*": "u",
    "ret_from_fork": "u",
    "worker_thread": "w",
    "process_one_work|process_scheduled_works": "w",
    "raise_softirq_irqoff": "r",
    r"_raw_(?:spin|read|write)_(?:try)?lock\w*": "l",
    r"mutex_(?:try)?lock(?:_interruptible|_killable|_io)?|down_(?:read|write)(?:_trylock)?": "l",
    "__x64_sys_io_submit": "s",
    "__x64_sys_io_uring_enter": "s",
    "__x64_sys_io_destroy": "e",
    "io_uring_release": "e",
}
# The compiler adds a suffix to a function that it has specialised.
KERNEL_NAMES = re.compile("(?:" + "|".join(f"({name})" for name in KERNEL_ROLES) + r")(?:\..*)?")
STUBS = ("__entry_text_start", "__entry_text_end")
Symbol = tuple[int, Function]


def share_of(function: Function) -> str:
    if function.module == "kernel":
        return DEFERRED.get(function.name, "rest")
    return next(share for share, starts in SHARES.items() if function.module.startswith(starts))


def is_host(function: Function) -> bool:
    return share_of(function) in HOST_SHARES


@cache
def read_symbols(file: Path) -> list[Symbol]:
    """Each line is "module base offset name", the numbers in hexadecimal."""
    return [(int(base, 16) + int(offset, 16), Function(module, name))
            for module, base, offset, name in map(str.split, file.read_text().splitlines())]


def kernel_roles(symbols: list[Symbol]) -> dict[int, str]:
    patterns = list(KERNEL_ROLES)
    roles = {address: "-" for address, _ in symbols}
    missing = set(patterns)
    for address, function in symbols:
        if (match := KERNEL_NAMES.fullmatch(function.name)) and match.lastindex:
            roles[address] = KERNEL_ROLES[patterns[match.lastindex - 1]]
            missing.discard(patterns[match.lastindex - 1])
    bounds = {function.name: address for address, function in symbols if function.name in STUBS}
    if missing := missing | set(STUBS) - set(bounds):
        raise ValueError(f"the kernel has no symbol like: {', '.join(sorted(missing))}")
    first, end = (bounds[name] for name in STUBS)
    return roles | {address: "i" for address in roles if first <= address < end}


def module_role(function: Function) -> str:
    return "h" if UPCALLS.fullmatch(function.name) else SHARE_ROLES[share_of(function)]


def ranges(kernel: Path, modules: Path) -> Iterator[tuple[int, str]]:
    """Neighbours of one role are joined, but for locks, whose calls the profiler counts."""
    roles = {0: "u"} | kernel_roles(read_symbols(kernel))
    roles |= {address: module_role(function) for address, function in read_symbols(modules)}
    before = None
    for address, role in sorted(roles.items()):
        if role != before or role == "l":
            yield address, role
        before = role


if __name__ == "__main__":
    try:
        for start, letter in ranges(*map(Path, sys.argv[1:])):
            print(f"{start:x} {letter}")
    except (OSError, ValueError) as error:
        sys.exit(f"{sys.argv[0]}: {error}")
