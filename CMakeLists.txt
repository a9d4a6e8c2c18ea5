cmake_minimum_required(VERSION 3.25)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pyproject.toml)
project(tilecheck VERSION ${version} LANGUAGES CXX)

option(TILECHECK_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TILECHECK_INSTALL "Add the rules for cmake --install" ${PROJECT_IS_TOP_LEVEL})
option(TILECHECK_FUZZ "Build with ASan and UBSan, and the libFuzzer targets (needs Clang)" OFF)
option(TILECHECK_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  option(CMAKE_UNITY_BUILD "Compile each layer as one unit" ON)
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
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow
                    -Wno-missing-field-initializers)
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

# Loop kernels have their own Buffer, Index and so on, and use them unqualified. So in a unity build
# their files make a unit apart from the rest of a target. So do the report's, to share out the work.
function(tilecheck_units target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${source})
    if(path MATCHES "/loop|^src/(case|cli/[a-z]+)/(kernel[_.]|nki_s)")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP loops)
    elseif(path MATCHES "^src/cli/report")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP report)
    else()
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP steps)
    endif()
  endforeach()
endfunction()

# tilecheck_layer(NAME FOLDERS... [USES layers...] [LIBRARIES libraries...] [HEADERS header-only...])
# tests/layering_test.cpp holds each folder to the includes that its layer may have.
function(tilecheck_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LIBRARIES;HEADERS")
  list(TRANSFORM arg_UNPARSED_ARGUMENTS APPEND "/*.cpp")
  file(GLOB sources CONFIGURE_DEPENDS ${arg_UNPARSED_ARGUMENTS})
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  list(TRANSFORM arg_USES PREPEND tilecheck_)
  add_library(tilecheck_${name} STATIC ${sources})
  tilecheck_units(tilecheck_${name})
  target_include_directories(tilecheck_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>
                                                      $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_link_libraries(tilecheck_${name} PUBLIC ${fmt_library} ${arg_USES} ${arg_LIBRARIES}
                                                 $<BUILD_INTERFACE:${arg_HEADERS}>)
  set_target_properties(tilecheck_${name} PROPERTIES EXPORT_NAME ${name})
  set(layers ${layers} tilecheck_${name} PARENT_SCOPE)
endfunction()

set(layers)
tilecheck_layer(core src/core)
tilecheck_layer(case src/case USES core HEADERS nlohmann_json::nlohmann_json)
tilecheck_layer(faults src/faults USES core)
tilecheck_layer(tensor src/tensor USES case faults)
tilecheck_layer(device src/device USES tensor)
tilecheck_layer(ops src/ops USES device)
tilecheck_layer(loops src/loops USES case faults)
tilecheck_layer(backend src/backend USES ops loops)
tilecheck_layer(ref ref USES case HEADERS Eigen3::Eigen)
tilecheck_layer(search properties/generate properties/oracles properties/shrink USES ref)
tilecheck_layer(properties properties properties/campaign USES search backend
                LIBRARIES rapidcheck Threads::Threads)
tilecheck_layer(cli src/cli src/cli/campaign src/cli/nki src/cli/output src/cli/report
                USES properties HEADERS CLI11::CLI11)
tilecheck_layer(api src/api USES cli)
target_include_directories(tilecheck_api INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src/api>)
target_compile_features(tilecheck_api PUBLIC cxx_std_20)
add_library(tilecheck::api ALIAS tilecheck_api)
set_source_files_properties(src/cli/command_line.cpp PROPERTIES COMPILE_DEFINITIONS
                            TILECHECK_VERSION="${PROJECT_VERSION}")

add_executable(tilecheck src/cli/main.cpp)
target_link_libraries(tilecheck PRIVATE tilecheck_cli)

# The command finds its files beside itself, here as in an install, so it holds no path.
set(shared ${PROJECT_BINARY_DIR}/share/tilecheck)
file(MAKE_DIRECTORY ${shared})
foreach(folder corpus fuzz/replies src/python)
  cmake_path(GET folder FILENAME name)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${shared}/${name} SYMBOLIC)
endforeach()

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
