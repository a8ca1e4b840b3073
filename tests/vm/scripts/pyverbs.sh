#!/usr/bin/env bash
# rdma-core's own tests, which are in the folder `tests`, with and without `run`. Then a script that leaks.
# shellcheck source=tests/vm/scripts/cases.sh
source "${0%/*}/cases.sh"

export PYTHONPATH=.
# The suite writes to a file of its own, so that its output does not mix with rdmasan's.
# shellcheck disable=SC2016 # the inner shell expands it
suite=(sh -c 'exec /usr/bin/python3 tests/run_tests.py -v --dev rxe0 --gid 1 2>"$0.results"')
record plain "${suite[@]}" plain
record watched judged run -- "${suite[@]}" watched

leaks=${0%/*}/../../programs/python/pyverbs_leaks.py
record leaks judged run -- /usr/bin/python3 "$leaks"
record tidy judged run -- /usr/bin/python3 "$leaks" tidy
