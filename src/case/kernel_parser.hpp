#pragma once

#include <map>

#include "case/kernel.hpp"

namespace tilecheck::loops {

/// The loops and buffers that an expression may name.
struct Visible {
  std::map<std::string, Id, std::less<>> loops;
  std::map<std::string, Id, std::less<>> buffers;
};

// Each throws InvalidInput at `place`.
Index parse_index(std::string_view text, const Visible& visible, const std::string& place);
Access parse_access(std::string_view text, const Visible& visible, const std::string& place);
Value parse_value(std::string_view text, const Visible& visible, const std::string& place);
/// As entries of `Statement::mask`, of which `==` takes two.
std::vector<Index> parse_condition(std::string_view text, const Visible& visible,
                                   const std::string& place);

}  // namespace tilecheck::loops
