find_package(GTest REQUIRED)
include(GoogleTest)

# Each folder of unit/ tests the library of the same name, or the libraries given.
function(rdmasan_unit_tests name)
  file(GLOB sources CONFIGURE_DEPENDS unit/${name}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_tests ${sources})
  set_target_properties(${name}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(${name}_tests PRIVATE unit)
  # Optimising test bodies would only lengthen the build.
  target_compile_options(${name}_tests PRIVATE -O0)
  target_compile_definitions(${name}_tests PRIVATE RDMASAN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name}_tests PRIVATE rdmasan_${name} ${ARGN} GTest::gmock_main)
  gtest_discover_tests(${name}_tests PROPERTIES LABELS unit DISCOVERY_MODE PRE_TEST)
endfunction()

rdmasan_unit_tests(base)
rdmasan_unit_tests(lab)
