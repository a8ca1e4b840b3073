rdmasan_library(ledger rdmasan_model)
