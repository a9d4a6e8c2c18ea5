#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "case/case_file.hpp"
#include "case/signature.hpp"

namespace tilecheck {
namespace {

/// JSON has no numbers for these.
std::optional<Json> special_number(double value) {
  if (std::isfinite(value)) return std::nullopt;
  return Json(std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
}

/// Without a point where none is needed. -0.0 needs one.
Json number_json(double value) {
  const bool whole = std::abs(value) <= 0x1p53 && value == std::trunc(value) &&
                     (value != 0 || !std::signbit(value));
  return special_number(value).value_or(whole ? Json(static_cast<int64_t>(value)) : Json(value));
}

Json scalar_json(Scalar scalar) {
  if (scalar.is_integer) return scalar.integer;
  // The reader goes through float64, and a few short spellings round differently that way.
  const double shortest = std::strtod(fmt::format("{}", scalar.real).c_str(), nullptr);
  return special_number(scalar.real)
      .value_or(static_cast<float>(shortest) == scalar.real ? shortest : scalar.real);
}

Json pair_json(Size2 size) { return {size.height, size.width}; }

Json attribute_json(const Attribute& attribute, const Step& step) {
  using enum AttributeType;
  const Ints& numbers = step.list(attribute.key);
  Json items = Json::array();
  switch (attribute.type) {
    case axis:
    case axes:
    case count: return numbers.size() == 1 ? Json(numbers[0]) : Json(numbers);
    case permutation:
    case per_axis:
      if (attribute.width == 1) return numbers;
      for (size_t i = 0; i < numbers.size(); i += 2) items.push_back({numbers[i], numbers[i + 1]});
      break;
    case choice: return attribute.choices.at(numbers[0]);
    case flag: return numbers[0] != 0;
    case scalar: return scalar_json(step.scalar(attribute.key).value());
    case real: return number_json(step.real(attribute.key));
    case activation: return name_of(static_cast<Op>(numbers[0]));
    case activations:
      for (const int64_t op : numbers) items.push_back(name_of(static_cast<Op>(op)));
      break;
    case name: return step.text(attribute.key);
  }
  return items;
}

void write_members(const Case& test_case, Json& root) {
  const OpCase& ops = test_case.ops();
  root["device"] = json_of(ops.device);
  if (ops.timing_seed != 0) root["schedule"] = ops.timing_seed;
  if (!ops.custom_op.empty()) root["custom_op"] = ops.custom_op;
  if (test_case.repeat != 1) root["repeat"] = test_case.repeat;
  for (const Case& earlier : test_case.history)
    write_members(earlier, root["history"].emplace_back());
  Json& steps = root["steps"] = Json::array();
  for (const Step& step : ops.steps) steps.push_back(json_of(step));
}

}  // namespace

Json json_of(const MemoryConfig& memory) {
  Json json{{"buffer_type", name_of(memory.buffer_type)}};
  if (!memory.sharded()) return json;
  json["memory_layout"] = name_of(memory.memory_layout);
  json["shard_shape"] = memory.shard_extents();
  Json& grid = json["grid"] = Json::array();
  for (const auto [x0, y0, x1, y1] : memory.grid) grid.push_back({x0, y0, x1, y1});
  if (memory.orientation != Orientation::row_major)
    json["orientation"] = name_of(memory.orientation);
  return json;
}

Json json_of(const Data& data) {
  if (data.values) {
    Json values = Json::array();
    for (const double value : *data.values) values.push_back(number_json(value));
    return {{"values", std::move(values)}};
  }
  Json json{{"fill", name_of(data.fill)}};
  if (data.fill != Fill::iota) json["seed"] = data.seed;
  if (data.low) json["low"] = number_json(*data.low);
  if (data.high) json["high"] = number_json(*data.high);
  if (data.period != 1) json["period"] = data.period;
  return json;
}

Json json_of(const DeviceConfig& device) {
  Json json{{"arch", name_of(device.arch)}};
  if (device.release != Release{}) json["release"] = name_of(device.release);
  if (device.grid) json["grid"] = {device.grid->x, device.grid->y};
  if (device.l1_bytes) json["l1_bytes"] = *device.l1_bytes;
  if (device.dram_banks) json["dram_banks"] = *device.dram_banks;
  if (device.l1_alignment) json["l1_alignment"] = *device.l1_alignment;
  if (device.dram_alignment) json["dram_alignment"] = *device.dram_alignment;
  return json;
}

Json json_of(const Step& step) {
  const OpSignature& signature = signature_of(step.op);
  Json json{{"op", signature.name}};
  if (!step.in.empty()) json["in"] = step.in;
  if (!step.out.empty())
    json[step.into ? "into" : "out"] = lists_its_results(step) ? Json(step.out) : Json(step.out[0]);
  for (const Attribute& attribute : signature.attributes) {
    if (step.gives(attribute.key)) json[attribute.key] = attribute_json(attribute, step);
  }
  for (const auto& [key, value] : step.arguments) json[key] = Json::parse(value);
  if (!step.result_shapes.empty()) json["result_shapes"] = step.result_shapes;
  if (signature.shape != Takes::no) json["shape"] = step.shape;
  if (step.dtype) json["dtype"] = name_of(*step.dtype);
  if (step.layout) json["layout"] = name_of(*step.layout);
  if (step.tile) json["tile"] = pair_json(*step.tile);
  if (step.memory) json["memory"] = json_of(*step.memory);
  if (step.data != Data{}) json["data"] = json_of(step.data);
  if (step.queue != 0) json["queue"] = step.queue;
  return json;
}

Json json_of(const Case& test_case) {
  Json json{{"version", kFormatVersion}};
  if (!test_case.note.empty()) json["note"] = test_case.note;
  test_case.world() == WorldKind::ops ? write_members(test_case, json)
                                      : write_members(test_case.loops(), json);
  return json;
}

std::string to_json(const Case& test_case) { return laid_out(json_of(test_case)); }
std::string to_json(const Step& step) { return one_line(json_of(step)); }
std::string to_json(const MemoryConfig& memory) { return one_line(json_of(memory)); }

std::string case_file_text(const char* option, const Case& test_case) {
  std::string text = to_json(test_case);
  if (std::ssize(text) <= limits::kFileBytes) return text;
  throw InvalidInput(option, fmt::format("a case file holds at most {} MiB, and lists the values "
                                         "of .npy files; give smaller or random tensors",
                                         limits::kFileBytes >> 20));
}

}  // namespace tilecheck
