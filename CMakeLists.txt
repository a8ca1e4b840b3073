cmake_minimum_required(VERSION 3.25)
project(rdmasan VERSION 0.1.0 DESCRIPTION "Leak and lifecycle sanitizer for RDMA" LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

option(RDMASAN_WERROR "Treat compiler warnings as errors" OFF)
option(RDMASAN_TESTS "Build the tests and benchmarks" ON)
option(RDMASAN_UNITY "Compile each library's sources together, so that the standard headers are parsed less often" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# Designated initialisers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${RDMASAN_WERROR}>:-Werror>)

# All that depends on the CPU is in one folder. Its headers are included by their bare names, such as "cpu_shim.hpp".
set(RDMASAN_CPU_DIR ${PROJECT_SOURCE_DIR}/src/cpu/${CMAKE_SYSTEM_PROCESSOR})
if(NOT IS_DIRECTORY ${RDMASAN_CPU_DIR})
  message(FATAL_ERROR "rdmasan has not been ported to ${CMAKE_SYSTEM_PROCESSOR}. src/cpu lists the CPUs that it runs on.")
endif()
include_directories(${RDMASAN_CPU_DIR})

find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)

# rdmasan_library(NAME LIBRARY... [FOLDERS FOLDER...]): makes the static library rdmasan_NAME, which links to the
# libraries given. Its sources are those of the calling folder, and of the subfolders that FOLDERS names.
function(rdmasan_library name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" FOLDERS)
  list(TRANSFORM given_FOLDERS APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp ${given_FOLDERS})
  add_library(rdmasan_${name} STATIC ${sources})
  target_include_directories(rdmasan_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  set_target_properties(rdmasan_${name} PROPERTIES UNITY_BUILD ${RDMASAN_UNITY})
  target_link_libraries(rdmasan_${name} PUBLIC ${given_UNPARSED_ARGUMENTS})
  set_property(GLOBAL APPEND PROPERTY rdmasan_objects $<TARGET_OBJECTS:rdmasan_${name}>)
endfunction()

foreach(part base model rdma trace symbols explain analysis/ledger analysis output/formats output/suppressions
             output/metrics collect/kernel shim collect/user lab session sweep cli)
  add_subdirectory(src/${part})
endforeach()

# The linker keeps the first copy of each inline function, so the unoptimised objects of src/cli must come last.
get_property(objects GLOBAL PROPERTY rdmasan_objects)
add_executable(rdmasan src/main.cpp ${objects})
target_link_libraries(rdmasan PRIVATE rdmasan_cli)
add_subdirectory(packaging)

if(RDMASAN_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
