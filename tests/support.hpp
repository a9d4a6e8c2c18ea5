#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "backend/choice.hpp"
#include "case/case_file.hpp"
#include "case/signature.hpp"
#include "properties/engine/judge.hpp"

// The tests run from the top of the checkout.
namespace tilecheck {

using ::testing::HasSubstr;

/// A case from the inside of its "steps" list.
inline Case case_of(const std::string& steps, const std::string& device = "{}") {
  return parse_case(R"({"device": )" + device + R"(, "steps": [)" + steps + "]}");
}

inline Op op_named(const std::string& name) { return parse_name<Op>(name, "op", "test"); }

inline Verdict simulate(const Case& test_case, Faults faults = {}) {
  return judge(test_case, *make_simulator(faults), {.keep_values = true});
}

/// "pass", "refused", or the finding's signature.
inline std::string outcome(const Verdict& verdict) {
  return verdict.finding ? verdict.finding->signature() : std::string(verdict.word());
}

}  // namespace tilecheck
