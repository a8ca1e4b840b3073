pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET libbpf>=1.1)
find_program(RDMASAN_CLANG clang REQUIRED)
find_program(RDMASAN_BPFTOOL bpftool PATHS /usr/sbin REQUIRED)

set(bpf_flags -target bpf -mcpu=v3 -I${PROJECT_SOURCE_DIR}/src -I${RDMASAN_CPU_DIR}
              -I${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE} --sysroot=${CMAKE_SYSROOT}/)
string(JOIN "\n" bpf_flag_lines ${bpf_flags})
file(WRITE ${PROJECT_BINARY_DIR}/bpf/compile_flags.txt "${bpf_flag_lines}\n")  # for clang-tidy

# Linking through bpftool drops the DWARF and keeps the BTF.
foreach(name watch peek attach)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/bpf/${name}.bpf.c)
  set(skeleton ${CMAKE_CURRENT_BINARY_DIR}/${name}.skel.h)
  add_custom_command(
    OUTPUT ${skeleton}
    COMMAND ${RDMASAN_CLANG} ${bpf_flags} -g -O2 -Wall $<$<BOOL:${RDMASAN_WERROR}>:-Werror> -MD -MF ${name}.d
            -MT ${skeleton} -c ${source} -o ${name}.full.o
    COMMAND ${RDMASAN_BPFTOOL} gen object ${name}.bpf.o ${name}.full.o
    COMMAND ${RDMASAN_BPFTOOL} gen skeleton ${name}.bpf.o name ${name}_bpf > ${skeleton}
    DEPENDS ${source}
    DEPFILE ${name}.d
    COMMAND_EXPAND_LISTS)
  list(APPEND skeletons ${skeleton})
endforeach()

rdmasan_library(kernel rdmasan_explain rdmasan_symbols rdmasan_rdma PkgConfig::libbpf)
target_sources(rdmasan_kernel PRIVATE ${skeletons})
target_include_directories(rdmasan_kernel SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
add_custom_target(skeleton DEPENDS ${skeletons})  # all that clang-tidy needs built
add_dependencies(rdmasan_kernel skeleton)
