#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tilecheck::cli {

using Row = std::vector<std::string>;

/// Aligned columns. `alignment` has an 'l' or an 'r' for each; further columns go right.
std::string table(const std::vector<Row>& rows, std::string_view alignment,
                  std::string_view indent = "");

/// "1,234,567"
std::string grouped(int64_t number);

/// "1 case", "2 cases"
std::string counted(int64_t number, std::string_view noun);

/// Every line of the text, moved right.
std::string indented(std::string_view text, std::string_view indent);

}  // namespace tilecheck::cli
