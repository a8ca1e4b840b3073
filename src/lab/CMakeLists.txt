# The lab spends its time waiting for other programs, so optimising it further would only lengthen the build.
add_compile_options(-Og)
set(CMAKE_UNITY_BUILD ${RDMASAN_UNITY})
pkg_check_modules(libarchive REQUIRED IMPORTED_TARGET libarchive)
rdmasan_library(lab rdmasan_model PkgConfig::libarchive FOLDERS catalogue kernels vm)

add_executable(rdmasan-agent agent/agent.cpp agent/command.cpp vm/channel.cpp)
add_executable(rdmasan-rds-echo agent/rds_echo.cpp)
foreach(program rdmasan-agent rdmasan-rds-echo)
  target_link_libraries(${program} PRIVATE rdmasan_base)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/rdmasan)
  add_dependencies(rdmasan_lab ${program})
  install(TARGETS ${program} DESTINATION libexec/rdmasan)
endforeach()

# The build folder has the layout of an installation, and an edit to a scenario needs no rebuild.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/rdmasan)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/share/lab ${PROJECT_BINARY_DIR}/share/rdmasan/lab SYMBOLIC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/share/lab DESTINATION share/rdmasan USE_SOURCE_PERMISSIONS)
