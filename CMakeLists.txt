cmake_minimum_required(VERSION 3.25)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pyproject.toml)
project(tilecheck VERSION ${version} LANGUAGES CXX)

option(TILECHECK_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TILECHECK_INSTALL "Add the rules for cmake --install" ${PROJECT_IS_TOP_LEVEL})
option(TILECHECK_FUZZ "Build with ASan and UBSan, and the libFuzzer targets (needs Clang)" OFF)
option(TILECHECK_WARNINGS "Ask for warnings and check format strings, which slows the build" ${TILECHECK_FUZZ})
option(TILECHECK_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  option(CMAKE_UNITY_BUILD "Compile the sources as a few large units" ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

include(cmake/dependencies.cmake)

# Fused multiply-adds would make results differ between compilers and processors.
add_compile_options(-ffp-contract=off -fno-math-errno)
if(TILECHECK_WARNINGS OR TILECHECK_WERROR)
  add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
else()
  # Checking format strings is slow too. A wrong one then throws when it is used.
  add_compile_definitions(FMT_CONSTEVAL=)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # Up to 1 GB, the compiler spends no time on collecting its garbage.
  add_compile_options(--param=ggc-min-heapsize=1000000)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # These go off wrongly inside the standard library and fmt.
  add_compile_options(-Wno-restrict -Wno-stringop-overflow -Wno-array-bounds
                      -Wno-maybe-uninitialized)
endif()
if(CMAKE_UNITY_BUILD)
  # What is shipped should not hold the checkout's path, as source locations otherwise would.
  add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
endif()
if(TILECHECK_WERROR)
  add_compile_options(-Werror)
endif()
if(TILECHECK_FUZZ)
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
                      -fno-sanitize-coverage=trace-cmp)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

# These go with the device and not with the ops, whose blocks `fuzz` counts at a price for each.
set(element_loops lane_math.cpp lines.cpp loader.cpp storer.cpp view.cpp)
list(TRANSFORM element_loops PREPEND ${PROJECT_SOURCE_DIR}/src/tensix/ops/)

# tilecheck_unit(NAME LEVEL FOLDER...) compiles folders together, as one unit in a unity build. They
# then share the cost of headers and templates. Code that few cases run gets a lower optimisation LEVEL.
# tests/layering_test.cpp holds each folder to the includes that it may have.
function(tilecheck_unit name level)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  list(REMOVE_ITEM sources ${PROJECT_SOURCE_DIR}/src/cli/main.cpp ${element_loops})
  add_library(tilecheck_${name} OBJECT ${sources})
  set_target_properties(tilecheck_${name} PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(tilecheck_${name} PRIVATE tilecheck_internals CLI11::CLI11 Eigen3::Eigen)
  if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT TILECHECK_FUZZ)
    target_compile_options(tilecheck_${name} PRIVATE ${level})
  endif()
  set(objects ${objects} $<TARGET_OBJECTS:tilecheck_${name}> PARENT_SCOPE)
endfunction()

# What code needs that includes the internal headers.
add_library(tilecheck_internals INTERFACE)
target_include_directories(tilecheck_internals INTERFACE src . ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(tilecheck_internals INTERFACE ${fmt_library} nlohmann_json::nlohmann_json rapidcheck)

# The linker keeps the first copy of each template that it meets, so the optimised parts come first.
tilecheck_unit(device -O3 src/tensix/tensor src/tensix/device src/faults src/faults/variants)
target_sources(tilecheck_device PRIVATE ${element_loops})
tilecheck_unit(programs -O3 src/tensix/ops src/neuron/schedule)
tilecheck_unit(reference -O3 ref/ops)
tilecheck_unit(case "-O2;-ftree-vectorize" src/core src/case)
tilecheck_unit(ops "-O2;-ftree-vectorize" properties/ops)
tilecheck_unit(neuron -O3 src/neuron/kernel src/neuron/engines ref/loops)
tilecheck_unit(search -O1 properties/loops properties/nki properties/engine properties src/backend src/model)
tilecheck_unit(command -O0 src/campaign src/report src/report/html src/cli src/api)
target_compile_definitions(tilecheck_command PRIVATE TILECHECK_VERSION="${PROJECT_VERSION}")
add_library(tilecheck_api STATIC ${objects})

file(READ src/report/html/page.css style)
file(CONFIGURE OUTPUT generated/report/html/page.css.inc CONTENT "R\"css(@style@)css\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/report/html/page.css)

set_target_properties(tilecheck_api PROPERTIES EXPORT_NAME api OUTPUT_NAME tilecheck)
target_link_libraries(tilecheck_api PUBLIC ${fmt_library} rapidcheck Threads::Threads)
target_include_directories(tilecheck_api INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>
                                                   $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src/api>)
target_compile_features(tilecheck_api PUBLIC cxx_std_20)
add_library(tilecheck::api ALIAS tilecheck_api)

add_executable(tilecheck ${objects} src/cli/main.cpp)
target_link_libraries(tilecheck PRIVATE tilecheck_internals Threads::Threads)
# `./run install` builds only the command, and installs the library too.
add_dependencies(tilecheck tilecheck_api)

# `fuzz` runs in a copy of the command whose code under test counts its edges. The planted faults'
# variants are left out, as their conditions would lead the fuzzer to them.
if(NOT TILECHECK_FUZZ AND CMAKE_BUILD_TYPE STREQUAL Release AND (PROJECT_IS_TOP_LEVEL OR SKBUILD))
  list(REMOVE_ITEM objects $<TARGET_OBJECTS:tilecheck_programs>)
  tilecheck_unit(counting "-O2;-fsanitize-coverage=trace-pc" src/tensix/ops src/neuron/schedule)
  add_executable(tilecheck-instrumented ${objects} src/cli/main.cpp)
  target_link_libraries(tilecheck-instrumented PRIVATE tilecheck_internals Threads::Threads)
  add_dependencies(tilecheck tilecheck-instrumented)
endif()

# The command finds its files beside itself, here as in an install, so it holds no path.
set(shared ${PROJECT_BINARY_DIR}/share/tilecheck)
file(MAKE_DIRECTORY ${shared})
foreach(folder corpus known fuzz/replies src/python src/tensix/metal/runtime)
  cmake_path(GET folder FILENAME name)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${shared}/${name} SYMBOLIC)
endforeach()

include(cmake/chip.cmake)
if(TILECHECK_FUZZ)
  add_subdirectory(fuzz)
endif()
if(SKBUILD)
  include(cmake/wheel.cmake)
elseif(TILECHECK_INSTALL)
  include(cmake/install.cmake)
endif()
if(TILECHECK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
