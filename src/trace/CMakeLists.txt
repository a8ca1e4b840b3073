pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
rdmasan_library(trace rdmasan_model PkgConfig::zstd)
