#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "case/json.hpp"
#include "case/rules.hpp"
#include "core/terminal.hpp"
#include "report/presenter.hpp"
#include "tensix/tensor/tensor_spec.hpp"

namespace tilecheck {
namespace {

constexpr size_t kCoresShown = 8;

/// A shard with each row as wide as its aligned page: the shape that an op may really touch.
Ints padded_shard_shape(const TensorSpec& spec) {
  Ints extents = spec.type().memory.shard_extents();
  if (!spec.type().tiled())
    extents.back() = spec.sizes().aligned_page_bytes / bytes_for(spec.dtype(), 1);
  return extents;
}

/// From the logical values to what the allocator takes, one cause of padding a row.
std::vector<Row> byte_rows(const TensorSpec& spec, const Chip& chip) {
  const TensorSizes& sizes = spec.sizes();
  const MemoryConfig& memory = spec.type().memory;
  const int64_t banks = chip.bank_count(memory.buffer_type);
  std::vector<Row> rows{{"", "bytes", "total", ""}};
  int64_t total = 0;
  const auto reach = [&](const char* cause, int64_t bytes, const std::string& why) {
    if (bytes > total || rows.size() == 1)
      rows.push_back(
          {cause, (rows.size() == 1 ? "" : "+") + grouped(bytes - total), grouped(bytes), why});
    total = std::max(total, bytes);
  };
  reach("values", bytes_for(spec.dtype(), element_count(spec.shape())),
        counted(element_count(spec.shape()), "element"));
  if (sizes.num_pages == 0) return rows;
  reach(spec.type().tiled() ? "tile padding" : "shard width",
        bytes_for(spec.dtype(), element_count(sizes.padded_shape)),
        "padded to " + to_text(sizes.padded_shape));
  reach("shared exponents", sizes.num_pages * sizes.page_bytes,
        fmt::format("{} bytes a tile", spec.exponent_bytes()));
  reach("page alignment", sizes.num_pages * sizes.aligned_page_bytes,
        fmt::format("{} to {} bytes a page: {} aligns to {}", sizes.page_bytes,
                    sizes.aligned_page_bytes, name_of(memory.buffer_type),
                    chip.alignment(memory.buffer_type)));
  if (memory.sharded()) {
    const int64_t most = shards_on_a_core(spec.type());
    reach("unfilled shards", spec.shard_count() * (sizes.bytes_per_bank / most),
          "an uneven shard takes a full one's space");
    reach("uneven cores", std::ssize(spec.banks()) * sizes.bytes_per_bank,
          fmt::format("each has room for {} shards", most));
    reach(
        "idle cores", memory.core_count() * sizes.bytes_per_bank,
        fmt::format("{} of the grid's {} hold a shard", spec.banks().size(), memory.core_count()));
  }
  reach(memory.sharded() ? "other banks" : "uneven banks", banks * sizes.bytes_per_bank,
        fmt::format("all {} banks reserve as much as the fullest", banks));
  reach("address alignment", banks * sizes.reserved_bytes_per_bank,
        fmt::format("{} to {} bytes a bank: reservations align to {}", sizes.bytes_per_bank,
                    sizes.reserved_bytes_per_bank, address_alignment(chip)));
  return rows;
}

std::string tensor_text(const std::string& name, const TensorSpec& spec, const Chip& chip) {
  const TensorSizes& sizes = spec.sizes();
  const MemoryConfig& memory = spec.type().memory;
  std::string text =
      fmt::format("{}: {}\n  {} of {}: {} bytes, {} aligned; {} bytes a bank, {} reserved\n", name,
                  to_text(spec.type()), counted(sizes.num_pages, "page"), to_text(sizes.page_shape),
                  grouped(sizes.page_bytes), grouped(sizes.aligned_page_bytes),
                  grouped(sizes.bytes_per_bank), grouped(sizes.reserved_bytes_per_bank));
  if (!spec.banks().empty() && memory.sharded()) {
    text += fmt::format("  {}, {} with page padding, {}", counted(spec.shard_count(), "shard"),
                        to_text(padded_shard_shape(spec)),
                        spec.shard_count() > memory.core_count() ? "dealt in turn to" : "on");
    const std::vector<Core> cores = cores_in_shard_order(memory);
    for (size_t i = 0; i < std::min(spec.banks().size(), kCoresShown); ++i)
      text += fmt::format(" ({}, {})", cores[i].x, cores[i].y);
    text += spec.banks().size() > kCoresShown ? " ...\n" : "\n";
  }
  return text + table(byte_rows(spec, chip), "lrrl", "    ");
}

Json tensor_json(const TensorSpec& spec) {
  const TensorSizes& sizes = spec.sizes();
  Json json{{"shape", spec.shape()},
            {"dtype", name_of(spec.dtype())},
            {"padded_shape", sizes.padded_shape},
            {"page_bytes", sizes.page_bytes},
            {"aligned_page_bytes", sizes.aligned_page_bytes},
            {"num_pages", sizes.num_pages},
            {"bytes_per_bank", sizes.bytes_per_bank},
            {"reserved_bytes_per_bank", sizes.reserved_bytes_per_bank}};
  if (spec.type().memory.sharded()) json["padded_shard_shape"] = padded_shard_shape(spec);
  return json;
}

}  // namespace

std::string tensor_sizes_text(const Case& test_case) {
  const Chip& chip = test_case.plan().chip;
  std::string text = fmt::format(
      "{}: {}x{} cores with {} bytes of L1, aligned to {}; {} DRAM banks, aligned to {}\n",
      name_of(test_case.ops().device.arch), chip.grid.x, chip.grid.y, grouped(chip.l1_bytes),
      chip.l1_alignment, chip.dram_banks, chip.dram_alignment);
  for (const PlannedTensor& tensor : test_case.plan().tensors) {
    if (!tensor.on_host)
      text += "\n" + tensor_text(tensor.name, TensorSpec(tensor.type, chip), chip);
  }
  return text;
}

Json tensor_sizes_json(const Case& test_case) {
  Json tensors = Json::object();
  for (const PlannedTensor& tensor : test_case.plan().tensors) {
    if (!tensor.on_host)
      tensors[tensor.name] = tensor_json(TensorSpec(tensor.type, test_case.plan().chip));
  }
  return tensors;
}

}  // namespace tilecheck
