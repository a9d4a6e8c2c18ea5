#pragma once

#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "backend/choice.hpp"
#include "core/child_process.hpp"
#include "core/files.hpp"
#include "neuron/kernel/call.hpp"
#include "neuron/kernel/kernel.hpp"

namespace tilecheck {

inline constexpr double kDefaultTraceSeconds = 300;

struct TracedOutput {
  loops::Id buffer;
  /// In which the kernel returns it.
  Shape shape;
};

struct ReferenceDifference {
  Finding finding;
  size_t output = 0;
  /// The first that is wrong.
  std::optional<int64_t> element{};
};

struct ReferenceComparison {
  std::vector<ReferenceDifference> differences;
  std::vector<Finding> warnings;
  /// The largest relative error, and the largest that was allowed.
  double error = 0;
  double tolerance = 0;
  bool is_reference_finite = true;
};

struct TracedCall {
  /// With the call and its kernel.
  Case test_case;
  /// The buffer of each argument that is a tensor, by its position.
  std::map<int64_t, loops::Id> inputs{};
  std::vector<TracedOutput> outputs{};
  std::vector<std::string> notes{};
  /// A fixed one, for those who compare the outputs by themselves.
  double tolerance = 0;
  std::optional<ReferenceComparison> comparison{};
};

struct TraceStopped : std::runtime_error {
  enum class Cause : uint8_t {
    /// It needs something that we do not have.
    error,
    /// The command line is wrong, or the reference, or a file that cannot be imported.
    invalid,
    /// The kernel turns down its arguments with an `assert` or a `raise` of its own.
    rejected,
    /// The kernel breaks a rule of NKI, or of Python, on these arguments.
    broken,
  };

  explicit TraceStopped(const std::string& reason, Cause why = Cause::error, std::string place = "",
                        int64_t line_number = 0)
      : std::runtime_error(reason), cause(why), source(std::move(place)), line(line_number) {}

  Cause cause;
  /// "file:line", or empty.
  std::string source;
  int64_t line;
};

/// The Python process that runs the user's files. It starts when it is first needed, and serves any
/// number of calls. src/python/tilecheck/_nki/__main__.py is its other end. Calls throw
/// TraceStopped.
class NkiTracer {
 public:
  /// The value that a kernel leaves in a buffer of one element, unless that is undefined.
  using Probe = std::function<std::optional<int64_t>(const loops::LoopKernel&, loops::Id buffer)>;

  explicit NkiTracer(BackendChoice choice) : choice_(std::move(choice)) {}

  /// `probe` serves control flow that depends on data, and gets the kernel as far as it is traced.
  TracedCall trace(const std::shared_ptr<const loops::NkiCall>& call, uint64_t seed,
                   const Probe& probe);
  /// Hands over "arg0", "out0", "unrounded0" and so on, for the next comparison.
  void give(const std::string& name, const HostTensor& values);
  /// Runs the reference of the last call. Nothing if it needs the unrounded outputs too.
  std::optional<ReferenceComparison> compare(bool has_unrounded);

  bool has_faults() const { return !choice_.faults.empty(); }

 private:
  Json exchange(const Json& request);
  const std::string& folder();
  loops::LoopKernel read_kernel(const std::string& name);

  BackendChoice choice_;
  std::optional<TemporaryFolder> folder_;
  std::optional<ChildProcess> child_;
  /// A search would otherwise repeat what the user's code prints, for every case.
  std::string last_printed_;
};

}  // namespace tilecheck
