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

/// With every default spelled out, so that a backend needs to know none.
std::string type_json(const TensorType& type) {
  const MemoryConfig& memory = type.memory;
  nlohmann::json placed{{"buffer_type", name_of(memory.buffer_type)},
                        {"memory_layout", name_of(memory.memory_layout)}};
  if (memory.sharded()) {
    placed["shard_shape"] = {memory.shard_shape.height, memory.shard_shape.width};
    placed["orientation"] = name_of(memory.orientation);
    for (const CoreRange& range : memory.grid)
      placed["grid"].push_back({range.x0, range.y0, range.x1, range.y1});
  }
  return fmt::format(R"({{"shape": {}, "dtype": "{}", "layout": "{}", "tile": {}, "memory": {}}})",
                     to_text(type.shape), name_of(type.dtype), name_of(type.layout),
                     to_text(type.tile), placed.dump());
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
  Reply reply;
  if (root.has("padded_shape"))
    reply.sizes["padded_shape"] = list_of(root["padded_shape"], read_count);
  for (const char* key : {"address", "page_bytes", "aligned_page_bytes", "num_pages",
                          "bytes_per_bank", "reserved_bytes_per_bank"}) {
    if (root.has(key)) reply.sizes[key] = {read_count(root[key])};
  }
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
  const std::optional<TensorId> result = plan.steps[index].result;
  return R"("step": )" + to_json(step) +
         (result ? R"(, "result": )" + type_json(plan.type(*result)) : "");
}

std::string step_request(const Case& test_case, const Plan& plan, size_t index) {
  const Step& step = test_case.steps[index];
  const std::optional<TensorId> result = plan.steps[index].result;
  std::vector<uint32_t> words;
  if (result && (step.op == Op::input || step.op == Op::write))
    words = host_values(step.data, plan.type(*result).shape, plan.type(*result).dtype).words;
  const size_t bytes = 4 * words.size();
  return fmt::format("{{\"request\": \"step\", {}, \"bytes\": {}}}\n",
                     step_members(test_case, plan, index), bytes)
      .append(reinterpret_cast<const char*>(words.data()), bytes);
}

std::string fetch_request(const std::string& name) {
  return fmt::format("{{\"request\": \"fetch\", \"tensor\": {}}}\n", json_string(name));
}

std::string reset_request() { return "{\"request\": \"reset\"}\n"; }

}  // namespace tilecheck::protocol
