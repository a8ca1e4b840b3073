rdmasan_library(rules rdmasan_ledger)
