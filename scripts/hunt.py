#!/usr/bin/env python3
"""Hunts for losses: times generated nests as clang builds them and as `lxform cc` does.

Each nest is drawn with an element type and a processor, and is then timed at several choices of its
sizes and of the density of its tests. Losses go to stderr as they are found, and the worst come
first in the report. LXFORM names the lxform
to use. With --regret, every candidate of the search is timed too.
"""

import argparse
import math
import os
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

LXFORM = os.environ.get("LXFORM", "lxform")
TIMER = Path(__file__).parent.parent / "c-tests/hunt/timer.c"
TYPES = ["double", "double", "float", "float", "int", "long", "short", "unsigned char"]
CPUS = ["x86-64", "x86-64-v3", "native"]
DENSITIES = [0, 0.01, 0.1, 0.5, 0.9, 1]
LARGEST_SIZE, MOST_CELLS, MOST_INSTANCES = 3000, 2_000_000, 20_000_000
# In nanoseconds. For a call this short, one more comparison is a tenth, so its cost is given as a time.
BRIEF = 20
LOSS = 0.9
LOOPS = {
    "i": "for (int i = 0; i < n; i++)",
    "j": "for (int j = 0; j < m; j++)",
    "k": "for (int k = 0; k < p; k++)",
}
TRIANGLE = "for (int j = 0; j <= i; j++)"
EXTENTS = {"i": "n", "j": "m", "k": "p"}


def cell(draw: random.Random, array: str, counters: str) -> str:
    """An element of a matrix that is stored by rows or by columns."""
    row, column = list(counters if draw.random() < 0.65 else counters[::-1])
    return f"{array}[{row} * {EXTENTS[column]} + {column}]"


def loops(draw: random.Random, counters: str) -> str:
    return " ".join(LOOPS[counter] for counter in draw.sample(counters, len(counters)))


def update(draw: random.Random, target: str, x: str, y: str, flag: str) -> str:
    forms = [
        f"{target} += {x} * {y};",
        f"{target} += {x} * {y};",
        f"{target} += ({x} - {y}) * ({x} - {y});",
        f"{target} += {x} > {y} ? {x} - {y} : {y} - {x};",
        f"if ({x} + {y} < {target}) {target} = {x} + {y};",
        f"{target} = {target} > {x} + {y} ? {target} : {x} + {y};",
        f"{target} += {x} / {y};",
    ]
    return (f"if ({flag}) " if draw.random() < 0.3 else "") + draw.choice(forms)


def product(draw: random.Random) -> str:
    x, y, target = cell(draw, "a", "ik"), cell(draw, "b", "kj"), cell(draw, "c", "ij")
    flag = cell(draw, "flag", draw.choice(["ik", "kj", "ij"]))
    if draw.random() < 0.5:
        return f"{loops(draw, 'ijk')} {update(draw, target, x, y, flag)}"
    body = update(draw, "s", x, y, flag)
    return f"{loops(draw, 'ij')} {{ T s = 0; {LOOPS['k']} {body} {target} {draw.choice(['=', '+='])} s; }}"


def reduction(draw: random.Random) -> str:
    kept, summed = draw.sample("ij", 2)
    x, flag = cell(draw, "a", "ij"), cell(draw, "flag", "ij")
    if draw.random() < 0.4:
        return f"{loops(draw, 'ij')} {update(draw, f'c[{kept}]', x, f'b[{summed}]', flag)}"
    body = update(draw, "s", x, f"b[{summed}]", flag)
    return f"{LOOPS[kept]} {{ T s = 0; {LOOPS[summed]} {body} c[{kept}] = s; }}"


def sweep(draw: random.Random) -> str:
    target = "rows[i][j]" if draw.random() < 0.25 else cell(draw, "c", "ij")
    x, y, flag = (cell(draw, array, "ij") for array in ["a", "b", "flag"])
    body = f"{target} = {x};" if draw.random() < 0.3 else update(draw, target, x, y, flag)
    return f"{loops(draw, 'ij')} {body}"


