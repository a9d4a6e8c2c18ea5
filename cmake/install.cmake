# `cmake --install`, in three components: command, fuzzers and library.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(${CMAKE_CURRENT_LIST_DIR}/shared_files.cmake)

# bin, share and libexec are fixed, as the command finds the last two from the first.
install(TARGETS tilecheck DESTINATION bin COMPONENT command)
tilecheck_install_shared_files(share/tilecheck)
install(FILES LICENSE DESTINATION share/doc/tilecheck COMPONENT command)

# The fuzzers need another compiler and sanitizers, so they come from a build of their own.
if(TILECHECK_FUZZ)
  set(fuzzers_dir ${PROJECT_BINARY_DIR})
else()
  set(TILECHECK_FUZZERS_DIR ${PROJECT_SOURCE_DIR}/build/fuzz CACHE PATH
      "The build whose fuzzers are installed with the command")
  set(fuzzers_dir ${TILECHECK_FUZZERS_DIR})
endif()
install(CODE "file(GLOB programs [[${fuzzers_dir}/tilecheck-fuzz-*]])" COMPONENT fuzzers)
install(CODE [[
  if(programs)
    file(INSTALL ${programs} DESTINATION "${CMAKE_INSTALL_PREFIX}/libexec/tilecheck" TYPE PROGRAM)
  else()
    message(STATUS "Not installing the fuzzers: `./run build-fuzzers` builds them")
  endif()]] COMPONENT fuzzers)

if(TILECHECK_FUZZ)
  # Sanitized libraries would not link into a user's program.
  return()
endif()

set(headers ${CMAKE_INSTALL_INCLUDEDIR}/tilecheck)
install(DIRECTORY src/api/tilecheck/ DESTINATION ${headers} COMPONENT library)
install(DIRECTORY src/core src/case src/faults src/tensix src/api
        DESTINATION ${headers}/internal COMPONENT library FILES_MATCHING PATTERN *.hpp)
install(TARGETS tilecheck_api EXPORT tilecheck-targets
        ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/tilecheck COMPONENT library
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} ${headers}/internal)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/tilecheck)
install(EXPORT tilecheck-targets NAMESPACE tilecheck:: DESTINATION ${package} COMPONENT library)
write_basic_package_version_file(cmake/tilecheck-config-version.cmake
                                 COMPATIBILITY SameMinorVersion)
install(FILES cmake/tilecheck-config.cmake ${PROJECT_BINARY_DIR}/cmake/tilecheck-config-version.cmake
        DESTINATION ${package} COMPONENT library)
