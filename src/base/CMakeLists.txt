rdmasan_library(base fmt::fmt)