def window(draw: random.Random) -> str:
    body = update(draw, "s", "a[i + j]", "b[j]", draw.choice(["flag[j]", "flag[i + j]"]))
    gather = f"{LOOPS['i']} {{ T s = 0; {LOOPS['j']} {body} c[i] = s; }}"
    return draw.choice([gather, gather, f"{LOOPS['i']} {LOOPS['j']} c[i + j] += a[i] * b[j];"])


def stencil(draw: random.Random) -> str:
    inside = "for (int i = 1; i < n - 1; i++) for (int j = 1; j < m - 1; j++)"

    def step(to: str, of: str) -> str:
        cells = [f"{of}[(i - 1) * m + j]", f"{of}[(i + 1) * m + j]"]
        cells += [f"{of}[i * m + j - 1]", f"{of}[i * m + j + 1]"]
        return f"{inside} {to}[i * m + j] = ({' + '.join(cells)}) / 4;"

    body = draw.choice([step("c", "c"), step("c", "a") + " " + step("a", "c")])
    return draw.choice([body, f"{LOOPS['k']} {{ {body} }}"])


def recurrence(draw: random.Random) -> str:
    before = draw.choice(["c[(i - 1) * m + j]", "c[i * m + j - 1]"])
    order = ["for (int i = 1; i < n; i++)", "for (int j = 1; j < m; j++)"]
    beside = draw.choice(["", "a[i * m + j] = b[i * m + j] * 3;"])
    body = f"c[i * m + j] = {before} {draw.choice(['+', '/ 2 +'])} b[i * m + j]; {beside}"
    return f"{' '.join(draw.sample(order, 2))} {{ {body} }}"


def ended_by_data(draw: random.Random) -> str:
    """An iteration that a flag keeps going, or a search for one."""
    if draw.random() < 0.5:
        step = draw.choice(["x / 2 + b[j]", "(x + a[i * m + j] / (x + 1)) / 2 + 1"])
        body = f"T x = a[i * m + j]; {LOOPS['k']} {{ x = {step}; if (x * flag[i * m + j] == 0) break; }}"
        return f"{LOOPS['i']} {LOOPS['j']} {{ {body} c[i * m + j] = x; }}"
    search = f"{LOOPS['i']} {{ if ({cell(draw, 'flag', 'ij')}) break; s += {cell(draw, 'a', 'ij')}; }}"
    return f"{LOOPS['j']} {{ T s = 0; {search} c[j] = s; }}"


def scratch_line(draw: random.Random) -> str:
    load = f"{LOOPS['i']} line[i] = {draw.choice('ac')}[i * m + j];"
    term = draw.choice(["s / 2 + line[i]", "(line[i] + line[n - 1 - i]) / 2"])
    body = f"{load} T s = 0; {LOOPS['i']} c[i * m + j] = s = {term};"
    return draw.choice([f"T line[n]; {LOOPS['j']} {{ {body} }}", f"{LOOPS['j']} {{ T line[n]; {body} }}"])


def rolling_rows(draw: random.Random) -> str:
    start = "T first[m + 1], second[m + 1], *u = first, *v = second; for (int j = 0; j <= m; j++) u[j] = v[j] = 0;"
    test, greater = draw.choice(["a[i] == b[j]", "flag[i + j]"]), "u[j + 1] > v[j] ? u[j + 1] : v[j]"
    bodies = [
        f"if ({test}) v[j + 1] = u[j] + 1; else v[j + 1] = {greater};",
        f"T x = u[j] + ({test}), y = {greater}; v[j + 1] = x > y ? x : y;",
    ]
    return f"{start} {LOOPS['i']} {{ {LOOPS['j']} {{ {draw.choice(bodies)} }} T *w = u; u = v, v = w; }} c[0] = u[m];"


