find_package(ZLIB REQUIRED)
rdmasan_library(explain rdmasan_model ZLIB::ZLIB FOLDERS input kernel)
