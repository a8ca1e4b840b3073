find_package(GTest REQUIRED)
find_library(RDMASAN_RAPIDCHECK rapidcheck REQUIRED)
include(GoogleTest)

function(rdmasan_test_program name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests
                                           UNITY_BUILD ${RDMASAN_UNITY})
  target_include_directories(${name} PRIVATE unit)
  # Optimising test bodies would only lengthen the build.
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE RDMASAN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE GTest::gmock_main)
endfunction()

# All the unit tests are compiled as one unit. Most of the compiler's time goes to instantiating the same templates,
# so a unit for each folder takes three times as long, and a precompiled header hardly helps.
rdmasan_test_program(unit_tests)

# rdmasan_unit_tests(FOLDER LIBRARY...): adds unit/FOLDER, which tests the library in src/FOLDER and may also use the
# libraries given. While you work on one folder, the target NAME_tests builds its tests alone, which is quicker.
function(rdmasan_unit_tests folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS unit/${folder}/*.cpp)
  target_sources(unit_tests PRIVATE ${sources})
  target_link_libraries(unit_tests PRIVATE rdmasan_${name} ${ARGN})
  # Without a unity build it would gain nothing, and clang-tidy would check each file twice.
  if(RDMASAN_UNITY)
    rdmasan_test_program(${name}_tests EXCLUDE_FROM_ALL ${sources})
    target_link_libraries(${name}_tests PRIVATE rdmasan_${name} ${ARGN})
  endif()
endfunction()

rdmasan_unit_tests(base)
rdmasan_unit_tests(lab)
rdmasan_unit_tests(explain rdmasan_analysis)
rdmasan_unit_tests(analysis rdmasan_formats)
rdmasan_unit_tests(trace rdmasan_analysis ${RDMASAN_RAPIDCHECK})
rdmasan_unit_tests(output/formats rdmasan_analysis)
rdmasan_unit_tests(collect/kernel rdmasan_analysis)
rdmasan_unit_tests(output/suppressions rdmasan_formats)
rdmasan_unit_tests(sweep rdmasan_formats)
rdmasan_unit_tests(session)
rdmasan_unit_tests(cli)

foreach(version 4 5)
  add_library(vendor_dwarf${version} MODULE unit/collect/kernel/layouts/vendor_types.c)
  target_compile_options(vendor_dwarf${version} PRIVATE -gdwarf-${version})
  set_target_properties(vendor_dwarf${version} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(unit_tests vendor_dwarf${version})
  if(TARGET kernel_tests)
    add_dependencies(kernel_tests vendor_dwarf${version})
  endif()
endforeach()

# The shim's core has global state and names of its own, so its tests are a program of their own.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/shim/*.cpp)
rdmasan_test_program(shim_tests ${sources})
target_link_libraries(shim_tests PRIVATE rdmasan_shim rdmasan_user)

foreach(name unit_tests shim_tests)
  gtest_discover_tests(${name} PROPERTIES LABELS unit ENVIRONMENT RC_PARAMS=seed=1 DISCOVERY_MODE PRE_TEST
                       DISCOVERY_TIMEOUT 60)
endforeach()

add_subdirectory(programs)
add_subdirectory(programs/adapters)
add_subdirectory(programs/transparency)

# These link only in the `fuzz` preset, which scripts/fuzz uses. scripts/lint checks that they still compile.
foreach(name explain_fuzzer trace_fuzzer)
  add_executable(${name} EXCLUDE_FROM_ALL fuzz/${name}.cpp)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()
target_link_libraries(explain_fuzzer PRIVATE rdmasan_explain)
target_link_libraries(trace_fuzzer PRIVATE rdmasan_trace rdmasan_formats)