def table_of_rows(draw: random.Random) -> str:
    if draw.random() < 0.5:
        return f"{loops(draw, 'ijk')} rows[i][j] += {cell(draw, 'a', 'ik')} * {cell(draw, 'b', 'kj')};"
    order = ["for (int i = 1; i < n; i++)", "for (int j = 1; j < m; j++)"]
    return f"{' '.join(draw.sample(order, 2))} a[i * m + j] = (rows[i - 1][j] + rows[i][j - 1]) / 2;"


def arg_min(draw: random.Random) -> str:
    x, y = cell(draw, "a", "ik"), cell(draw, "b", "kj")
    distance = draw.choice([f"T s = 0; {LOOPS['k']} s += ({x} - {y}) * ({x} - {y});", "T s = (a[i] - b[j]) * a[j];"])
    choice = f"{LOOPS['j']} {{ {distance} if (s < least) least = s, where = j; }}"
    return f"{LOOPS['i']} {{ T least = 120; int where = 0; {choice} c[i] = where; }}"


def packed_triangle(draw: random.Random) -> str:
    target = draw.choice(["c[at++]", "c[i * (i + 1) / 2 + j]"])
    body = update(draw, "s", cell(draw, "a", "ik"), cell(draw, "b", "kj"), cell(draw, "flag", "kj"))
    return f"int at = 0; {LOOPS['i']} {TRIANGLE} {{ T s = 0; {LOOPS['k']} {body} {target} = s; }}"


SHAPES: list[Callable[[random.Random], str]] = [
    product,
    product,
    reduction,
    reduction,
    sweep,
    window,
    stencil,
    recurrence,
    ended_by_data,
    scratch_line,
    rolling_rows,
    table_of_rows,
    arg_min,
    packed_triangle,
]


@dataclass
class Timing:
    seed: int
    setting: str
    nest: str
    speed_up: float
    nanoseconds: float
    # The chosen plan's time over the best candidate's.
    regret: float | None

    def __str__(self) -> str:
        return f"{self.speed_up:.2f}x of {self.nanoseconds:.0f} ns, nest {self.seed}: {self.setting}\n    {self.nest}"


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"error: {' '.join(map(str, command))} failed\n{done.stderr}")
    return done


def sizes(draw: random.Random, nest: str) -> tuple[int, int, int, int]:
    """Three sizes, and the cells that an array needs."""
    while True:
        n, m, p = (round(LARGEST_SIZE ** draw.random()) for _ in range(3))
        m = n if TRIANGLE in nest else m
        depth = p if LOOPS["k"] in nest else 1
        cells = max(n * m, n * depth, m * depth) + n + m
        if cells <= MOST_CELLS and n * m * depth <= MOST_INSTANCES:
            return n, m, p, cells


def nanoseconds(program: Path, *arguments: float) -> list[float]:
    """A call's time before and after. What looks like a loss is timed twice more, and the middle ratio counts."""

    def once() -> list[float]:
        return [float(time) for time in run(program, *map(str, arguments)).stdout.split()]

    first = once()
    if first[0] >= LOSS * first[1]:
        return first
    return sorted([first, once(), once()], key=lambda times: times[0] / times[1])[1]


def regret(source: Path, flags: list[str], n: int, m: int, p: int) -> float | None:
    given = [f"--arg={name}={value}" for name, value in zip("nmp", (n, m, p), strict=True)]
    tuned = run(LXFORM, source, "--tune=time", "--print=candidates", *given, "-o", os.devnull, "--", *flags)
    trials = re.findall(r"(?m)^timed (.*): (\d+) ns( \(--auto\))?", tuned.stderr)
    regions = {region for region, _, _ in trials}
    chosen = sum(int(time) for _, time, is_chosen in trials if is_chosen)
    best = sum(min(int(time) for other, time, _ in trials if other == region) for region in regions)
    return chosen / best if trials else None


