#pragma once

#include <optional>
#include <string>

#include "case/case.hpp"

namespace tilecheck {

class JsonNode;

/// Reads and validates. Throws InvalidInput naming the file, line and key.
Case load_case(const std::string& path);

/// The same from text. "npy" paths start at `folder`, and are invalid without one.
Case parse_case(std::string_view text, const std::string& file = "case",
                const std::optional<std::string>& folder = std::nullopt);

/// JSON with one step a line, which `parse_case` reads back to an equal case. Values that came
/// from a .npy file are listed, so the text stands alone.
std::string to_json(const Case& test_case);
std::string to_json(const Step& step);
std::string to_json(const DeviceConfig& device);
std::string to_json(const MemoryConfig& memory);

MemoryConfig read_memory(const JsonNode& node);

/// A "data" object, with the values of its .npy file if it names one.
Data read_data(const JsonNode& node, const std::optional<std::string>& folder, const Shape& shape);
std::string to_json(const Data& data);

}  // namespace tilecheck
