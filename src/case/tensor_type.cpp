#include "case/tensor_type.hpp"

#include <fmt/format.h>

namespace tilecheck {

Shape MemoryConfig::shard_extents() const {
  Shape extents = shard_batch;
  if (!has_flat_shard) extents.push_back(shard_shape.height);
  extents.push_back(shard_shape.width);
  return extents;
}

void MemoryConfig::set_shard_extents(Shape extents) {
  shard_shape = {extent_from_end(extents, 2), extent_from_end(extents, 1)};
  has_flat_shard = extents.size() == 1;
  extents.resize(has_flat_shard ? 0 : extents.size() - 2);
  shard_batch = std::move(extents);
}

std::string to_text(Size2 size) { return fmt::format("[{}, {}]", size.height, size.width); }

std::string to_text(BufferType buffer_type, Core core) {
  if (buffer_type == BufferType::dram) return fmt::format("DRAM bank {}", core.x);
  return fmt::format("core ({}, {})", core.x, core.y);
}

std::string to_text(const MemoryConfig& memory) {
  std::string text =
      fmt::format("{} {}", name_of(memory.buffer_type), name_of(memory.memory_layout));
  if (!memory.sharded()) return text;
  return text + fmt::format(" {} on {} {}{}", to_text(memory.shard_extents()), memory.core_count(),
                            memory.buffer_type == BufferType::l1 ? "core" : "bank",
                            memory.core_count() == 1 ? "" : "s");
}

std::string to_text(const TensorType& type) {
  return fmt::format(
      "{} {} {}{}, {}", to_text(type.shape), name_of(type.dtype), name_of(type.layout),
      type.tile == kDefaultTile ? "" : " " + to_text(type.tile), to_text(type.memory));
}

}  // namespace tilecheck
