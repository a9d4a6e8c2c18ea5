#include "case/kernel_walk.hpp"

namespace tilecheck::loops {

void walk(const Kernel& kernel, const NestVisitor& visitor) {
  std::vector<Id> open;
  const auto go_to = [&](Id loop) {
    for (; !open.empty() && !kernel.encloses(open.back(), loop); open.pop_back())
      visitor.leave(open.back());
    const std::vector<Id> nest = kernel.nest_of(loop);
    while (open.size() < nest.size()) visitor.enter(open.emplace_back(nest[open.size()]));
  };
  for (Id id = 0; id < std::ssize(kernel.statements); ++id) {
    go_to(kernel.statements[id].loop);
    visitor.visit(id);
  }
  go_to(kNone);
}

}  // namespace tilecheck::loops
