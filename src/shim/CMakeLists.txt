# The shim lives in other people's processes: it exports only what it interposes, and needs only libc.
add_compile_options(-fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-plt -fasynchronous-unwind-tables
                    -ftls-model=initial-exec -U_FORTIFY_SOURCE)
include_directories(${PROJECT_SOURCE_DIR}/src)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
list(FILTER sources EXCLUDE REGEX "/memory_hooks\\.cpp$")
add_library(rdmasan_shim OBJECT ${sources})

# --checks lifecycle gets a shim of its own, which exports nothing that has to do with memory.
add_library(rdmasan_preload MODULE interpose/memory_hooks.cpp $<TARGET_OBJECTS:rdmasan_shim>)
add_library(rdmasan_lifecycle MODULE $<TARGET_OBJECTS:rdmasan_shim>)
foreach(name preload lifecycle)
  target_link_options(rdmasan_${name} PRIVATE -Wl,-z,defs,-z,now,--as-needed
                      -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
  set_target_properties(
    rdmasan_${name}
    PROPERTIES OUTPUT_NAME rdmasan-${name}
               LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/rdmasan
               LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
  install(TARGETS rdmasan_${name} DESTINATION lib/rdmasan)
endforeach()

# A sanitizer's runtime calls these hooks while it starts, or starts a thread, before instrumented code can run.
set_source_files_properties(interpose/crash_hooks.cpp interpose/loader_hooks.cpp interpose/memory_hooks.cpp
                            interpose/originals.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
