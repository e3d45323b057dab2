# SPDX-License-Identifier: GPL-2.0-or-later
"""Draw our cost per IO and the peers', as a share of mainline's, with gnuplot."""

import subprocess

from results import Results
from targets import SIZES, jobs

COLOURS = {"ours": "#0072b2", "mainline": "#555555", "nvme": "#e69f00"}
STYLE = """
set terminal svg size 920,400 font 'sans,12' background 'white'
set xlabel 'Soft-RoCE under emulation; lower is better' offset 0,-1.5
set style data histogram
set style histogram clustered gap 1.5
set style fill solid noborder
set border 3
set bmargin 6
set grid ytics
set tics nomirror scale 0
set yrange [0:*]
set xtics font 'sans,9'
set key top center horizontal outside
"""


def draw(results: Results) -> str | None:
    """Returns SVG of the host cost, or else of the total, or None if there is neither."""
    measure, label, cost = "host", "Host cost", results.host_cost
    if not results.names_after("host."):
        measure, label, cost = "instructions", "Total cost", results.cost
    names = [job for job in jobs(SIZES) if f"{measure}.{job}" in results.figures]
    measured = results.figures[f"{measure}.{names[0]}"] if names else {}
    if "mainline" not in measured:
        return None

    columns = [pair for pair in COLOURS.items() if pair[0] in measured]
    script = [STYLE, f"set ylabel '{label} per IO, % of mainline'",
              f"set xrange [-0.6:{len(names) - 0.4}]", "$costs <<END"]
    for job in names:
        way, size, depth = job.split("-")
        shares = (100 * cost(job, name) / cost(job, "mainline") for name, _ in columns)
        script.append(f'"{size}\\n{way}\\nQD {depth}" ' + " ".join(map(str, shares)))
    plots = (f"$costs using {column}:xtic(1) title '{name}' linecolor '{colour}'"
             for column, (name, colour) in enumerate(columns, 2))
    script += ["END", "plot " + ", ".join(plots)]
    svg = subprocess.check_output(["gnuplot"], input="\n".join(script), text=True)
    return "".join(line.rstrip() + "\n" for line in svg.splitlines() if line.strip())
