#pragma once

#include <map>
#include <span>
#include <vector>

#include "neuron/kernel/run.hpp"
#include "ref/loops/numbers.hpp"
#include "ref/loops/points.hpp"

namespace tilecheck::ref {

/// Every instance as the kernel is written, or with the iterations of one loop backwards.
std::vector<loops::Instance> program_order(const loops::LoopKernel& kernel,
                                           loops::Id reversed = loops::kNone);

/// The elements of each argument.
using KernelValues = std::map<loops::Id, std::vector<double>>;

/// Follows a run. A buffer's cells are its elements, or all its bytes if its bits matter.
class Watcher {
 public:
  virtual ~Watcher() = default;
  virtual void reads(loops::Instance /*instance*/, loops::Id /*buffer*/, const Ints& /*places*/,
                     std::span<const double> /*cells*/) {}
  /// Before `values` go to those places.
  virtual void writes(loops::Instance /*instance*/, loops::Id /*buffer*/, const Ints& /*places*/,
                      std::span<const double> /*cells*/, std::span<const double> /*values*/) {}
  /// The arguments of an activation function.
  virtual void activates(loops::Instance /*instance*/, loops::Function /*function*/,
                         std::span<const double> /*values*/) {}
};

struct Interpretation {
  /// Without it floats keep all of float64, so the difference from a usual run is what rounding
  /// did. A buffer whose bits matter cannot, and rounds the other way where that is nearly as near.
  bool rounds = true;
  std::vector<Watcher*> watchers{};
  /// Gets those of each gather and scatter.
  loops::IndexValues* indices = nullptr;
};

/// Thrown for an index of a gather or a scatter that is undefined or out of bounds.
struct BadIndex {
  loops::Instance instance;
  double index;
};

/// Runs every instance, one after another. Throws OutOfBounds and BadIndex.
KernelValues interpret(const loops::LoopKernel& kernel, const std::vector<loops::Instance>& order,
                       const Interpretation& how = {});

}  // namespace tilecheck::ref
