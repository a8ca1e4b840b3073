# The shim lives in other people's processes: it exports only what it interposes, and needs only libc.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(rdmasan_preload MODULE ${sources})
target_include_directories(rdmasan_preload PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(rdmasan_preload PRIVATE -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-plt
                                               -fasynchronous-unwind-tables -ftls-model=initial-exec -U_FORTIFY_SOURCE)
target_link_options(rdmasan_preload PRIVATE -Wl,-z,defs,-z,now,--as-needed
                    -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
set_target_properties(
  rdmasan_preload
  PROPERTIES OUTPUT_NAME rdmasan-preload
             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/rdmasan
             CXX_VISIBILITY_PRESET hidden
             VISIBILITY_INLINES_HIDDEN ON
             LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
install(TARGETS rdmasan_preload DESTINATION lib/rdmasan)

# A sanitizer's runtime calls these hooks while it starts, or starts a thread, before instrumented code can run.
set_source_files_properties(loader_hooks.cpp memory_hooks.cpp originals.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
