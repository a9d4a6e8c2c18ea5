#include <fmt/format.h>

#include <cmath>

#include "case/case_file.hpp"
#include "case/json_string.hpp"
#include "case/kernel_file.hpp"

namespace tilecheck {
namespace {

/// Keeps the point, which tells a float from an integer and -0.0 from 0.
template <class Real>
std::string real_text(Real value) {
  if (std::isnan(value)) return "\"nan\"";
  if (std::isinf(value)) return value > 0 ? "\"inf\"" : "\"-inf\"";
  std::string text = fmt::format("{}", value);
  // The reader goes through float64, and a few short spellings round differently that way.
  if (static_cast<Real>(std::strtod(text.c_str(), nullptr)) != value)
    text = fmt::format("{}", double{value});
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string text(int64_t value) { return std::to_string(value); }
std::string text(uint64_t value) { return std::to_string(value); }
std::string text(bool value) { return value ? "true" : "false"; }
std::string text(const std::string& value) { return json_string(value); }
std::string text(double value) {
  const bool whole = std::abs(value) <= 0x1p53 && value == std::trunc(value) &&
                     (value != 0 || !std::signbit(value));
  return whole ? text(static_cast<int64_t>(value)) : real_text(value);
}
std::string text(Scalar scalar) {
  return scalar.is_integer ? text(scalar.integer) : real_text(scalar.real);
}
std::string text(Size2 size) { return to_text(size); }
std::string text(Core core) { return to_text(Ints{core.x, core.y}); }
std::string text(Padding padding) { return to_text(Ints{padding.before, padding.after}); }
std::string text(const CoreRange& range) {
  return to_text(Ints{range.x0, range.y0, range.x1, range.y1});
}
std::string text(const MemoryConfig& memory);
std::string text(const Data& data);
std::string text(const Step& step) { return to_json(step); }
std::string text(const DeviceConfig& device) { return to_json(device); }

template <class Enum>
  requires std::is_enum_v<Enum>
std::string text(Enum value) {
  return fmt::format("\"{}\"", name_of(value));
}

template <class T>
std::string text(const std::vector<T>& values) {
  std::string list;
  for (const T& value : values) list += (list.empty() ? "" : ", ") + text(value);
  return "[" + list + "]";
}

/// An object on one line.
class Object {
 public:
  template <class T>
  void add(std::string_view key, const T& value) {
    members_ += fmt::format("{}\"{}\": {}", members_.empty() ? "" : ", ", key, text(value));
  }
  template <class T>
  void add(std::string_view key, const std::optional<T>& value) {
    if (value) add(key, *value);
  }
  std::string str() const { return "{" + members_ + "}"; }

 private:
  std::string members_;
};

std::string text(const MemoryConfig& memory) {
  Object object;
  object.add("buffer_type", memory.buffer_type);
  if (memory.sharded()) {
    object.add("memory_layout", memory.memory_layout);
    object.add("shard_shape", memory.shard_shape);
    object.add("grid", memory.grid);
    if (memory.orientation != Orientation::row_major) object.add("orientation", memory.orientation);
  }
  return object.str();
}

std::string text(const Data& data) {
  Object object;
  object.add("values", data.values);
  if (data.values) return object.str();
  object.add("fill", data.fill);
  if (data.fill != Fill::iota) object.add("seed", data.seed);
  object.add("low", data.low);
  object.add("high", data.high);
  if (data.period != 1) object.add("period", data.period);
  return object.str();
}

/// One of a case's history.
std::string text(const Case& earlier) {
  Object object;
  object.add("device", earlier.device);
  if (earlier.schedule != 0) object.add("schedule", earlier.schedule);
  object.add("steps", earlier.steps);
  return object.str();
}

/// A list with one item a line.
template <class T>
std::string lines(const std::vector<T>& items) {
  std::string list;
  for (const T& item : items) list += (list.empty() ? "\n    " : ",\n    ") + text(item);
  return "[" + list + "\n  ]";
}

}  // namespace

std::string to_json(const Data& data) { return text(data); }
std::string to_json(const MemoryConfig& memory) { return text(memory); }

std::string to_json(const DeviceConfig& device) {
  Object object;
  object.add("arch", device.arch);
  if (device.release != Release{}) object.add("release", device.release);
  object.add("grid", device.grid);
  object.add("l1_bytes", device.l1_bytes);
  object.add("dram_banks", device.dram_banks);
  object.add("l1_alignment", device.l1_alignment);
  object.add("dram_alignment", device.dram_alignment);
  return object.str();
}

std::string to_json(const Step& step) {
  static const Step defaults;
  const OpSignature& signature = signature_of(step.op);
  Object object;
  object.add("op", step.op);
  if (!step.in.empty()) object.add("in", step.in);
  if (has_result(step.op)) object.add(step.into ? "into" : "out", step.out);
  for (const Attribute attribute : signature.required) {
    with_member(attribute, [&](auto member) { object.add(name_of(attribute), step.*member); });
  }
  for (const Attribute attribute : signature.optional) {
    with_member(attribute, [&](auto member) {
      if (step.*member != defaults.*member) object.add(name_of(attribute), step.*member);
    });
  }
  if (step.queue != 0) object.add("queue", step.queue);
  return object.str();
}

std::string to_json(const Case& test_case) {
  std::string json = fmt::format("{{\n  \"version\": {},\n", kFormatVersion);
  if (!test_case.note.empty()) json += fmt::format("  \"note\": {},\n", text(test_case.note));
  json += fmt::format("  \"device\": {},\n",
                      test_case.kernel ? "{\"arch\": " + text(test_case.kernel->core) + "}"
                                       : to_json(test_case.device));
  if (test_case.schedule != 0) json += fmt::format("  \"schedule\": {},\n", test_case.schedule);
  if (test_case.kernel) return json + json_members(*test_case.kernel) + "\n}\n";
  if (!test_case.custom_op.empty())
    json += fmt::format("  \"custom_op\": {},\n", text(test_case.custom_op));
  if (test_case.repeat != 1) json += fmt::format("  \"repeat\": {},\n", test_case.repeat);
  if (!test_case.history.empty())
    json += fmt::format("  \"history\": {},\n", lines(test_case.history));
  return json + fmt::format("  \"steps\": {}\n}}\n", lines(test_case.steps));
}

}  // namespace tilecheck
