#!/usr/bin/env bash
# cluster.sh PROGRAM: four Open MPI ranks, each under its own rdmasan.
# shellcheck source=tests/vm/scripts/cases.sh
source "${0%/*}/cases.sh"

mkdir traces
# shellcheck disable=SC2016 # each rank's shell expands it
record job mpirun --allow-run-as-root --oversubscribe -n 4 sh -c '"$@" && touch "$OMPI_COMM_WORLD_RANK.done"' sh \
  rdmasan run --fail-on never --quiet --report %r.json --trace traces/%h-%r.trace -- "$1"
