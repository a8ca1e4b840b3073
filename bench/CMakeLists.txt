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

add_executable(scale_load scale_load.c)
target_compile_options(scale_load PRIVATE -g)
target_link_libraries(scale_load PRIVATE fake_verbs)

# These two link to the real libibverbs. Outside a guest, LD_LIBRARY_PATH gives them the fake one.
add_executable(churn churn.c connection.c)
add_library(connection MODULE connection.c)
set_target_properties(connection PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
target_link_libraries(churn PRIVATE ibverbs)
target_link_libraries(connection PRIVATE ibverbs)

add_executable(mlx5_load mlx5_load.c)
target_include_directories(mlx5_load PRIVATE ../tests/programs/adapters)
target_link_libraries(mlx5_load PRIVATE adapters_common ibverbs mlx5)
add_dependencies(mlx5_load uverbs_mock)
