#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "case/case_file.hpp"
#include "case/declaration.hpp"
#include "case/json.hpp"
#include "case/limits.hpp"
#include "case/rules.hpp"
#include "case/validate.hpp"
#include "core/files.hpp"
#include "core/host_tensor.hpp"

namespace tilecheck {
namespace {

namespace fs = std::filesystem;

void read(const JsonNode& node, int64_t& value) { value = node.integer(); }
void read(const JsonNode& node, double& value) { value = node.number(); }
void read(const JsonNode& node, std::string& value) { value = node.text(); }
void read(const JsonNode& node, Arch& value) { value = node.name<Arch>("arch"); }
void read(const JsonNode& node, Release& value) { value = node.name<Release>("release"); }
void read(const JsonNode& node, DType& value) { value = node.name<DType>("dtype"); }
void read(const JsonNode& node, Layout& value) { value = node.name<Layout>("layout"); }
void read(const JsonNode& node, Fill& value) { value = node.name<Fill>("fill"); }
void read(const JsonNode& node, BufferType& value) { value = node.name<BufferType>("buffer type"); }
void read(const JsonNode& node, MemoryLayout& value) {
  value = node.name<MemoryLayout>("memory layout");
}
void read(const JsonNode& node, Orientation& value) {
  value = node.name<Orientation>("orientation");
}

void read_tuple(const JsonNode& node, const char* form, std::initializer_list<int64_t*> fields) {
  if (!node.is_list() || node.size() != fields.size()) node.fail(fmt::format("expected {}", form));
  size_t index = 0;
  for (int64_t* field : fields) *field = node.item(index++).integer();
}

void read(const JsonNode& node, Size2& size) {
  read_tuple(node, "[height, width]", {&size.height, &size.width});
}
void read(const JsonNode& node, Core& core) { read_tuple(node, "[x, y]", {&core.x, &core.y}); }
void read(const JsonNode& node, CoreRange& range) {
  read_tuple(node, "a rectangle [x0, y0, x1, y1]", {&range.x0, &range.y0, &range.x1, &range.y1});
}

void read(const JsonNode& node, MemoryConfig& memory);
void read(const JsonNode& node, Data& data);
void read(const JsonNode& node, DeviceConfig& device);

template <class T>
void read(const JsonNode& node, std::vector<T>& values) {
  values.resize(node.size());
  for (size_t i = 0; i < values.size(); ++i) read(node.item(i), values[i]);
}

template <class T>
void read(const JsonNode& node, std::optional<T>& value) {
  value = T();
  read(node, *value);
}

template <class T>
void read_if_given(const JsonNode& object, std::string_view key, T& value) {
  if (object.has(key)) read(object[key], value);
}

void read(const JsonNode& node, MemoryConfig& memory) {
  node.allow_keys({"buffer_type", "memory_layout", "shard_shape", "grid", "orientation"});
  read_if_given(node, "buffer_type", memory.buffer_type);
  read_if_given(node, "memory_layout", memory.memory_layout);
  read_if_given(node, "orientation", memory.orientation);
  if (memory.is_nd()) {
    const JsonNode extents = node["shard_shape"];
    if (extents.size() < 1 || extents.size() > limits::kRank)
      extents.fail(fmt::format("expected 1 to {} extents", limits::kRank));
    memory.set_shard_extents(extents.map(&JsonNode::integer));
    read(node["grid"], memory.grid);
  } else if (memory.sharded()) {
    read(node["shard_shape"], memory.shard_shape);
    read(node["grid"], memory.grid);
  } else if (node.has("shard_shape") || node.has("grid") ||
             memory.orientation != Orientation::row_major) {
    node.fail(R"("shard_shape", "grid" and "orientation" need a sharded "memory_layout")");
  }
}

/// All but "npy", which needs the file's folder.
void read(const JsonNode& node, Data& data) {
  node.allow_keys({"fill", "seed", "low", "high", "period", "values", "npy"});
  const bool ranged = node.has("low") || node.has("high");
  const bool filled = node.has("fill") || node.has("seed") || ranged;
  if (std::ranges::count(std::array{filled, node.has("values"), node.has("npy")}, true) > 1) {
    node.fail(R"(give only one of a fill, "values" and "npy")");
  }
  read_if_given(node, "values", data.values);
  read_if_given(node, "fill", data.fill);
  read_if_given(node, "low", data.low);
  read_if_given(node, "high", data.high);
  if (node.has("seed")) data.seed = node["seed"].seed();
  read_if_given(node, "period", data.period);
  if (data.fill != Fill::random && (data.low || (data.high && data.fill != Fill::sparse)))
    node.fail(R"(only the random fill takes "low" and "high", and the sparse fill "high")");
  if (node.has("period") && data.fill != Fill::sparse)
    node.fail(R"(only the sparse fill takes "period")");
  if (data.fill == Fill::iota && node.has("seed")) node.fail("iota takes no seed");
}

void load_npy(const JsonNode& node, const CaseFolder& folder, Step& step) {
  if (!folder) node.fail("only a case that is read from a file can name a .npy file");
  if (fs::path(node.text()).is_absolute()) node.fail("the path must be relative to the case file");
  const fs::path path = fs::path(*folder) / node.text();
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored))
    node.fail("there is no file " + in_quotes(node.text()) + " beside the case file");
  NpyArray array = parse_npy(read_file(path, limits::kNpyBytes), node.place());
  // The same count in another arrangement is most likely a transposed array.
  const auto squeezed = [](Shape shape) {
    std::erase(shape, 1);
    return shape;
  };
  if (step.op == Op::input && array.shape.size() > 1 &&
      squeezed(array.shape) != squeezed(step.shape)) {
    node.fail(fmt::format("the file holds {}, but the shape is {}", to_text(array.shape),
                          to_text(step.shape)));
  }
  step.data.values = std::move(array.values);
}

