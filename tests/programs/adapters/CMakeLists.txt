# The mock of the kernel's side of uverbs, and programs that run on it with the system's rdma-core.
# tests/host/test_adapters.py compiles them again for conda-forge's, along with those in current/.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/programs/adapters)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/programs/adapters)
add_compile_options(-g -O1 -fomit-frame-pointer)
add_compile_definitions(_GNU_SOURCE)
include_directories(.)

file(GLOB sources CONFIGURE_DEPENDS kernel/*.c)
add_library(uverbs_mock MODULE ${sources})
set_target_properties(uverbs_mock PROPERTIES C_VISIBILITY_PRESET hidden)
add_custom_target(adapters DEPENDS uverbs_mock)

add_library(adapters_common STATIC common.c queues.c)
file(GLOB cases CONFIGURE_DEPENDS cases/*.c)
foreach(source nccl.c ucx.c libfabric.c ${cases})
  cmake_path(GET source STEM name)
  add_executable(adapters_${name} ${source})
  set_target_properties(adapters_${name} PROPERTIES OUTPUT_NAME ${name})
  # The program that imitates NCCL uses no symbol of these libraries, and must not be linked to them.
  target_link_libraries(adapters_${name} PRIVATE adapters_common -Wl,--as-needed ibverbs mlx5 efa)
  add_dependencies(adapters adapters_${name})
endforeach()
