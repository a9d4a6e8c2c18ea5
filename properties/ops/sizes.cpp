#include <fmt/format.h>

#include "case/rules.hpp"
#include "core/random.hpp"
#include "properties/ops/oracles.hpp"
#include "ref/ops/reference.hpp"

namespace tilecheck {
namespace {

std::optional<Finding> check_allocation(const PlannedTensor& tensor, const Allocation& got,
                                        const Chip& chip, uint64_t seed) {
  const TensorSizes expected = ref::sizes_of(tensor.type, chip);
  std::optional<Finding> finding;
  const auto require = [&](const char* field, const auto& claimed, const auto& right) {
    if (finding || claimed == right) return;
    const auto text = [](const auto& value) {
      if constexpr (std::is_integral_v<std::remove_cvref_t<decltype(value)>>) {
        return std::to_string(value);
      } else {
        return to_text(value);
      }
    };
    finding = Finding{
        .kind = FindingKind::size_mismatch,
        .detail = field,
        .message = fmt::format("{} of {} is {}, but should be {}\n{} is {}, with {}-byte pages",
                               field, tensor.name, text(claimed), text(right), tensor.name,
                               to_text(tensor.type), expected.page_bytes),
        .step = tensor.origin,
        .buffer = tensor.name,
        .address = got.address};
  };
  require("padded_shape", got.sizes.padded_shape, expected.padded_shape);
  require("physical_shape", got.sizes.physical_shape, expected.physical_shape);
  require("page_shape", got.sizes.page_shape, expected.page_shape);
  require("page_bytes", got.sizes.page_bytes, expected.page_bytes);
  require("aligned_page_bytes", got.sizes.aligned_page_bytes, expected.aligned_page_bytes);
  require("num_pages", got.sizes.num_pages, expected.num_pages);
  require("bytes_per_bank", got.sizes.bytes_per_bank, expected.bytes_per_bank);
  require("num_device_pages", got.sizes.num_device_pages, expected.num_device_pages);
  require("reserved_bytes_per_bank", got.sizes.reserved_bytes_per_bank,
          expected.reserved_bytes_per_bank);
  require("allocator_reservation", got.reserved, expected.reserved_bytes_per_bank);
  require("address_remainder", got.address % chip.alignment(tensor.type.memory.buffer_type),
          int64_t{0});
  if (finding || expected.num_pages == 0) return finding;

  // Upload, kernels and download could all agree on a wrong place, so one element is looked up.
  const auto position =
      static_cast<int64_t>(Random(seed + tensor.origin).below(element_count(tensor.type.shape)));
  const ElementPlace claimed = got.place_of(position);
  const ElementPlace right = ref::place_of(tensor.type, chip, position);
  require("element_page", claimed.page, right.page);
  require("element_bank", claimed.bank, right.bank);
  require("element_offset", claimed.offset, right.offset);
  if (tensor.type.memory.sharded())
    require("element_core", Ints{claimed.core.x, claimed.core.y}, Ints{right.core.x, right.core.y});
  if (finding)
    finding->message += "; the element is " + to_text(coordinates_of(position, tensor.type.shape));
  return finding;
}

/// An op may give its result more padding than it needs, such as its input's. The other sizes must
/// then follow from that.
void keep_extra_padding(const std::map<std::string, Ints>& claims, TensorType& type,
                        const Chip& chip) {
  const auto claim = claims.find("padded_shape");
  if (claim == claims.end() || claim->second.size() < type.shape.size()) return;
  TensorType padded = type;
  padded.shape = claim->second;
  bool holds_it = true;
  for (size_t back = 1; back <= padded.shape.size(); ++back)
    holds_it = holds_it && extent_from_end(padded.shape, back) >= extent_from_end(type.shape, back);
  if (holds_it && is_valid_type(padded, chip)) type = std::move(padded);
}

std::optional<Finding> check_claims(const Evidence& evidence, const PlannedTensor& tensor,
                                    const TensorReport& report) {
  if (report.claimed_sizes.empty()) return std::nullopt;
  std::map<std::string, Ints> claims = report.claimed_sizes;
  const Chip& chip = evidence.plan.chip;
  TensorType type = tensor.type;
  type.layout = report.claimed_layout.value_or(type.layout);
  type.memory = report.claimed_memory.value_or(type.memory);
  if (const Step& step = evidence.test_case.steps[tensor.origin];
      signature_of(step.op).declaration) {
    // The op has chosen its result's dtype, and perhaps its shape.
    const auto result =
        static_cast<size_t>(std::ranges::find(step.out, tensor.name) - step.out.begin());
    const auto seen = evidence.run.snapshots.find({tensor.origin, tensor.origin, result});
    if (seen == evidence.run.snapshots.end()) return std::nullopt;
    type = {seen->second->shape, seen->second->dtype, type.layout, kDefaultTile, type.memory};
  }
  if (report.claimed_memory && is_device_op(evidence.test_case.steps[tensor.origin].op))
    keep_extra_padding(claims, type, chip);
  // The reference has no sizes for a placement that no case could name.
  if (!is_valid_type(type, chip)) return std::nullopt;
  if (claims.contains("address")) {
    claims["address_remainder"] = {claims["address"].at(0) %
                                   chip.alignment(type.memory.buffer_type)};
  }
  const TensorSizes sizes = ref::sizes_of(type, chip);
  for (const auto& [field, right] : std::initializer_list<std::pair<const char*, Ints>>{
           {"padded_shape", sizes.padded_shape},
           {"page_bytes", {sizes.page_bytes}},
           {"aligned_page_bytes", {sizes.aligned_page_bytes}},
           {"num_pages", {sizes.num_pages}},
           {"bytes_per_bank", {sizes.bytes_per_bank}},
           {"reserved_bytes_per_bank", {sizes.reserved_bytes_per_bank}},
           {"address_remainder", {0}}}) {
    const auto claim = claims.find(field);
    if (claim == claims.end() || claim->second == right) continue;
    const auto text = [](const Ints& n) {
      return n.size() == 1 ? std::to_string(n[0]) : to_text(n);
    };
    return Finding{
        .kind = FindingKind::size_mismatch,
        .op = evidence.op_at(tensor.origin),
        .detail = field,
        .message = fmt::format("{} of {} is {}, but should be {}\n{} is {}", field, tensor.name,
                               text(claim->second), text(right), tensor.name, to_text(type)),
        .step = tensor.origin,
        .buffer = tensor.name};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Finding> check_sizes(const Evidence& evidence) {
  for (TensorId id = 0; id < evidence.plan.tensors.size(); ++id) {
    const PlannedTensor& tensor = evidence.plan.tensors[id];
    if (auto finding = check_claims(evidence, tensor, evidence.run.tensors[id])) return finding;
    const std::optional<Allocation>& allocation = evidence.run.tensors[id].allocation;
    if (!allocation) continue;
    if (auto finding = check_allocation(tensor, *allocation, evidence.plan.chip,
                                        evidence.test_case.timing_seed))
      return finding;
  }
  if (evidence.run.leaked_bytes == 0) return std::nullopt;
  return Finding{
      .kind = FindingKind::leak,
      .message = fmt::format("{} bytes per bank stay allocated after every tensor is freed",
                             evidence.run.leaked_bytes)};
}

std::optional<Finding> check_refusal(const Evidence& evidence) {
  const std::optional<Refusal>& refusal = evidence.run.refusal;
  if (!refusal || !refusal->step || evidence.external || evidence.own_op != nullptr)
    return std::nullopt;
  // As if nothing were ever freed, and with room for temporaries: fragmentation cannot need more.
  const Chip& chip = evidence.plan.chip;
  int64_t l1 = chip.l1_unreserved_base + kWorkingMemory;
  int64_t dram = 0;
  for (size_t index = 0; index <= *refusal->step; ++index) {
    for (const TensorId result : evidence.plan.steps[index].results) {
      const TensorType& type = evidence.plan.type(result);
      dram += (element_count(type.shape) / chip.dram_banks + 64) * (chip.dram_alignment + 8);
      if (evidence.plan.tensors[result].origin != index) continue;
      (type.memory.buffer_type == BufferType::l1 ? l1 : dram) +=
          ref::sizes_of(type, chip).reserved_bytes_per_bank;
    }
  }
  if (l1 > chip.l1_bytes || dram > chip.dram_bank_bytes) return std::nullopt;
  return Finding{.kind = FindingKind::needless_refusal,
                 .op = evidence.op_at(*refusal->step),
                 .message = "the case fits the chip with room to spare, yet it was refused: " +
                            refusal->reason,
                 .step = refusal->step};
}

}  // namespace tilecheck
