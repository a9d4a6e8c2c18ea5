#pragma once

#include "case/kernel.hpp"

namespace tilecheck::loops {

/// Walks the nest in the order of its text.
struct NestVisitor {
  std::function<void(Id loop)> enter;
  std::function<void(Id statement)> visit;
  std::function<void(Id loop)> leave;
};
void walk(const Kernel& kernel, const NestVisitor& visitor);

}  // namespace tilecheck::loops
