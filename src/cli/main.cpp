#include <malloc.h>

#include "cli/arguments.hpp"

int main(int argc, char** argv) {
#ifdef __GLIBC__
  // By default each large tensor gets fresh pages, whose faults take 40% of a large case's time.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
#endif
  return tilecheck::run_command_line(argc, argv);
}
