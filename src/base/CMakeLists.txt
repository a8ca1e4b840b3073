pkg_check_modules(libkmod REQUIRED IMPORTED_TARGET libkmod)
rdmasan_library(base fmt::fmt PkgConfig::libkmod)
target_compile_definitions(rdmasan_base PUBLIC RDMASAN_VERSION="${PROJECT_VERSION}")
