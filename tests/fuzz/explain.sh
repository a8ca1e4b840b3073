#!/usr/bin/env bash
# Fuzzes the log parser under ASan and UBSan. Usage: explain.sh [SECONDS [FOLDER_OF_SEEDS...]]
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/packages.sh
install_missing "${build_packages[@]}" "${fuzz_packages[@]}"

out=build/fuzz
mkdir -p "$out/corpus"
# One translation unit parses the standard headers once, which makes the build several times shorter.
printf '#include "%s"\n' src/explain/*.cpp src/model/{finding,rdma_core,report,resource,stack,verbs_libraries}.cpp \
  src/base/text.cpp tests/fuzz/explain_fuzzer.cpp |
  clang++ -x c++ - -std=c++20 -O1 -gline-tables-only -I. -Isrc -D_GLIBCXX_ASSERTIONS \
    -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -lfmt -lz -o "$out/explain"
exec "$out/explain" -max_total_time="${1:-600}" -max_len=8192 -timeout=20 -artifact_prefix="$out/" \
  "$out/corpus" tests/fixtures/logs "${@:2}"
