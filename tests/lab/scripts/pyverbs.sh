#!/usr/bin/env bash
# rdma-core's own tests, which are in the folder `tests`, with and without `run`.
# shellcheck source=tests/lab/scripts/cases.sh
source "${0%/*}/cases.sh"

export PYTHONPATH=.
suite=(/usr/bin/python3 tests/run_tests.py -v --dev rxe0 --gid 1)
record plain "${suite[@]}"
record watched judged run -- "${suite[@]}"
