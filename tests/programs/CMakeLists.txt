# Programs for the lab's tests. They are optimised and have no frame pointers, like the programs of users.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/programs)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/programs)
add_compile_options(-g -O1 -fomit-frame-pointer)
add_compile_definitions(_GNU_SOURCE)
include_directories(.)

add_library(rig STATIC rig.c)
target_link_libraries(rig PUBLIC ibverbs rdmacm)

file(GLOB cases CONFIGURE_DEPENDS cases/*.c)
foreach(source ${cases})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE rig)
endforeach()

add_executable(binds_late special/binds_late.c)
foreach(name retries_connect job_rank serves stalls idles fails_calls hoards)
  add_executable(${name} special/${name}.c)
  target_link_libraries(${name} PRIVATE rig)
endforeach()
target_compile_options(hoards PRIVATE -O2)
add_executable(opens_plugin special/opens_plugin.c)
add_library(plugin MODULE special/plugin.cpp)
target_link_libraries(plugin PRIVATE ibverbs)
add_custom_command(
  TARGET plugin POST_BUILD
  COMMAND ${CMAKE_OBJCOPY} --only-keep-debug $<TARGET_FILE:plugin> $<TARGET_FILE:plugin>.debug
  COMMAND ${CMAKE_OBJCOPY} --strip-all --add-gnu-debuglink=$<TARGET_FILE:plugin>.debug $<TARGET_FILE:plugin>)

if(NOT CMAKE_C_FLAGS MATCHES "-fsanitize")
  add_executable(with_asan cases/busy_pd.c)
  target_compile_options(with_asan PRIVATE -fsanitize=address)
  target_link_libraries(with_asan PRIVATE rig -fsanitize=address)
endif()

# The provider's file name has the version of rdma-core's private ABI in it.
find_library(RDMASAN_STATIC_VERBS libibverbs.a REQUIRED)
cmake_path(GET RDMASAN_STATIC_VERBS PARENT_PATH verbs_folder)
file(GLOB static_rxe CONFIGURE_DEPENDS ${verbs_folder}/librxe-rdmav*.a)

add_executable(linked_statically special/linked_statically.c)
target_link_libraries(linked_statically PRIVATE -Wl,--undefined=verbs_provider_rxe ${static_rxe} -l:libibverbs.a
                                                nl-route-3 nl-3)

add_executable(hoards_statically special/hoards.c rig.c)
target_compile_options(hoards_statically PRIVATE -O2)
target_link_libraries(hoards_statically PRIVATE -Wl,--undefined=verbs_provider_rxe -l:librdmacm.a ${static_rxe}
                                                -l:libibverbs.a nl-route-3 nl-3)

add_library(refusals MODULE special/refusals.c)

# These programs need no guest, because they use the fake verbs library.
foreach(name endings piles looks_around forks)
  add_executable(${name} fake/${name}.c)
  target_link_libraries(${name} PRIVATE fake_verbs)
endforeach()
add_library(patcher MODULE fake/patcher.c)
add_library(holds_lock SHARED fake/holds_lock.c)
target_link_libraries(forks PRIVATE -Wl,--no-as-needed holds_lock)

# The programs of tests/host/test_python.py link nothing of Python, and the extension needs only its headers.
pkg_check_modules(PYTHON REQUIRED python3)
add_library(extension MODULE python/extension.c)
set_target_properties(extension PROPERTIES PREFIX "" SUFFIX .abi3.so)
target_include_directories(extension SYSTEM PRIVATE ${PYTHON_INCLUDE_DIRS})
add_library(pool MODULE python/pool.c)
add_executable(embeds python/embeds.c)
foreach(name extension pool embeds)
  target_link_libraries(${name} PRIVATE fake_verbs)
endforeach()
