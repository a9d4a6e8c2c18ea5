# find_package(tilecheck) gives tilecheck::api. The other imported targets are internal.

include(CMakeFindDependencyMacro)
find_dependency(fmt)
find_dependency(rapidcheck)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/tilecheck-targets.cmake)
