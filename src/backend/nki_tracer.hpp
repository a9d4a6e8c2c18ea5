#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "backend/choice.hpp"
#include "case/case.hpp"
#include "case/json.hpp"
#include "core/child_process.hpp"
#include "core/files.hpp"
#include "core/finding.hpp"

namespace tilecheck {

inline constexpr double kDefaultTraceSeconds = 300;

struct TracedKernel {
  Case test_case;
  /// The buffer of each argument that is a tensor, by its position.
  std::map<int64_t, std::string> inputs;
  /// Each buffer, with the shape in which the kernel returns it.
  std::vector<std::pair<std::string, Shape>> outputs;
  std::vector<std::string> notes;
  double tolerance = 0;
};

struct ReferenceComparison {
  std::vector<Finding> findings;
  double largest_error = 0;
};

/// The user's code is wrong, or else needs something that we do not have.
struct TraceStopped : std::runtime_error {
  explicit TraceStopped(const std::string& reason, bool invalid = false, std::string place = "",
                        int64_t line_number = 0)
      : std::runtime_error(reason),
        is_invalid(invalid),
        source(std::move(place)),
        line(line_number) {}

  bool is_invalid;
  /// "file:line", or empty.
  std::string source;
  int64_t line;
};

/// The Python process that runs the user's files. src/python/tilecheck/_nki/__main__.py is its
/// other end. Both calls throw TraceStopped.
class NkiTracer {
 public:
  explicit NkiTracer(const BackendChoice& choice);
  /// `request` has the "kernel", the "seed" and the other options of `tilecheck nki`.
  TracedKernel trace(Json request);
  /// Runs the reference on the files `arg0.npy`… in `folder`, and compares with `out0.npy`….
  ReferenceComparison compare();
  const std::string& folder() const { return folder_.path(); }

 private:
  std::string exchange(const std::string& request);

  const BackendChoice& choice_;
  TemporaryFolder folder_{"tilecheck-nki"};
  ChildProcess child_;
};

}  // namespace tilecheck
