# One process runs all of these, as it first has to prepare the kernels' compiler.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tilecheck-metal-tests ${sources})
target_link_libraries(tilecheck-metal-tests PRIVATE tilecheck_metal tilecheck_metal_host tilecheck_api
                                                    tilecheck_internals GTest::gmock GTest::gtest_main)
target_compile_options(tilecheck-metal-tests PRIVATE -O0)
add_dependencies(tilecheck-tests tilecheck-metal-tests)
add_test(NAME Metal COMMAND tilecheck-metal-tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
