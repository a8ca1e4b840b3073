pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw libelf)
rdmasan_library(symbols rdmasan_model PkgConfig::libdw)
