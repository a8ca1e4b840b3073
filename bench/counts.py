"""Runs a script in a guest that counts instructions, and turns what it prints into rows."""

import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import mean

from measure import RDMASAN, SOURCE, Result, Row, Samples

Counts = dict[tuple[str, str], list[float]]  # by work and variant


def counts_of(script: str, *arguments: str | Path, lab_options: tuple[str, ...] = ()) -> Counts:
    guest = subprocess.run(
        [RDMASAN, "lab", "--count-instructions", *lab_options, "--", "bash", SOURCE / "bench" / script, *arguments],
        stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if guest.returncode != 0:
        sys.exit(f"{script} failed:\n{guest.stderr}")
    counts: Counts = defaultdict(list)
    for line in guest.stdout.splitlines():
        work, variant, instructions = line.split()
        counts[work, variant].append(float(instructions))
    return counts


def relative_error(samples: Samples) -> float:
    return statistics.stdev(samples) / float(len(samples) ** 0.5) / mean(samples) if len(samples) > 1 else 0


def instructions(samples: Samples) -> str:
    count = mean(samples)
    return f"{count / 1e6:,.1f} million" if count >= 2e6 else f"{round(count, -2):,.0f}"


def compared(work: str, baseline: Samples, again: Samples, measured: Samples, at_most: float | None = None) -> Row:
    """Means are compared, because a median would hide the work that rdmasan does only now and then.

    The noise is the gap between the two baselines, plus the standard error of the measured batches.
    """
    both = [*baseline, *again]
    value = mean(measured) / mean(both)
    noise = value * (abs(mean(baseline) - mean(again)) / mean(both) + relative_error(measured))
    return Row(work, instructions(both), instructions(measured), Result(value, noise, "{:.2f}x", neutral=1), at_most)
