pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-pull prometheus-cpp-core)
rdmasan_library(metrics rdmasan_ledger PkgConfig::prometheus)
