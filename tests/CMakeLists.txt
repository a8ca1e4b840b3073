find_package(GTest REQUIRED)
find_library(RDMASAN_RAPIDCHECK rapidcheck REQUIRED)
include(GoogleTest)

add_custom_target(unit_tests)

# Each folder of unit/ tests the library in that folder of src/, with the help of the libraries given.
function(rdmasan_unit_tests folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS unit/${folder}/*.cpp)
  add_executable(${name}_tests ${sources})
  set_target_properties(${name}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests
                                                 UNITY_BUILD ${RDMASAN_UNITY})
  target_include_directories(${name}_tests PRIVATE unit)
  # Optimising test bodies would only lengthen the build.
  target_compile_options(${name}_tests PRIVATE -O0)
  target_compile_definitions(${name}_tests PRIVATE RDMASAN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name}_tests PRIVATE rdmasan_${name} ${ARGN} GTest::gmock_main)
  add_dependencies(unit_tests ${name}_tests)
  gtest_discover_tests(${name}_tests PROPERTIES LABELS unit ENVIRONMENT RC_PARAMS=seed=1 DISCOVERY_MODE PRE_TEST)
endfunction()

rdmasan_unit_tests(base)
rdmasan_unit_tests(lab)
rdmasan_unit_tests(explain rdmasan_analysis)
rdmasan_unit_tests(analysis)
rdmasan_unit_tests(trace rdmasan_analysis ${RDMASAN_RAPIDCHECK})
rdmasan_unit_tests(output/formats rdmasan_analysis)
rdmasan_unit_tests(collect/kernel rdmasan_analysis)
rdmasan_unit_tests(output/suppressions rdmasan_formats)
rdmasan_unit_tests(sweep rdmasan_formats)
rdmasan_unit_tests(session)
rdmasan_unit_tests(cli)
rdmasan_unit_tests(shim rdmasan_user)
file(GLOB shim_tests CONFIGURE_DEPENDS unit/shim/*/*.cpp)
target_sources(shim_tests PRIVATE ${shim_tests})
add_subdirectory(programs)
add_subdirectory(programs/transparency)

# scripts/fuzz links these. Here they are only kept compiling.
add_library(fuzzers OBJECT fuzz/explain_fuzzer.cpp fuzz/trace_fuzzer.cpp)
target_link_libraries(fuzzers PRIVATE rdmasan_formats)
