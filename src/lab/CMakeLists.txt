rdmasan_library(lab rdmasan_base)
