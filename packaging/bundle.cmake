# CPack runs this on the staged files. Other distributions have other versions of most of the libraries that rdmasan
# links to, so the tarball and the RPM get copies of the build host's. The Debian package depends on them instead.
cmake_minimum_required(VERSION 3.25)
if(CPACK_GENERATOR STREQUAL DEB)
  return()
endif()

# These have the same name in every current distribution, and libraries that are opened later may need the host's.
set(from_the_host "^(ld-linux.*|libc|libm|libstdc\\+\\+|libgcc_s|libcrypto|libz)\\.so")

find_program(patchelf patchelf REQUIRED)
set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
set(folder ${prefix}/lib/rdmasan/bundled)
file(GLOB programs ${prefix}/bin/* ${prefix}/libexec/rdmasan/*)
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES ${from_the_host})

# Copies the copyright file of the Debian package that holds the library, which also says where its source is.
function(copy_licence library)
  file(REAL_PATH ${library} file)
  string(REGEX REPLACE "^/usr" "*" pattern ${file})  # dpkg may know it by its name in /lib
  execute_process(COMMAND dpkg-query --search ${pattern} OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" owner "${owner}")
  if(owner AND EXISTS /usr/share/doc/${owner}/copyright)
    file(MAKE_DIRECTORY ${prefix}/share/doc/rdmasan/bundled)
    file(COPY_FILE /usr/share/doc/${owner}/copyright ${prefix}/share/doc/rdmasan/bundled/${owner}.copyright)
  else()
    message(WARNING "The licence of ${library} was not found. Add it before you pass the package on.")
  endif()
endfunction()

file(MAKE_DIRECTORY ${folder})
foreach(library ${libraries})
  cmake_path(GET library FILENAME name)
  file(COPY_FILE ${library} ${folder}/${name})
  copy_licence(${library})
endforeach()

# An RPATH, unlike a RUNPATH, also serves the libraries' own needs, and it wins over a cluster's LD_LIBRARY_PATH.
# No traced program inherits it.
foreach(program ${programs})
  cmake_path(GET program PARENT_PATH place)
  file(RELATIVE_PATH way ${place} ${folder})
  execute_process(COMMAND ${patchelf} --force-rpath --set-rpath "$ORIGIN/${way}" ${program} COMMAND_ERROR_IS_FATAL ANY)
endforeach()
