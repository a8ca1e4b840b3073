rdmasan_library(model rdmasan_base)
