"""How a cost is measured, compared with its baseline and judged against its limit."""

import re
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Literal

SOURCE = Path(__file__).resolve().parents[1]
BUILD = SOURCE / "build"
RDMASAN = BUILD / "rdmasan"
HOST_ROUNDS = 11

Command = Sequence[str | Path]
Samples = Sequence[float]
Outcome = Literal["met", "missed", "inconclusive"]


@dataclass(frozen=True)
class Result:
    """A figure that may be wrong by `noise` either way. `form` prints it, and `neutral` would mean no cost."""

    value: float
    noise: float
    form: str
    neutral: float | None = None

    def __str__(self) -> str:
        return self.form.format(self.value) + (f" (± {float(f'{self.noise:.2g}'):g})" if self.noise else "")


@dataclass(frozen=True)
class Row:
    """One line of the table. It has one limit or none."""

    work: str
    baseline: str
    measured: str
    result: Result
    at_most: float | None = None
    at_least: float | None = None

    def limit(self) -> str:
        if self.at_most is not None:
            return "at most " + self.result.form.format(self.at_most)
        return "" if self.at_least is None else "at least " + self.result.form.format(self.at_least)

    def result_text(self) -> str:
        """A row with a limit is inconclusive if the noise reaches that. One without is if it reaches no cost."""
        result = self.result
        is_in_noise = result.neutral is not None and abs(result.value - result.neutral) <= result.noise
        return f"{result}: inconclusive" if is_in_noise and not self.limit() else str(result)

    def outcome(self) -> Outcome | None:
        """A limit is met only if the result clears it by more than the noise, so noise never helps a row to pass."""
        if self.at_most is not None:
            room = self.at_most - self.result.value
        elif self.at_least is not None:
            room = self.result.value - self.at_least
        else:
            return None
        return "met" if room >= self.result.noise else "missed" if -room > self.result.noise else "inconclusive"


def spread(samples: Samples) -> float:
    """Half of the interquartile range."""
    low, _, high = statistics.quantiles(samples, n=4, method="inclusive")
    return (high - low) / 2


def cell(samples: Samples, unit: str, scale: float = 1) -> str:
    return f"{median(samples) * scale:.4g} ± {float(f'{spread(samples) * scale:.2g}'):g} {unit}"


def ratio(baseline: Samples, measured: Samples) -> Result:
    value = median(measured) / median(baseline)
    noise = value * (spread(baseline) / median(baseline) + spread(measured) / median(measured))
    return Result(value, noise, "{:.2f}x", neutral=1)


def difference(baseline: Samples, measured: Samples, form: str, scale: float = 1) -> Result:
    more, noise = median(measured) - median(baseline), spread(baseline) + spread(measured)
    return Result(more * scale, noise * scale, form, neutral=0)


def rate(amount: float, seconds: Samples, form: str) -> Result:
    rates = [amount / each for each in seconds]
    return Result(median(rates), spread(rates), form)


def interleaved(measure: Callable[[Command], float], *commands: Command, rounds: int = HOST_ROUNDS) -> list[Samples]:
    """Runs the commands in turns, so that a change in the host's load affects them all."""
    return list(zip(*([measure(command) for command in commands] for _ in range(rounds))))


def own_time(command: Command) -> float:
    """The time of one operation in nanoseconds, as the program measures it."""
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return float(re.findall(r"^took (\S+)", output, re.M)[0])


def wall_time(command: Command) -> float:
    began = time.perf_counter()
    # The output goes to a pipe, because grep stops at its first match when it writes to /dev/null.
    status = subprocess.run(command, stdout=subprocess.PIPE).returncode
    assert status in (0, 1, 23), command
    return time.perf_counter() - began


def peak_memory(command: Command) -> float:
    """The peak resident size in bytes. GNU time measures it, because a child of Python inherits Python's peak."""
    result = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True)
    assert result.returncode in (0, 23), result.stderr
    return int(result.stderr.split()[-1]) * 1024
