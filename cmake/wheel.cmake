# What a wheel holds besides the Python package. pip lays it out as `cmake --install` would.

include(${CMAKE_CURRENT_LIST_DIR}/shared_files.cmake)

target_link_options(tilecheck PRIVATE -static-libstdc++ -static-libgcc)
if(TARGET tilecheck-instrumented)
  target_link_options(tilecheck-instrumented PRIVATE -static-libstdc++ -static-libgcc)
endif()
install(TARGETS tilecheck DESTINATION ${SKBUILD_SCRIPTS_DIR})
tilecheck_install_shared_files(${SKBUILD_DATA_DIR}/share/tilecheck)
