// A row that is added at run time gets all that a built-in one has.

#include <set>

#include "case/op_table.hpp"
#include "properties/engine/property.hpp"
#include "properties/engine/shrink.hpp"
#include "properties/ops/generate.hpp"
#include "tests/support.hpp"

namespace tilecheck {
namespace {

OpSignature windows_row(std::string name) {
  return {.name = std::move(name),
          .inputs = {{"x", Dims("... N C")}, {"gain", Dims("C 2")}},
          .attributes =
              {{"dim", AttributeType::axis},
               {.key = "size", .type = AttributeType::count, .least = 2, .most = 5, .simplest = 2},
               {.key = "edge", .type = AttributeType::choice, .choices = {"zero", "wrap"}}},
          .shapes =
              [](const Step&, InputTypes inputs) {
                return std::vector<Shape>{inputs[0]->shape, inputs[1]->shape};
              },
          .has_several_results = true};
}

void use_a_new_row() {
  const Op op = add_op(windows_row("windows"));
  const Scope scope{.ops = {op}, .max_steps = 1, .backend = {.ops = {std::vector{op}}}};
  Choices choices(1);
  std::set<std::pair<int64_t, int64_t>> drawn;
  for (int round = 0; round < 200; ++round) {
    Case test_case = generate_program(choices, scope);
    const Step step = test_case.ops().steps.back();
    if (step.op != op) continue;
    drawn.emplace(step.integer("size"), step.integer("edge"));
    EXPECT_EQ(step.out.size(), 2U);
    const Case mutant = mutate(choices, test_case);
    EXPECT_EQ(parse_case(to_json(mutant)), mutant);
    for (bool shrinks = round < 20; shrinks;) {
      const std::vector<Case> simpler = simpler_cases(test_case);
      const auto next = std::ranges::find_if(simpler, [&](const Case& one) {
        return !one.is_empty() && one.ops().steps.back().op == op;
      });
      shrinks = next != simpler.end();
      if (shrinks) test_case = *next;
      if (!shrinks) {
        EXPECT_THAT(to_json(test_case), HasSubstr(R"("size": 2, "edge": "zero")"));
      }
    }
  }
  EXPECT_EQ(drawn.size(), 4U * 2U);
}

TEST(RegistryDeathTest, ANewRowIsDrawnMutatedWrittenReadAndShrunk) {
  in_a_process_of_its_own(use_a_new_row);
}

TEST(Registry, RefusesARowThatLacksAPiece) {
  const auto refused = [](const OpSignature& row, const char* cause) {
    EXPECT_THAT([&] { add_op(row); }, testing::ThrowsMessage<InvalidInput>(HasSubstr(cause)));
  };
  refused(windows_row("topk"), "already");
  refused(windows_row("My Op"), "small letters");
  OpSignature row = windows_row("windows");
  row.attributes[0].key = "memory";
  refused(row, R"("memory" is taken)");
  row.shapes = nullptr;
  refused(row, "shapes");
}

TEST(Registry, ATableWithoutSomeOpIsAnError) {
  EXPECT_THAT([] { OpTable<int>("entry", {{{"unary", 1}}}); },
              testing::ThrowsMessage<HarnessError>(HasSubstr("the op reshard has no entry")));
}

TEST(Registry, AnEarlierBackendIsSentNoLaterOpOrForm) {
  const Capabilities earlier{.op_set = 1};
  const auto lack = [&](const std::string& call) {
    return earlier.lack(
        case_of(R"({"op": "input", "out": "x", "shape": [2, 2]}, {"out": "y", )" + call + "}"));
  };
  EXPECT_FALSE(lack(R"("op": "sum", "in": ["x"], "dim": 0)"));
  EXPECT_FALSE(lack(R"("op": "matmul", "in": ["x", "x"])"));
  EXPECT_TRUE(lack(R"("op": "cumsum", "in": ["x"], "dim": 0)"));
  EXPECT_TRUE(lack(R"("op": "sum", "in": ["x"])"));
  EXPECT_TRUE(lack(R"("op": "sum", "in": ["x"], "dim": [0, 1])"));
  EXPECT_TRUE(lack(R"("op": "matmul", "in": ["x", "x"], "transpose_b": true)"));
  EXPECT_TRUE(lack(R"("op": "where", "in": ["x", "x"], "true_value": 1)"));
  const Scope scope{.backend = earlier};
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    const Case test_case = draw_case(all_properties()[0], scope, seed);
    ASSERT_EQ(earlier.lack(test_case), std::nullopt) << to_json(test_case);
  }
}

TEST(Registry, NdShardsAndInt8AreDrawnOnlyForABackendThatKnowsThem) {
  const auto drawn = [](const Capabilities& backend) {
    std::string all;
    Scope scope{.backend = backend};
    scope.dtypes = backend.usable_dtypes();
    for (uint64_t seed = 0; seed < 1000; ++seed)
      all += to_json(draw_case(all_properties()[0], scope, seed));
    return all;
  };
  Capabilities earlier{.op_set = 2};
  earlier.keep_to_first_types();
  for (const char* word : {"nd_sharded", "\"int8\""}) {
    EXPECT_TRUE(drawn({}).find(word) != std::string::npos) << word;
    EXPECT_TRUE(drawn(earlier).find(word) == std::string::npos) << word;
  }
}

}  // namespace
}  // namespace tilecheck
