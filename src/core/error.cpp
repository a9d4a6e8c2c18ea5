#include "core/error.hpp"

#include <fmt/format.h>

#include <cstdlib>

namespace tilecheck {

void broken_invariant(const char* what, std::source_location where) {
  fmt::print(stderr, "tilecheck has a bug: expected that {} ({}:{})\n", what, where.file_name(),
             where.line());
  std::abort();
}

}  // namespace tilecheck
