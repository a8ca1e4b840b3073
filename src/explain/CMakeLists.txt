find_package(nlohmann_json REQUIRED)
pkg_check_modules(decoders REQUIRED IMPORTED_TARGET zlib libarchive icu-uc icu-i18n)
rdmasan_library(explain rdmasan_model PkgConfig::decoders nlohmann_json::nlohmann_json FOLDERS input kernel user)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # Reading a log is mostly comparing words with short literals, which is many times quicker once it is inlined.
  target_compile_options(rdmasan_explain PRIVATE $<$<CONFIG:Release>:-O3>)
  # GCC stops inlining early in a unit this large. Told to go on, GCC 12 warns wrongly of an overlap in std::string.
  if(RDMASAN_UNITY)
    target_compile_options(rdmasan_explain PRIVATE --param=inline-unit-growth=200 -Wno-restrict)
  endif()
endif()
