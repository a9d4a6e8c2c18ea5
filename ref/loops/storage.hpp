#pragma once

#include <map>
#include <vector>

#include "ref/loops/interpreter.hpp"

namespace tilecheck::ref {

using Values = std::vector<double>;

bool has_undefined(const Values& values);
void replace_unwritten(Values& values, double replacement);

/// A buffer has one array for each trip through its scope, kept until that trip's last access.
///
/// An array holds the elements' values. But a buffer that is viewed as another dtype is kept as
/// bytes, and so is any that such bits are copied to or from.
class Storage {
 public:
  Storage(const loops::LoopKernel& kernel, const Interpretation& how);

  /// Each access of each instance must call one of these once, apart from `peek`. With `as_bits`
  /// the values are those of the cells.
  Values read(loops::Instance instance, const LoopValues& loops, const loops::Access& access,
              const Ints& elements, bool as_bits = false);
  Values peek(loops::Instance instance, const LoopValues& loops, const loops::Access& access,
              const Ints& elements, bool as_bits = false);
  void write(loops::Instance instance, const LoopValues& loops, const loops::Access& access,
             const Ints& elements, Values values, bool as_bits = false);

  KernelValues arguments() &&;

 private:
  struct Array {
    Values cells;
    int64_t accesses_left = 0;
  };

  Array& array_of(loops::Id buffer, const LoopValues& loops);
  void count_access(loops::Id buffer, const LoopValues& loops);
  void convert(Values& values, loops::Type type, bool is_bytes) const;

  const loops::LoopKernel& kernel_;
  const Interpretation& how_;
  std::vector<bool> is_bytes_;
  Ints accesses_;
  std::map<std::pair<loops::Id, int64_t>, Array> arrays_;
};

}  // namespace tilecheck::ref