Ints read_pair(const JsonNode& node) {
  Ints pair(2);
  read_tuple(node, "a list of two numbers", {&pair[0], &pair[1]});
  return pair;
}

int64_t read_op(const JsonNode& node) { return static_cast<int64_t>(node.name<Op>("op")); }

AttributeValue read_attribute(const Attribute& attribute, const JsonNode& node) {
  using enum AttributeType;
  Ints numbers;
  switch (attribute.type) {
    case axis:
    case count: return attribute.width == 1 ? Ints{node.integer()} : read_pair(node);
    case axes: return node.is_list() ? node.map(&JsonNode::integer) : Ints{node.integer()};
    case permutation:
    case per_axis:
      if (attribute.width == 1) return node.map(&JsonNode::integer);
      for (const Ints& pair : node.map(read_pair))
        numbers.insert(numbers.end(), pair.begin(), pair.end());
      break;
    case choice:
      numbers.push_back(find_name(node.text(), attribute.choices, attribute.key, node.place()));
      break;
    case flag: return Ints{node.boolean() ? 1 : 0};
    case scalar:
      return node.is_integer() ? Scalar::of_integer(node.integer())
                               : Scalar::of_real(static_cast<float>(node.number()));
    case real: return node.number();
    case activation: return Ints{read_op(node)};
    case activations: return node.map(read_op);
    case name: return node.text();
  }
  return numbers;
}

void check_step_keys(const JsonNode& node, const OpSignature& signature) {
  std::vector<std::string_view> keys{"op", "in", "queue", "note"};
  if (!signature.results.empty()) keys.insert(keys.end(), {"out", "into"});
  for (const Attribute& attribute : signature.attributes) keys.push_back(attribute.key);
  if (signature.shape != Takes::no) keys.emplace_back("shape");
  if (signature.dtype != Takes::no) keys.emplace_back("dtype");
  if (signature.layout != Takes::no) keys.insert(keys.end(), {"layout", "tile"});
  if (signature.takes_memory()) keys.emplace_back("memory");
  if (is_upload(signature.op.value())) keys.emplace_back("data");
  node.allow_keys(keys);
}

void read_results(const JsonNode& node, const OpSignature& signature, Step& step) {
  step.into = node.has("into") || step.op == Op::write;
  if (step.into && node.has("out")) node.fail(R"(give "out" or "into", not both)");
  const JsonNode names = node[step.into ? "into" : "out"];
  step.out = signature.has_several_results && !step.into ? names.map(&JsonNode::text)
                                                         : std::vector{names.text()};
  if (signature.shape == Takes::required) read(node["shape"], step.shape);
  if (signature.dtype == Takes::required || node.has("dtype")) read(node["dtype"], step.dtype);
  if (signature.layout == Takes::required || node.has("layout")) read(node["layout"], step.layout);
  read_if_given(node, "tile", step.tile);
  read_if_given(node, "memory", step.memory);
  read_if_given(node, "data", step.data);
}

/// Any key that no step has is an attribute, which validation looks into.
Step read_declared_step(const JsonNode& node, Op op) {
  constexpr std::array kStepKeys{"op", "in", "out", "memory", "queue", "note", "result_shapes"};
  Step step{op};
  read(node["in"], step.in);
  step.out =
      node["out"].is_list() ? node["out"].map(&JsonNode::text) : std::vector{node["out"].text()};
  read_if_given(node, "memory", step.memory);
  read_if_given(node, "queue", step.queue);
  read_if_given(node, "result_shapes", step.result_shapes);
  for (const std::string& key : node.keys()) {
    if (std::ranges::count(kStepKeys, key) == 0)
      step.arguments.emplace_back(key, node.has(key) ? node[key].dump() : "null");
  }
  std::ranges::sort(step.arguments);
  return step;
}

Step read_step(const JsonNode& node, const CaseFolder& folder) {
  // Without this key, "ttnn.add" is another spelling of the built-in op.
  if (node.has("result_shapes")) return read_declared_step(node, stored_op(node["op"].text()));
  Step step{node["op"].name<Op>("op")};
  const OpSignature& signature = signature_of(step.op);
  if (signature.declaration) return read_declared_step(node, step.op);
  check_step_keys(node, signature);
  read_if_given(node, "in", step.in);
  read_if_given(node, "queue", step.queue);
  if (!signature.results.empty()) read_results(node, signature, step);
  for (const Attribute& attribute : signature.attributes) {
    if (!attribute.optional || node.has(attribute.key))
      step.set(attribute.key, read_attribute(attribute, node[attribute.key]));
  }
  if (node.has("data") && node["data"].has("npy")) load_npy(node["data"]["npy"], folder, step);
  return step;
}

