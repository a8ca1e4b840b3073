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
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The shim opens libunwind itself, and `watch` runs modprobe.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libunwind8, kmod")
# Only the lab needs these, so a fleet can do without.
file(STRINGS ../scripts/packages.sh lab_packages REGEX "^lab_packages=")
string(REGEX REPLACE ".*\\((.*)\\)" "\\1" lab_packages "${lab_packages}")
string(REPLACE " " ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS "${lab_packages}")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libdebuginfod1)
include(CPack)
