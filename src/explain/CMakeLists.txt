find_package(nlohmann_json REQUIRED)
pkg_check_modules(decoders REQUIRED IMPORTED_TARGET zlib libarchive icu-uc icu-i18n)
rdmasan_library(explain rdmasan_model PkgConfig::decoders nlohmann_json::nlohmann_json FOLDERS input kernel user)
