#pragma once

#include "case/kernel.hpp"

namespace tilecheck {

class JsonNode;

namespace loops {

/// From the root of a case. Throws InvalidInput, but does not validate.
Kernel read_kernel(const JsonNode& root, const std::optional<std::string>& folder);

/// The "kernel" and "transforms" members of a case.
std::string json_members(const Kernel& kernel);
std::string to_json(const Transform& transform);

/// The key of `Transform::amount`, or nothing.
std::string_view amount_key(TransformKind kind);

}  // namespace loops
}  // namespace tilecheck
