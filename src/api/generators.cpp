#include "api/generators.hpp"

#include "api/own_backend.hpp"
#include "case/case_file.hpp"
#include "properties/ops/generate.hpp"
#include "properties/rapid.hpp"

namespace tilecheck {
namespace {

const TensorType& first_type(const Case& test_case) { return test_case.plan().type(0); }

Case case_of_one(const TensorType& type) { return Case(OpCase{.steps = {input_step("t0", type)}}); }

bool is_one_tensor(const Case& test_case) {
  return test_case.ops().steps.size() == 1 && test_case.ops().device == DeviceConfig{};
}

/// Users' properties were written before `int8` and ND shards, and would misread them.
Scope public_scope() {
  Scope scope;
  scope.backend.keep_to_first_types();
  scope.dtypes = scope.backend.usable_dtypes();
  return scope;
}

rc::Gen<api::TestCase> programs_within(const Scope& scope) {
  const auto is_taken = [scope](const Case& test_case) {
    return op_count(test_case.ops()) > 0 && !scope.backend.lack(test_case);
  };
  const Property& values = *property_rotation({"values"}, scope)[0];
  return rc::gen::map(rc::gen::suchThat(cases_of(values, scope), is_taken), [](const Case& drawn) {
    api::TestCase test_case{to_json(drawn)};
    const std::vector<Step>& steps = drawn.ops().steps;
    for (size_t index = 0; index < steps.size(); ++index) {
      if (is_device_op(steps[index].op))
        test_case.calls.push_back(public_call(steps[index], drawn.plan(), index));
    }
    return test_case;
  });
}

}  // namespace

void showValue(const MemoryConfig& memory, std::ostream& out) { out << to_json(memory); }
void showValue(const TensorType& type, std::ostream& out) {
  out << to_json(input_step("t0", type));
}
void api::showValue(const TestCase& test_case, std::ostream& out) { out << test_case.file; }

std::string api::problem_with(const CustomOp& op, const TestCase& test_case) {
  const std::unique_ptr<Backend> backend = backend_for(op)();
  const Verdict verdict = judge(parse_case(test_case.file), *backend);
  if (verdict.finding) return verdict.finding->signature() + ": " + verdict.finding->message;
  if (verdict.refusal) RC_DISCARD("refused: " + verdict.refusal->reason);
  return "";
}

rc::Gen<TensorType> api::gen::tensor_types() {
  const auto draw = [](Choices& choices, int size) {
    const Scope scope = at_size(public_scope(), size);
    return case_of_one(Draft(choices, scope, {}).draw_type({}));
  };
  return rc::gen::map(cases_from(draw, is_one_tensor), first_type);
}

rc::Gen<Shape> api::gen::shapes() {
  return rc::gen::map(tensor_types(), [](const TensorType& type) { return type.shape; });
}

rc::Gen<MemoryConfig> api::gen::shard_specs(const TensorType& type) {
  TensorType plain = type;
  plain.memory = {};
  plain = first_type(case_of_one(plain));
  const auto draw = [plain](Choices& choices, int /*size*/) {
    const Scope scope = public_scope();
    TensorType sharded = plain;
    sharded.memory = Draft(choices, scope, {}).draw_placement(plain, true);
    return case_of_one(sharded);
  };
  const auto keeps = [plain](const Case& test_case) {
    if (!is_one_tensor(test_case)) return false;
    TensorType changed = first_type(test_case);
    return std::exchange(changed.memory, {}).sharded() && changed == plain;
  };
  return rc::gen::map(cases_from(draw, keeps),
                      [](const Case& one) { return first_type(one).memory; });
}

rc::Gen<api::TestCase> api::gen::cases(const std::vector<std::string>& ops) {
  Scope scope = public_scope();
  for (const std::string& name : ops) scope.ops.push_back(parse_name<Op>(name, "op", "gen::cases"));
  return programs_within(scope);
}

rc::Gen<api::TestCase> api::gen::cases_for(const CustomOp& op) {
  Scope scope{.backend = backend_for(op)()->capabilities()};
  scope.dtypes = scope.backend.usable_dtypes();
  return programs_within(scope);
}

}  // namespace tilecheck
