find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tilecheck-tests ${sources})
target_link_libraries(tilecheck-tests PRIVATE tilecheck_properties GTest::gmock GTest::gtest_main)
add_dependencies(tilecheck-tests tilecheck)
# Optimising the tests' own code would take longer than running it.
target_compile_options(tilecheck-tests PRIVATE -O0)
gtest_discover_tests(tilecheck-tests DISCOVERY_MODE PRE_TEST WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
