#include "backend/protocol.hpp"

#include <fmt/format.h>

#include "backend/child_process.hpp"
#include "case/case_file.hpp"
#include "case/fill.hpp"
#include "case/json_document.hpp"
#include "case/json_string.hpp"
#include "case/limits.hpp"

namespace tilecheck::protocol {
namespace {

static_assert(std::endian::native == std::endian::little, "words are sent as they lie in memory");

nlohmann::json object_of(const std::string& line) {
  nlohmann::json value = nlohmann::json::parse(line, nullptr, false);
  if (!value.is_object()) throw InvalidInput("", "expected a JSON object, not " + in_quotes(line));
  return value;
}

template <class Read>
auto list_of(const JsonNode& node, const Read& read) {
  std::vector<decltype(read(node))> items;
  items.reserve(node.size());
  for (size_t i = 0; i < node.size(); ++i) items.push_back(read(node.item(i)));
  return items;
}

int64_t read_count(const JsonNode& node) {
  if (node.integer() < 0) node.fail("must not be negative");
  return node.integer();
}

Size2 read_tile(const JsonNode& node) {
  if (node.size() != 2) node.fail("expected [height, width]");
  return {read_count(node.item(0)), read_count(node.item(1))};
}

template <class Enum>
void read_names(const JsonNode& root, const char* key, const char* what, Accepted<Enum>& target) {
  if (root.has(key))
    target.listed = list_of(root[key], [&](const JsonNode& item) { return item.name<Enum>(what); });
}

/// Without the overrides that only repeat the profile, so that saved cases stay short.
DeviceConfig plainest(DeviceConfig device) {
  const Chip profile = chip_of({device.arch});
  if (device.grid == profile.grid) device.grid.reset();
  if (device.dram_banks == profile.dram_banks) device.dram_banks.reset();
  return device;
}

/// What an upload's tile padding should hold. Zeros there would hide an op that reads it.
std::optional<int> padding_value(const TensorType& type, uint64_t schedule) {
  constexpr std::array kValues{96, -96, 3, -1024};
  // Padding that shares an exponent with elements would change their values.
  if (!type.tiled() || (is_block_float(type.dtype) && extent_from_end(type.shape, 1) % 16 != 0))
    return std::nullopt;
  return is_float(type.dtype) ? kValues.at(schedule % kValues.size()) : kValues[0];
}

/// With every default spelled out, so that a backend needs to know none.
std::string type_json(const TensorType& type, std::optional<int> padding) {
  const MemoryConfig& memory = type.memory;
  nlohmann::json placed{{"buffer_type", name_of(memory.buffer_type)},
                        {"memory_layout", name_of(memory.memory_layout)}};
  if (memory.sharded()) {
    placed["shard_shape"] = {memory.shard_shape.height, memory.shard_shape.width};
    placed["orientation"] = name_of(memory.orientation);
    for (const CoreRange& range : memory.grid)
      placed["grid"].push_back({range.x0, range.y0, range.x1, range.y1});
  }
  return fmt::format(
      R"({{"shape": {}, "dtype": "{}", "layout": "{}", "tile": {}, "memory": {}{}}})",
      to_text(type.shape), name_of(type.dtype), name_of(type.layout), to_text(type.tile),
      placed.dump(), padding ? fmt::format(R"(, "padding_value": {})", *padding) : "");
}

Finding read_failure(const JsonNode& root) {
  const auto kind = root["failed"].name<FindingKind>("kind of failure");
  if (kind != FindingKind::build_failure && kind != FindingKind::device_error &&
      kind != FindingKind::hang)
    root["failed"].fail("expected build_failure, device_error or hang");
  return {.kind = kind, .message = without_controls(root["message"].text())};
}

StepReport read_step_report(const JsonNode& root) {
  StepReport report;
  if (root.has("padded_shape"))
    report.claimed_sizes["padded_shape"] = list_of(root["padded_shape"], read_count);
  for (const char* key : {"address", "page_bytes", "aligned_page_bytes", "num_pages",
                          "bytes_per_bank", "reserved_bytes_per_bank"}) {
    if (root.has(key)) report.claimed_sizes[key] = {read_count(root[key])};
  }
  if (root.has("result_layout"))
    report.claimed_layout = root["result_layout"].name<Layout>("layout");
  if (root.has("result_memory")) report.claimed_memory = read_memory(root["result_memory"]);
  if (root.has("compile_seconds")) report.compile_seconds = root["compile_seconds"].number();
  return report;
}

}  // namespace

Greeting read_greeting(const std::string& line) {
  const nlohmann::json json = object_of(line);
  const JsonNode root(json, "greeting");
  if (const int64_t version = root["protocol"].integer(); version != kVersion) {
    throw InvalidInput(
        "", fmt::format("it speaks protocol {}, and this tilecheck speaks {}", version, kVersion));
  }
  Greeting greeting{{.external = true,
                     .name = root.has("name") ? without_controls(root["name"].text()) : "backend"}};
  Capabilities& offer = greeting.capabilities;
  if (root.has("arithmetic")) offer.arithmetic = root["arithmetic"].name<Arithmetic>("arithmetic");
  offer.compiles = root.has("compiles") && root["compiles"].boolean();
  greeting.restarts = root.has("restarts") && root["restarts"].boolean();
  if (root.has("device")) {
    const nlohmann::json empty_case{{"version", kFormatVersion},
                                    {"device", json["device"]},
                                    {"steps", {{{"op", "input"}, {"out", "x"}, {"shape", {1}}}}}};
    offer.device = plainest(parse_case(empty_case.dump(), "greeting").device);
  }
  read_names(root, "ops", "op", offer.ops);
  read_names(root, "dtypes", "dtype", offer.dtypes);
  read_names(root, "layouts", "layout", offer.layouts);
  read_names(root, "buffer_types", "buffer type", offer.buffer_types);
  read_names(root, "memory_layouts", "memory layout", offer.memory_layouts);
  if (root.has("tiles")) offer.tiles.listed = list_of(root["tiles"], read_tile);
  if (root.has("setup_errors"))
    greeting.setup_errors =
        list_of(root["setup_errors"], [](const JsonNode& n) { return n.text(); });
  return greeting;
}

Reply read_reply(const std::string& line, bool has_tensor) {
  const nlohmann::json json = object_of(line);
  const JsonNode root(json, "reply");
  if (root.has("refused")) return {Refusal{.reason = without_controls(root["refused"].text())}};
  if (root.has("error"))
    return {Refusal{.reason = without_controls(root["error"].text()), .setup_error = true}};
  if (root.has("failed")) return {.failure = read_failure(root)};
  if (root.has("ended")) return {.ended = static_cast<int>(read_count(root["ended"]) % 256)};
  Reply reply{.report = read_step_report(root)};
  if (!has_tensor) return reply;
  reply.tensor = {list_of(root["shape"], read_count), root["dtype"].name<DType>("dtype")};
  reply.bytes = root["bytes"].integer();
  const int64_t count = element_count(reply.tensor.shape);
  if (count > limits::kElementsPerRun) root["shape"].fail("is larger than any tensor of a run");
  if (reply.bytes != 4 * count) {
    root["bytes"].fail(fmt::format("is {}, but the shape {} takes {}", reply.bytes,
                                   to_text(reply.tensor.shape), 4 * count));
  }
  return reply;
}

std::string step_members(const Case& test_case, const Plan& plan, size_t index) {
  Step step = test_case.steps[index];
  step.data = {};
  std::string members = R"("step": )" + to_json(step);
  const std::optional<TensorId> result = plan.steps[index].result;
  if (!result) return members;
  const TensorType& type = plan.type(*result);
  return members + R"(, "result": )" +
         type_json(type,
                   is_upload(step.op) ? padding_value(type, test_case.schedule) : std::nullopt);
}

std::string step_request(const Case& test_case, const Plan& plan, size_t index, double timeout) {
  const Step& step = test_case.steps[index];
  const std::optional<TensorId> result = plan.steps[index].result;
  std::vector<uint32_t> words;
  if (result && is_upload(step.op))
    words = host_values(step.data, plan.type(*result).shape, plan.type(*result).dtype).words;
  const size_t bytes = 4 * words.size();
  return fmt::format("{{\"request\": \"step\", {}, \"timeout\": {}, \"bytes\": {}}}\n",
                     step_members(test_case, plan, index), timeout, bytes)
      .append(reinterpret_cast<const char*>(words.data()), bytes);
}

std::string fetch_request(const std::string& name) {
  return fmt::format("{{\"request\": \"fetch\", \"tensor\": {}}}\n", json_string(name));
}

std::string reset_request() { return "{\"request\": \"reset\"}\n"; }
std::string restart_request() { return "{\"request\": \"restart\"}\n"; }

}  // namespace tilecheck::protocol
