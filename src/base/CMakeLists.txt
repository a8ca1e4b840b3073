pkg_check_modules(libkmod REQUIRED IMPORTED_TARGET libkmod)
rdmasan_library(base fmt::fmt PkgConfig::libkmod)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS RDMASAN_VERSION="${PROJECT_VERSION}")
