#pragma once

#include "case/declaration.hpp"
#include "properties/ops/oracles.hpp"
#include "ref/ops/reference.hpp"

/// Judging an op that only its declaration knows.
namespace tilecheck {

struct DeclaredExpectation {
  /// One for each result, or none if the call cannot be judged by a reference.
  std::vector<ref::Expected> expected{};
  /// The results, in the dtypes that they are compared in.
  std::vector<HostTensor> got{};
  /// Why there is nothing to compare them with.
  std::string doubt{};
  /// For a result that is wrong, which side the library's golden function takes.
  std::string golden_says{};
  /// The results are right, and the golden function's are not.
  std::optional<Finding> wrong_golden{};
};

DeclaredExpectation expect_declared(const Step& step, HostTensors inputs, HostTensors results,
                                    Arithmetic arithmetic);
/// The bounds that a result of the inputs' own dtype finally gets. Empty if there are none.
std::vector<ref::Expected> declared_bounds(const Step& step, HostTensors inputs,
                                           Arithmetic arithmetic);

struct DeclaredTwin {
  const char* name;
  const char* condition;
  Case test_case;
  /// Other shards may add in another order.
  bool may_round_otherwise = false;
};

/// Other ways to make one call of the case.
std::vector<DeclaredTwin> twins_of_call(const OpCase& test_case, const Step& call);
/// Runs the calls that have no reference again in other ways, and clears their doubts.
void judge_by_twins(const Case& test_case, const Run& first, Backend& backend, Verdict& verdict);

/// How a twin's result may differ from the first: by this much of its own size and of a typical
/// element's.
double twin_tolerance(const Declaration& declaration, DType dtype);

}  // namespace tilecheck
