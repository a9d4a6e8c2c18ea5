#include "campaign/op_choice.hpp"

#include <fnmatch.h>
#include <set>

#include "case/declaration.hpp"
#include "core/error.hpp"

namespace tilecheck {
namespace {

std::vector<Op> loaded_ops_where(const std::function<bool(const OpSignature&)>& holds) {
  std::vector<Op> ops = device_ops();
  std::erase_if(ops, [&](Op op) { return !is_loaded(op) || !holds(signature_of(op)); });
  return ops;
}

/// Empty for the name of a built-in op, and for a slip.
std::vector<Op> several_ops_meant_by(const std::string& word) {
  std::vector<Op> ops = loaded_ops_where([&](const OpSignature& row) {
    if (word.find_first_of("*?[") != std::string::npos)
      return fnmatch(word.c_str(), row.name.c_str(), 0) == 0;
    return row.declaration && (row.name == word || (row.declaration->is_in_catalogue &&
                                                    row.name.starts_with(word + "-")));
  });
  const auto is_named = [&](Op op) { return name_of(op) == word; };
  if (!ops.empty() || std::ranges::any_of(built_in_ops(), is_named)) return ops;
  return loaded_ops_where([&](const OpSignature& row) { return row.family == word; });
}

}  // namespace

std::vector<Op> ops_meant_by(const std::string& word) {
  if (std::vector<Op> ops = several_ops_meant_by(word); !ops.empty()) return ops;
  try {
    if (const Op op = parse_name<Op>(word, "op", "--op"); is_loaded(op)) return {op};
  } catch (const InvalidInput&) {
    if (!word.starts_with("ttnn.")) throw;
  }
  throw InvalidInput(
      "--op", unknown_name(word, {}, "op") +
                  "; `tilecheck ops` lists them. TT-NN's own need --backend ttnn, and yours --ops");
}

std::vector<Op> ops_meant_by(const std::vector<std::string>& words) {
  if (words.empty())
    return loaded_ops_where([](const OpSignature& row) {
      return row.declaration && !row.declaration->is_in_catalogue;
    });
  std::set<Op> ops;
  for (const std::string& word : words) {
    for (const Op op : ops_meant_by(word)) ops.insert(op);
  }
  return {ops.begin(), ops.end()};
}

std::vector<std::string> proper_op_words(const std::vector<std::string>& words) {
  std::set<std::string> proper;
  for (const std::string& word : words)
    proper.emplace(several_ops_meant_by(word).empty() ? name_of(ops_meant_by(word).at(0)) : word);
  return {proper.begin(), proper.end()};
}

}  // namespace tilecheck
