# The shim lives in other people's processes: it exports only what it interposes, and needs only libc.
add_compile_options(-fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-plt -fasynchronous-unwind-tables
                    -ftls-model=initial-exec -U_FORTIFY_SOURCE -fno-tree-slp-vectorize)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_UNITY_BUILD ${RDMASAN_UNITY})

# The core interposes nothing, so unit tests can link it.
file(GLOB core CONFIGURE_DEPENDS runtime/*.cpp objects/*.cpp datapath/*.cpp)
add_library(rdmasan_shim OBJECT ${core})
target_include_directories(rdmasan_shim PUBLIC ${PROJECT_SOURCE_DIR}/src)
file(GLOB hooks CONFIGURE_DEPENDS interpose/*.cpp portable/*.cpp)
file(GLOB memory_hooks CONFIGURE_DEPENDS interpose/memory_*.cpp)
list(REMOVE_ITEM hooks ${memory_hooks})
add_library(rdmasan_hooks OBJECT ${hooks})
target_link_libraries(rdmasan_hooks PRIVATE rdmasan_shim)

# A sanitizer's runtime calls the hooks while it starts, or starts a thread, before instrumented code can run.
target_compile_options(rdmasan_hooks PRIVATE -fno-sanitize=all)
set_source_files_properties(${memory_hooks} runtime/originals.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)

# The linker must be told each symbol version that api.hpp names.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS abi/api.hpp)
file(READ abi/api.hpp api)
string(REGEX MATCHALL "[A-Z][A-Z0-9]*_[0-9]+\\.[0-9.]+" versions "${api}")
list(REMOVE_DUPLICATES versions)
list(JOIN versions " {};\n" versions)
set(version_script ${CMAKE_CURRENT_BINARY_DIR}/versions.map)
# The standard library's headers ask for some of their tables to be exported.
file(CONFIGURE OUTPUT ${version_script} CONTENT "${versions} { local: _Z*; };\n")

# The shim must load under glibc 2.28, so the linker sends each newer function to its stand-in.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS portable/glibc.cpp)
file(READ portable/glibc.cpp stand_ins)
string(REGEX MATCHALL "( __wrap_|\nRDMASAN_IF_LOADED\\()[a-z0-9_]+" wraps "${stand_ins}")
list(TRANSFORM wraps REPLACE "^( __wrap_|\nRDMASAN_IF_LOADED\\()" "-Wl,--wrap=")

# --checks lifecycle gets a shim of its own, which exports nothing that has to do with memory.
add_library(rdmasan_preload MODULE ${memory_hooks})
add_library(rdmasan_lifecycle MODULE)
foreach(name preload lifecycle)
  target_link_libraries(rdmasan_${name} PRIVATE rdmasan_hooks rdmasan_shim)
  target_link_options(rdmasan_${name} PRIVATE -Wl,-z,defs,-z,now,--as-needed,--version-script=${version_script})
  # libgcc's unwinder is linked in and hidden, so that the program's exceptions never go through it.
  target_link_options(rdmasan_${name} PRIVATE ${wraps} -static-libgcc -Wl,--exclude-libs,ALL)
  set_target_properties(
    rdmasan_${name}
    PROPERTIES OUTPUT_NAME rdmasan-${name}
               LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/rdmasan
               LINK_DEPENDS ${version_script})
  install(TARGETS rdmasan_${name} DESTINATION lib/rdmasan)
endforeach()
