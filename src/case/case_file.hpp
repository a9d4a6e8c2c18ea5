#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "case/case.hpp"
#include "case/json.hpp"

namespace tilecheck {

inline constexpr int64_t kFormatVersion = 1;

/// Where the paths of .npy files start. Without one they are invalid.
using CaseFolder = std::optional<std::string>;

/// Reads and validates. Throws InvalidInput naming the file, line and key.
Case load_case(const std::string& path);
/// The same, but every op must be built in or have its declaration loaded.
Case load_runnable_case(const std::string& path);
Case parse_case(std::string_view text, const std::string& file = "case",
                const CaseFolder& folder = {});
/// A case that is part of another document.
Case read_embedded_case(const JsonNode& node);
/// It is not validated.
Step read_embedded_step(const JsonNode& node);
DeviceConfig read_device(const JsonNode& node);
MemoryConfig read_memory(const JsonNode& node);
/// A "data" object, with the values of its .npy file if it names one.
Data read_data(const JsonNode& node, const CaseFolder& folder, const Shape& shape);

/// Each reads back to an equal value. Values that came from a .npy file are listed.
Json json_of(const Case& test_case);
Json json_of(const Step& step);
Json json_of(const DeviceConfig& device);
Json json_of(const MemoryConfig& memory);
Json json_of(const Data& data);

/// The text of a case file, with one step a line.
std::string to_json(const Case& test_case);
/// On one line, for a message.
std::string to_json(const Step& step);
std::string to_json(const MemoryConfig& memory);
/// As `to_json`, but it refuses at `option` a case that would be too large to read back.
std::string case_file_text(const char* option, const Case& test_case);

// The loop kernels' part of the format, which src/neuron/kernel defines.
namespace loops {
Case read_loop_case(const JsonNode& root, const CaseFolder& folder);
void write_members(const LoopCase& loop_case, Json& root);
}  // namespace loops

}  // namespace tilecheck
