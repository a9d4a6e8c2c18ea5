#include "model/model_folder.hpp"

#include <fmt/ranges.h>
#include <filesystem>
#include <set>

#include "case/case_file.hpp"
#include "case/declaration.hpp"
#include "core/terminal.hpp"
#include "tensix/tensor/tensor_spec.hpp"

namespace tilecheck {
namespace {

/// Less is not worth a line.
constexpr int64_t kLeastWastedBytes = 16 << 10;

void add_waste(const PlannedTensor& tensor, const Chip& chip, ModelCall& call) {
  const TensorSpec spec(tensor.type, chip);
  const TensorSizes& sizes = spec.sizes();
  const MemoryConfig& memory = tensor.type.memory;
  if (sizes.num_pages == 0) return;
  const int64_t needed = element_count(spec.shape()) * sizes.page_bytes /
                         (sizes.page_shape.height * sizes.page_shape.width);
  const int64_t stored = memory.sharded() ? std::ssize(spec.banks()) * sizes.bytes_per_bank
                                          : sizes.num_pages * sizes.aligned_page_bytes;
  const auto add = [&](int64_t bytes, const std::string& words) {
    call.wasted_bytes += bytes;
    call.waste += fmt::format("{}{} {} {}", call.waste.empty() ? "" : "; ", tensor.name,
                              to_text(spec.shape()), words);
  };
  if (stored >= 2 * needed && stored - needed >= kLeastWastedBytes)
    add(stored - needed, fmt::format("is {}% padding", 100 * (stored - needed) / stored));
  if (const int64_t idle = memory.core_count() - std::ssize(spec.banks());
      memory.sharded() && idle > 0)
    add(idle * sizes.bytes_per_bank,
        fmt::format("leaves {} of {} idle", idle, counted(memory.core_count(), "core")));
}

void note_waste(ModelCall& call) {
  const Plan& plan = call.test_case.plan();
  const PlannedStep& last = plan.steps.back();
  std::set<TensorId> tensors(last.inputs.begin(), last.inputs.end());
  // A declared op chooses the layout of its results, and a convolution that of its weights.
  const Op op = call.test_case.ops().steps.back().op;
  if (declaration_of(op) == nullptr) tensors.insert(last.results.begin(), last.results.end());
  if (name_of(op).starts_with("ttnn.conv")) tensors = {last.inputs.at(0)};
  for (const TensorId id : tensors) add_waste(plan.tensors[id], plan.chip, call);
}

}  // namespace

std::vector<ModelCall> read_model_folder(const std::string& folder) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (!fs::is_directory(folder, ignored))
    throw InvalidInput(folder, "--from takes a folder of cases, such as `tilecheck import` writes");
  std::set<fs::path> paths;
  for (auto entry = fs::recursive_directory_iterator(folder, ignored); entry != fs::end(entry);
       ++entry) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->path().extension() == ".json" && entry->is_regular_file(ignored)) {
      paths.insert(entry->path());
    }
  }
  std::vector<ModelCall> calls;
  for (const fs::path& path : paths) {
    ModelCall call{path.lexically_relative(folder), load_runnable_case(path)};
    if (call.test_case.world() != WorldKind::ops || call.test_case.is_empty())
      throw InvalidInput(path, "--from takes only cases with steps");
    if (!call.test_case.ops().custom_op.empty() &&
        call.test_case.ops().custom_op != program_invocation_short_name)
      throw InvalidInput(path, needs_own_program(call.test_case.ops().custom_op));
    note_waste(call);
    calls.push_back(std::move(call));
  }
  if (calls.empty()) throw InvalidInput(folder, "it holds no case; `tilecheck import` writes some");
  return calls;
}

}  // namespace tilecheck
