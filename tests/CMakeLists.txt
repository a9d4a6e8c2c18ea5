find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tilecheck-tests ${sources})
set_target_properties(tilecheck-tests PROPERTIES UNITY_BUILD_BATCH_SIZE 9)
target_link_libraries(tilecheck-tests PRIVATE tilecheck_api tilecheck_internals GTest::gmock GTest::gtest_main)
add_dependencies(tilecheck-tests tilecheck)
# Optimising the tests' own code would take longer than running it.
target_compile_options(tilecheck-tests PRIVATE -O0)
gtest_discover_tests(tilecheck-tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                     WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

# The worked example of docs/kernels.md, as it is and with one mistake made in it.
set(example ${PROJECT_SOURCE_DIR}/docs/examples/reverse_rows.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${example})
function(add_example name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE tilecheck::api)
  target_compile_options(${name} PRIVATE -O0)
  add_dependencies(tilecheck-tests ${name})
endfunction()
function(add_slip name right wrong)
  file(READ ${example} text)
  string(REPLACE "${right}" "${wrong}" text "${text}")
  file(GENERATE OUTPUT ${name}.cpp CONTENT "${text}")
  add_example(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
endfunction()
add_example(reverse-rows ${example})
add_slip(reverse-rows-no-barrier "kernel.read_barrier()" "")
add_slip(reverse-rows-plain-copy "reverse_copy" "copy")
add_example(pick-column custom_ops/pick_column.cpp)
# Programs written against a release. They must build as they are, so never edit them.
add_example(released-example released/reverse_rows.cpp released/step_members.cpp)

add_subdirectory(bench)
if(TARGET tilecheck_metal)
  add_subdirectory(metal)
endif()
