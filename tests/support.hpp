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

/// For a test that adds ops to the registry, which cannot lose them again.
inline void in_a_process_of_its_own(void (*test)()) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(
      {
        test();
        const testing::TestResult& result =
            *testing::UnitTest::GetInstance()->current_test_info()->result();
        for (int i = 0; i < result.total_part_count(); ++i)
          std::cerr << result.GetTestPartResult(i);
        std::exit(testing::Test::HasFailure() ? 1 : 0);
      },
      testing::ExitedWithCode(0), "");
}

/// "pass", "refused", or the finding's signature.
inline std::string outcome(const Verdict& verdict) {
  return verdict.finding ? verdict.finding->signature() : std::string(verdict.word());
}

}  // namespace tilecheck
