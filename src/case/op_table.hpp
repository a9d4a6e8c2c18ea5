#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "case/op.hpp"

namespace tilecheck {

/// The op of this name, or the ops of this family.
std::vector<Op> ops_called(std::string_view name);
/// Throws HarnessError for a built-in op without one.
void require_entry(Op op, bool has_one, const char* what);

/// What one part of tilecheck keeps for each op, such as its device function.
template <class Entry>
class OpTable {
 public:
  /// Each entry is for an op or a family. A later one takes the place of an earlier.
  using Rows = std::vector<std::pair<std::string_view, Entry>>;

  explicit OpTable(const std::vector<Rows>& parts) : entries_(names_of(Op{}).size()) {
    for (const Rows& rows : parts) {
      for (const auto& [name, entry] : rows) {
        for (const Op op : ops_called(name)) entries_[static_cast<size_t>(op)] = entry;
      }
    }
  }

  /// For a table in which every built-in op must have its `what`.
  OpTable(const char* what, const std::vector<Rows>& parts) : OpTable(parts) {
    for (const Op op : device_ops()) require_entry(op, find(op) != nullptr, what);
  }

  const Entry* find(Op op) const {
    const auto number = static_cast<size_t>(op);
    return number < entries_.size() && entries_[number] ? &*entries_[number] : nullptr;
  }
  const Entry& at(Op op) const { return entries_.at(static_cast<size_t>(op)).value(); }

 private:
  std::vector<std::optional<Entry>> entries_;
};

}  // namespace tilecheck
