# find_package(tilecheck) gives tilecheck::api.

include(CMakeFindDependencyMacro)
find_dependency(fmt)
find_dependency(rapidcheck)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/tilecheck-targets.cmake)
