#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "case/case.hpp"
#include "core/dtype.hpp"

namespace tilecheck {

/// The values that a backend takes: all, unless it lists some.
template <class T>
struct Accepted {
  std::optional<std::vector<T>> listed{};

  /// Without a list, it still does not take this, which came after it was written.
  std::optional<T> unknown{};

  bool has(const T& value) const {
    return listed ? std::ranges::count(*listed, value) > 0 : value != unknown;
  }
  /// Keeps only what both take.
  void narrow_to(const Accepted& other) {
    if (!listed && other.listed) {
      listed = other.listed;
      if (unknown) std::erase(*listed, *unknown);
    }
    if (!unknown) unknown = other.unknown;
    if (listed) std::erase_if(*listed, [&](const T& value) { return !other.has(value); });
  }
};

namespace ref {
class Reference;
}

/// A kernel author's op, as generators and oracles see it.
struct OwnOp {
  /// The name of the executable that has it.
  std::string executable;
  std::function<bool(const Step& step, const Plan& plan, size_t index)> accepts;
  std::shared_ptr<const ref::Reference> reference;
};

/// The ops and forms of call that a backend knows of. One that was written before an op or a form
/// existed must never be sent it.
inline constexpr int64_t kLatestOpSet = 3;

/// What a backend says of itself. The defaults are the simulator's.
struct Capabilities {
  /// Another process: slow, with state of its own, and without schedules or counters.
  bool external = false;
  std::string name = "sim";
  std::string version{};
  /// What else a bug report should name, such as the compiler.
  std::vector<std::string> setup{};
  Arithmetic arithmetic = Arithmetic::float32;
  /// A new kind of call costs seconds of compiling, and a similar one next to nothing.
  bool compiles = false;
  /// It can tell quickly what a case would compile.
  bool previews = false;
  /// Its one chip, if it cannot be any. A case for another runs on it if its grids fit.
  std::optional<DeviceConfig> device{};
  int64_t op_set = kLatestOpSet;
  Accepted<Op> ops{};
  /// By name, the declared ops that it takes beside those.
  std::set<std::string> declared_ops{};
  /// It makes any call of TT-NN that a model has made.
  bool takes_recorded_calls = false;
  Accepted<DType> dtypes{};
  Accepted<Layout> layouts{};
  Accepted<Size2> tiles{};
  Accepted<BufferType> buffer_types{};
  Accepted<MemoryLayout> memory_layouts{};
  /// A kernel author's op, which is then the one device op in `ops`.
  std::shared_ptr<const OwnOp> own_op{};

  /// Our own simulator with our own ops, which takes everything and keeps to budgets.
  bool is_ours() const { return !external && !own_op; }
  /// For code that was written before `int8` and ND shards. Those that it lists, it still takes.
  void keep_to_first_types();
  bool shards() const;
  bool takes(Op op) const;
  /// Whether calls of the op may use all that its row offers.
  bool takes_every_form(Op op) const;
  DTypeSet usable_dtypes() const;
  /// The first thing in the case that the backend does not take, such as "dtype uint8".
  std::optional<std::string> lack(const Case& test_case) const;

  /// What `version` is the version of. `metal` is TT-NN on a chip of ours.
  std::string library() const { return name == "metal" ? "ttnn" : name; }
};

}  // namespace tilecheck
