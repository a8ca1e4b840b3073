rdmasan_library(base fmt::fmt)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS RDMASAN_VERSION="${PROJECT_VERSION}")