def hunt(seed: int, args: argparse.Namespace, folder: Path) -> list[Timing]:
    draw = random.Random(seed)
    nest, element, cpu = draw.choice(SHAPES)(draw), draw.choice(TYPES), draw.choice(CPUS)
    pointer = draw.choice(["T *", "T *restrict "]) if "rows" not in nest else "T *"
    arrays = ", ".join(pointer + name for name in ["a", "b", "c", "flag"])
    source = folder / f"nest{seed}.c"
    source.write_text(f"typedef {element} T;\nvoid NAME(int n, int m, int p, {arrays}, T **rows) {{\n  {nest}\n}}\n")
    flags = ["-O3", f"-march={cpu}", "-falign-functions=64", "-falign-loops=64"]
    plain, changed, program = folder / "plain.o", folder / "changed.o", folder / f"nest{seed}"
    remarks = run(LXFORM, "cc", *flags, "-DNAME=changed", "-Rpass-analysis=lxform", "-c", source, "-o", changed)
    plan = "; ".join(re.findall(r"Schedule: (.*) \[-R", remarks.stderr))
    if not plan:
        return []
    run(args.clang, *flags, "-DNAME=plain", "-c", source, "-o", plain)
    timer = folder / f"timer {element}.o"
    if not timer.exists():
        run(args.clang, "-O2", f"-DT={element}", "-c", TIMER, "-o", timer)
    run(args.clang, timer, plain, changed, "-o", program)
    timings = []
    for _ in range(args.sizes):
        (n, m, p, cells), density = sizes(draw, nest), draw.choice(DENSITIES)
        before, after = nanoseconds(program, n, m, p, cells, density)
        is_tunable = args.regret and "rows" not in nest and "/ b[" not in nest
        lost = regret(source, [*flags, "-DNAME=nest"], n, m, p) if is_tunable else None
        setting = f"{element}, {cpu}, n={n} m={m} p={p}" + (f", density {density}" if "flag" in nest else "")
        timings.append(Timing(seed, setting, f"{nest}\n    {plan}", before / after, before, lost))
        if BRIEF <= before < LOSS * after:
            print(timings[-1], file=sys.stderr)
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nests", type=int, default=100, help="how many nests to draw")
    parser.add_argument("--sizes", type=int, default=5, help="how many choices of sizes for each")
    parser.add_argument("--seed", type=int, default=0, help="the number of the first nest")
    parser.add_argument("--show", type=int, default=10, help="how many of the worst to print")
    parser.add_argument("--regret", action="store_true", help="time every candidate too")
    parser.add_argument("--keep", type=Path, help="a folder for the sources and programs")
    args = parser.parse_args()
    args.clang = run(LXFORM, "cc", "-print-prog-name=clang").stdout.strip()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        found = [hunt(seed, args, folder) for seed in range(args.seed, args.seed + args.nests)]
    timings = sorted((timing for each in found for timing in each), key=lambda timing: timing.speed_up)
    for timing in [each for each in timings if each.nanoseconds >= BRIEF][: args.show]:
        print(timing)
    gains = [timing.speed_up for timing in timings if timing.nanoseconds >= BRIEF] or [1]
    added = [each.nanoseconds * (1 / each.speed_up - 1) for each in timings if each.nanoseconds < BRIEF] or [0]
    print(f"lxform changed {sum(map(bool, found))} of {args.nests} nests, which were timed {len(timings)} times.")
    print(
        f"Mean {geometric_mean(gains):.2f}x, worst {gains[0]:.2f}x, {sum(gain < LOSS for gain in gains)} under {LOSS}x."
    )
    print(
        f"Those figures leave out {len(added)} calls of under {BRIEF} ns, to which at most {max(added):.1f} ns were added."
    )
    regrets = [timing.regret for timing in timings if timing.regret]
    if regrets:
        close = sum(each <= 1.15 for each in regrets)
        print(f"The chosen plan was within 15% of the best candidate in {close} of {len(regrets)}.")
        print(f"Mean regret {math.prod(regrets) ** (1 / len(regrets)):.2f}, worst {max(regrets):.2f}.")


if __name__ == "__main__":
    main()
