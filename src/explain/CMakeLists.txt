find_package(nlohmann_json REQUIRED)
pkg_check_modules(decoders REQUIRED IMPORTED_TARGET zlib libarchive icu-uc icu-i18n)
rdmasan_library(explain rdmasan_model PkgConfig::decoders nlohmann_json::nlohmann_json FOLDERS input kernel user)
# Reading a log is mostly comparing words with short literals, which is many times quicker once it is inlined.
# With that much inlining, GCC 12 warns wrongly of an overlap inside std::string (GCC bug 105329).
target_compile_options(rdmasan_explain PRIVATE
  "$<$<AND:$<CXX_COMPILER_ID:GNU>,$<CONFIG:Release>>:-O3;--param=inline-unit-growth=200;-Wno-restrict>")
