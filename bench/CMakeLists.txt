set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

add_library(fake_verbs SHARED fake_verbs.c)
set_target_properties(fake_verbs PROPERTIES OUTPUT_NAME ibverbs SOVERSION 1)
target_link_options(fake_verbs PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/fake_verbs.map)
set_target_properties(fake_verbs PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

add_executable(verbs_load verbs_load.c)
target_compile_options(verbs_load PRIVATE -g)
target_link_libraries(verbs_load PRIVATE fake_verbs)

add_executable(make_trace make_trace.cpp)
target_link_libraries(make_trace PRIVATE rdmasan_trace)
