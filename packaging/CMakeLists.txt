# The folders are fixed below the prefix, because the program finds its files from its own place.
install(TARGETS rdmasan DESTINATION bin)
install(FILES rdmasan.1 DESTINATION share/man/man1)
install(FILES completion.sh DESTINATION share/bash-completion/completions RENAME rdmasan)
install(FILES rdmasan.service DESTINATION lib/systemd/system)
install(FILES alerts.yml ../docs/report.schema.json DESTINATION share/rdmasan)
install(FILES ../README.md DESTINATION share/doc/rdmasan)
install(FILES ../LICENSE DESTINATION share/doc/rdmasan RENAME copyright)
install(DIRECTORY ../docs ../LICENSES DESTINATION share/doc/rdmasan)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The rdmasan project")
set(CPACK_PACKAGE_DESCRIPTION "Says which RDMA resource was never released, who made it, and where the release
is missing. It works on stock kernels and on unmodified programs.")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/bundle.cmake)
set(CPACK_PACKAGE_FILE_NAME rdmasan-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The shim opens libunwind itself, and `watch` runs modprobe.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libunwind8, kmod")
# Only the lab needs these, so a fleet can do without.
file(STRINGS ../scripts/packages.sh lab_packages REGEX "^lab_packages=")
string(REGEX REPLACE ".*\\((.*)\\)" "\\1" lab_packages "${lab_packages}")
file(STRINGS ${RDMASAN_CPU_DIR}/cpu_lab.hpp qemu REGEX "qemu_package = ")
string(REGEX MATCH "qemu-[a-z0-9-]+" qemu "${qemu}")
string(REPLACE " " ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS "${qemu} ${lab_packages}")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libdebuginfod1)

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_LICENSE "(BSD-2-Clause OR GPL-2.0-only) AND LicenseRef-bundled")
set(CPACK_RPM_PACKAGE_GROUP Development/Tools)
set(CPACK_RPM_PACKAGE_VENDOR ${CPACK_PACKAGE_CONTACT})
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
# The automatic lists would offer the bundled libraries to other packages. These are the ones that bundle.cmake leaves out.
set(CPACK_RPM_PACKAGE_AUTOREQPROV no)
execute_process(COMMAND getconf GNU_LIBC_VERSION OUTPUT_VARIABLE glibc)
string(REGEX MATCH "[0-9.]+" glibc "${glibc}")
string(REGEX MATCH "^[0-9]+" gcc ${CMAKE_CXX_COMPILER_VERSION})
set(CPACK_RPM_PACKAGE_REQUIRES "glibc >= ${glibc}, libstdc++ >= ${gcc}, libcrypto.so.3()(64bit), libz.so.1()(64bit), kmod")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    /usr/libexec /usr/lib/systemd /usr/lib/systemd/system /usr/share/man /usr/share/man/man1 /usr/share/bash-completion
    /usr/share/bash-completion/completions)
# The links by build id would clash with those of a package that has the same library, and stripping is done already.
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none\n%define __os_install_post %{nil}")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