void read(const JsonNode& node, DeviceConfig& device) {
  node.allow_keys(
      {"arch", "release", "grid", "l1_bytes", "dram_banks", "l1_alignment", "dram_alignment"});
  read_if_given(node, "arch", device.arch);
  read_if_given(node, "release", device.release);
  read_if_given(node, "grid", device.grid);
  read_if_given(node, "l1_bytes", device.l1_bytes);
  read_if_given(node, "dram_banks", device.dram_banks);
  read_if_given(node, "l1_alignment", device.l1_alignment);
  read_if_given(node, "dram_alignment", device.dram_alignment);
}

Case read_op_case(const JsonNode& root, const CaseFolder& folder) {
  root.allow_keys({"version", "note", "device", "schedule", "steps", "kernel", "history", "repeat",
                   "custom_op"});
  OpCase ops;
  read_if_given(root, "device", ops.device);
  if (root.has("schedule")) ops.timing_seed = root["schedule"].seed();
  read_if_given(root, "custom_op", ops.custom_op);
  const JsonNode steps = root["steps"];
  for (size_t index = 0, count = steps.size(); index < count; ++index) {
    try {
      ops.steps.push_back(read_step(steps.item(index), folder));
    } catch (const InvalidInput& error) {
      const bool may_be_its_own =
          !ops.custom_op.empty() && std::strstr(error.what(), "unknown op") != nullptr;
      throw InvalidStep(index, "",
                        may_be_its_own ? needs_own_program(ops.custom_op) : error.what());
    }
  }
  return Case(std::move(ops));
}

Case read_case(const JsonNode& root, const CaseFolder& folder);

Case read_earlier_case(const JsonNode& node, const CaseFolder& folder) {
  if (node.has("kernel") || node.has("history") || node.has("repeat"))
    node.fail(R"(an earlier case takes no "kernel", "history" or "repeat")");
  try {
    return read_case(node, folder);
  } catch (const InvalidStep& error) {
    // Its step is none of the case's own, whose lines are known.
    throw InvalidInput(std::string_view(error.what()).starts_with(node.place()) ? "" : node.place(),
                       error.what());
  }
}

Case read_case(const JsonNode& root, const CaseFolder& folder) {
  // First, as a later version may have keys that this one lacks.
  if (root.has("version") && root["version"].integer() != kFormatVersion) {
    root["version"].fail(fmt::format("this tilecheck reads version {}, not {}", kFormatVersion,
                                     root["version"].integer()));
  }
  Case test_case =
      root.has("kernel") ? loops::read_loop_case(root, folder) : read_op_case(root, folder);
  read_if_given(root, "note", test_case.note);
  read_if_given(root, "repeat", test_case.repeat);
  if (test_case.repeat < 1 || test_case.repeat > limits::kRepeat)
    reject("repeat", "{} is outside 1 to {}", test_case.repeat, limits::kRepeat);
  if (!root.has("history")) return test_case;
  if (root["history"].size() > limits::kHistory)
    reject("history", "more than the limit of {} cases", limits::kHistory);
  test_case.history =
      root["history"].map([&](const JsonNode& node) { return read_earlier_case(node, folder); });
  return test_case;
}

}  // namespace

DeviceConfig read_device(const JsonNode& node) {
  DeviceConfig device;
  read(node, device);
  check_device(device);
  return device;
}

Case read_embedded_case(const JsonNode& node) { return parse_case(node.dump(), node.place()); }

Step read_embedded_step(const JsonNode& node) { return read_step(node, {}); }

Data read_data(const JsonNode& node, const CaseFolder& folder, const Shape& shape) {
  Step input{.shape = shape};
  read(node, input.data);
  if (node.has("npy")) load_npy(node["npy"], folder, input);
  return std::move(input.data);
}

MemoryConfig read_memory(const JsonNode& node) {
  MemoryConfig memory;
  read(node, memory);
  return memory;
}

Case parse_case(std::string_view text, const std::string& file, const CaseFolder& folder) {
  const JsonDocument document = parse_json(text, file);
  try {
    return read_case(document.root(""), folder);
  } catch (const InvalidStep& error) {
    const bool placed = error.step < document.step_lines.size();
    throw InvalidInput(placed ? fmt::format("{}:{}", file, document.step_lines[error.step]) : file,
                       error.what());
  } catch (const InvalidInput& error) {
    throw InvalidInput(file, error.what());
  }
}

Case load_runnable_case(const std::string& path) {
  Case test_case = load_case(path);
  if (test_case.world() == WorldKind::ops) require_declarations(test_case.ops(), path);
  return test_case;
}

Case load_case(const std::string& path) {
  return parse_case(read_file(path, limits::kFileBytes), path,
                    fs::path(path).parent_path().string());
}

}  // namespace tilecheck
