# tests/vm/test_transparency.py links these against each build of the libraries. Here they are only kept compiling.
# A plain build does without the libraries, and the glob makes CMake look again once they are installed.
file(GLOB installed CONFIGURE_DEPENDS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/pkgconfig/*.pc)
pkg_check_modules(RDMASAN_MIDDLEWARE IMPORTED_TARGET ucx libfabric ompi-c)
if(RDMASAN_MIDDLEWARE_FOUND)
  add_library(transparency OBJECT courier.c fabric_churn.c mpi_churn.c ucp_churn.c)
  target_link_libraries(transparency PRIVATE PkgConfig::RDMASAN_MIDDLEWARE)
endif()
