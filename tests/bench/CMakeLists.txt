find_package(benchmark QUIET)
if(benchmark_FOUND)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(tilecheck-bench ${sources})
  target_link_libraries(tilecheck-bench PRIVATE tilecheck_api tilecheck_internals benchmark::benchmark_main)
  target_compile_definitions(tilecheck-bench PRIVATE
                             TILECHECK_LARGE_CASES="${PROJECT_SOURCE_DIR}/tests/large")
endif()
