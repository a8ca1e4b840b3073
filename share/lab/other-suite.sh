#!/bin/sh
# Stands in for a program from another suite of Debian, and runs it with the libraries that were unpacked beside it.
self=$(readlink -f "$0")
root=${self%/usr/*}
libraries=
for folder in "$root"/usr/lib/*-linux-gnu "$root"/lib/*-linux-gnu; do libraries=$libraries${libraries:+:}$folder; done
# Up to Debian 12, the C library is in /lib.
for loader in "$root"/usr/lib/*-linux-gnu/ld-linux*.so.* "$root"/lib/*-linux-gnu/ld-linux*.so.*; do
  [ ! -e "$loader" ] || break
done
exec "$loader" --library-path "$libraries" --argv0 "$0" "$self.elf" "$@"
