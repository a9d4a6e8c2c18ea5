// Keeps a model's call in order while the case around it is edited.
#include "case/recorded_call.hpp"
#include "case/rules.hpp"
#include "properties/ops/attributes.hpp"
#include "properties/ops/declared.hpp"

namespace tilecheck {

void refit_recorded_call(OpCase& test_case, size_t index, InputTypes inputs,
                         const std::optional<NamedExtent>& change) {
  Step& step = test_case.steps[index];
  take_built_in_form(step);
  FittedCall call = declaration_of(step.op)->declarer->fitted(step, inputs, change);
  step.arguments = std::move(call.arguments);
  step.result_shapes.clear();
  if (!takes_result_memory(step)) step.memory.reset();
  for (Step& upload : std::span(test_case.steps).first(index)) {
    const size_t place = upload.op == Op::input
                             ? std::ranges::find(step.in, upload.out[0]) - step.in.begin()
                             : inputs.size();
    if (place == inputs.size()) continue;
    upload.shape = call.shapes[place];
    // Indices, exact data and operands with a domain must stay so. Other values may be edited.
    Data& data = call.data[place];
    if (data.values || data.low || data.fill != Fill::random) upload.data = std::move(data);
  }
}

void add_recorded_edits(const Case& test_case, size_t index, std::vector<Edit>& edits) {
  const Step& step = test_case.ops().steps[index];
  for (const std::string& name : options_of(step))
    edits.emplace_back([=](OpCase& edited) { drop_option(edited.steps[index], name); });
  const std::vector<const TensorType*> inputs =
      test_case.plan().types(test_case.plan().steps[index].inputs);
  for (const NamedExtent& extent : declaration_of(step.op)->declarer->extents(step, inputs)) {
    for (const int64_t value : smaller_values(extent.value, 1)) {
      // The case keeps its types alive.
      edits.emplace_back(
          [test_case, inputs, index, change = NamedExtent{extent.name, value}](OpCase& edited) {
            try {
              refit_recorded_call(edited, index, inputs, change);
            } catch (const BrokenRule&) {
              edited = test_case.ops();
            }
          });
    }
  }
}

}  // namespace tilecheck
