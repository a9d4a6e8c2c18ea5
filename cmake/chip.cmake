# The chip that TT-Metalium loads, and the small library that is preloaded to bring the two together.

find_library(DW_LIBRARY dw)
find_library(ELF_LIBRARY elf)
find_path(DW_INCLUDE_DIR elfutils/libdw.h)
if(NOT DW_LIBRARY OR NOT ELF_LIBRARY OR NOT DW_INCLUDE_DIR)
  message(STATUS "Building without the chip for `tilecheck metal`, which needs libdw-dev")
  return()
endif()

# These live in another program's process, so they export nothing but their entry points.
function(tilecheck_guest target)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD_BATCH_SIZE 0
                        LIBRARY_OUTPUT_DIRECTORY ${shared})
  target_include_directories(${target} PRIVATE src ${DW_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE fmt::fmt-header-only nlohmann_json::nlohmann_json)
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS src/tensix/metal/*.cpp)
add_library(tilecheck_metal OBJECT ${sources})
tilecheck_guest(tilecheck_metal)
target_link_libraries(tilecheck_metal PUBLIC ${DW_LIBRARY} ${ELF_LIBRARY})

file(GLOB sources CONFIGURE_DEPENDS src/tensix/metal/host/*.cpp)
add_library(tilecheck_metal_host OBJECT ${sources})
tilecheck_guest(tilecheck_metal_host)
target_compile_options(tilecheck_metal_host PRIVATE -O1)

add_library(tilecheck-chip MODULE src/core/child_process.cpp src/core/error.cpp src/core/files.cpp
                                  src/core/last_words.cpp src/core/names.cpp)
tilecheck_guest(tilecheck-chip)
target_compile_options(tilecheck-chip PRIVATE -O1)
target_link_libraries(tilecheck-chip PRIVATE tilecheck_metal tilecheck_metal_host Threads::Threads)
file(CONFIGURE OUTPUT chip.map CONTENT "{ global: libttsim_*; tilecheck_chip_*; local: *; };\n")
target_link_options(tilecheck-chip PRIVATE -static-libstdc++ -static-libgcc
                    LINKER:--version-script=${PROJECT_BINARY_DIR}/chip.map)

add_library(tilecheck-preload MODULE src/tensix/metal/preload/preload.cpp)
tilecheck_guest(tilecheck-preload)
target_link_libraries(tilecheck-preload PRIVATE ${CMAKE_DL_LIBS})
target_link_options(tilecheck-preload PRIVATE LINKER:--as-needed)

# A sanitized library cannot be loaded into a program that is not.
if(NOT TILECHECK_FUZZ)
  add_dependencies(tilecheck tilecheck-chip tilecheck-preload)
endif()
