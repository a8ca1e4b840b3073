pkg_check_modules(libmnl REQUIRED IMPORTED_TARGET libmnl)
rdmasan_library(rdma rdmasan_model PkgConfig::libmnl)
