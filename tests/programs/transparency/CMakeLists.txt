# tests/vm/test_transparency.py links these programs against each build of UCX, libfabric and Open MPI. This target only
# checks that they compile. It is skipped if those libraries are absent, and the glob makes CMake look for them again
# when a package is installed.
file(GLOB installed CONFIGURE_DEPENDS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/pkgconfig/*.pc)
pkg_check_modules(RDMASAN_MIDDLEWARE IMPORTED_TARGET ucx libfabric ompi-c)
if(RDMASAN_MIDDLEWARE_FOUND)
  add_library(transparency OBJECT courier.c fabric_churn.c mpi_churn.c ucp_churn.c)
  target_link_libraries(transparency PRIVATE PkgConfig::RDMASAN_MIDDLEWARE)
endif()
