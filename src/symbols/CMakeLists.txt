pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw libelf)
rdmasan_library(symbols rdmasan_model PkgConfig::libdw)
find_path(RDMASAN_DEBUGINFOD elfutils/debuginfod.h REQUIRED)
