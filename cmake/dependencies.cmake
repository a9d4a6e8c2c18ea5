# The libraries that tilecheck is built from. One error names all that are missing.

set(missing)
macro(tilecheck_find package debian_package)
  find_package(${package} QUIET NO_MODULE)
  if(NOT ${package}_FOUND)
    list(APPEND missing ${debian_package})
  endif()
endmacro()

tilecheck_find(CLI11 libcli11-dev)
tilecheck_find(Eigen3 libeigen3-dev)
tilecheck_find(fmt libfmt-dev)
tilecheck_find(nlohmann_json nlohmann-json3-dev)
tilecheck_find(rapidcheck librapidcheck-dev)
if(missing)
  list(JOIN missing " " missing)
  message(FATAL_ERROR "tilecheck needs libraries that CMake cannot find. On Debian or Ubuntu:\n"
                      "  sudo apt-get install ${missing}\n"
                      "Elsewhere, install the same libraries and name their prefix in "
                      "CMAKE_PREFIX_PATH.")
endif()
find_package(Threads REQUIRED)

if(SKBUILD)
  # A wheel must run where fmt is not installed.
  set(fmt_library fmt::fmt-header-only)
else()
  set(fmt_library fmt::fmt)
endif()
