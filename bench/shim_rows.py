"""What `run` adds to each call of a program."""

import os
from collections.abc import Iterator
from pathlib import Path

from measure import BUILD, RDMASAN, Command, Row, cell, difference, interleaved, own_time, ratio
from mock_adapters import make_sysfs

POST_AND_POLL = 15  # nanoseconds


def load(*arguments: str) -> Command:
    return [BUILD / "bench/verbs_load", *arguments]


def added(work: str, command: Command, *options: str, at_most: float | None = None, before: Command = ()) -> Row:
    plain, watched = interleaved(own_time, [*before, *command], [*before, RDMASAN, "run", *options, "--", *command])
    return Row(work, cell(plain, "ns"), cell(watched, "ns"), difference(plain, watched, "{:+.1f} ns"), at_most)


def rows() -> Iterator[Row]:
    for title, work in [("`ibv_post_send` and `ibv_poll_cq`", "post"), ("`ibv_wr_*` and `ibv_poll_cq`", "build"),
                        ("`ibv_post_send` and `ibv_start_poll`", "extended"),
                        ("`ibv_post_recv` and `ibv_poll_cq`", "receive")]:
        yield added(title, load(work, "5000000"), at_most=POST_AND_POLL)
        yield added("The same in each of two threads", load(work, "5000000", "2"), at_most=POST_AND_POLL)
    yield added("A post and a poll with `--checks lifecycle`", load("post", "20000000"), "--checks=lifecycle")

    on_mock = ["env", f"LD_PRELOAD={BUILD}/tests/programs/adapters/libuverbs_mock.so",
               f"SYSFS_PATH={make_sysfs(Path.cwd() / 'sysfs')}"]
    for title, work in ("`ibv_post_send` and `ibv_poll_cq`", "post"), ("`ibv_wr_*` and `ibv_start_poll`", "build"):
        yield added(f"{title} of the real mlx5 library", [BUILD / "bench/mlx5_load", work, "10000"],
                    at_most=POST_AND_POLL, before=on_mock)

    heaptrack, watched = interleaved(own_time, ["heaptrack", "-o", "heap", *load("malloc", "200000")],
                                     [RDMASAN, "run", "--", *load("create", "200000")])
    yield Row("Create and destroy 20 frames deep, beside heaptrack on `malloc` and `free`", cell(heaptrack, "ns"),
              cell(watched, "ns"), ratio(heaptrack, watched))
    yield added("`malloc` and `free` of unregistered memory", load("malloc", "20000000"))

    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    start: Command = [BUILD / "bench/scale_load", "start", "100"]
    plain, watched = interleaved(own_time, [*one_core, *start], [*one_core, RDMASAN, "run", "--", *start])
    yield Row("A program's first 0.3 s of work, on one core that it shares with rdmasan", cell(plain, "ms", 1e-6),
              cell(watched, "ms", 1e-6), ratio(plain, watched), at_most=1.1)
