#include "backend/protocol.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "case/case_file.hpp"
#include "case/declaration.hpp"
#include "case/json.hpp"
#include "case/limits.hpp"
#include "case/signature.hpp"
#include "case/step.hpp"
#include "core/child_process.hpp"

namespace tilecheck::protocol {
namespace {

static_assert(std::endian::native == std::endian::little, "words are sent as they lie in memory");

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
    target.listed = root[key].map([&](const JsonNode& item) { return item.name<Enum>(what); });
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
Json type_json(const TensorType& type, std::optional<int> padding) {
  Json memory = json_of(type.memory);
  memory["memory_layout"] = name_of(type.memory.memory_layout);
  if (type.memory.sharded()) memory["orientation"] = name_of(type.memory.orientation);
  Json json{{"shape", type.shape},
            {"dtype", name_of(type.dtype)},
            {"layout", name_of(type.layout)},
            {"tile", {type.tile.height, type.tile.width}},
            {"memory", memory}};
  if (padding) json["padding_value"] = *padding;
  return json;
}

Finding read_failure(const JsonNode& root) {
  const auto kind = root["failed"].name<FindingKind>("kind of failure");
  if (kind != FindingKind::build_failure && kind != FindingKind::device_error &&
      kind != FindingKind::hang)
    root["failed"].fail("expected build_failure, device_error or hang");
  return {.kind = kind, .message = without_controls(root["message"].text())};
}

TensorReport read_tensor_report(const JsonNode& root) {
  TensorReport report;
  if (root.has("padded_shape"))
    report.claimed_sizes["padded_shape"] = root["padded_shape"].map(read_count);
  for (const char* key : {"address", "page_bytes", "aligned_page_bytes", "num_pages",
                          "bytes_per_bank", "reserved_bytes_per_bank"}) {
    if (root.has(key)) report.claimed_sizes[key] = {read_count(root[key])};
  }
  if (root.has("result_layout"))
    report.claimed_layout = root["result_layout"].name<Layout>("layout");
  if (root.has("result_memory")) report.claimed_memory = read_memory(root["result_memory"]);

  return report;
}

}  // namespace

Greeting read_greeting(const std::string& line) {
  const JsonDocument document = parse_json_line(line);
  const JsonNode root = document.root("greeting");
  if (const int64_t version = root["protocol"].integer(); version != kVersion) {
    throw InvalidInput(
        "", fmt::format("it speaks protocol {}, and this tilecheck speaks {}", version, kVersion));
  }
  Greeting greeting{{.external = true,
                     .name = root.has("name") ? without_controls(root["name"].text()) : "backend"}};
  Capabilities& offer = greeting.capabilities;
  if (root.has("arithmetic")) offer.arithmetic = root["arithmetic"].name<Arithmetic>("arithmetic");
  offer.compiles = root.has("compiles") && root["compiles"].boolean();
  offer.previews = root.has("previews") && root["previews"].boolean();
  offer.takes_recorded_calls = root.has("recorded_calls") && root["recorded_calls"].boolean();
  greeting.restarts = root.has("restarts") && root["restarts"].boolean();
  if (root.has("device")) offer.device = plainest(read_device(root["device"]));
  offer.op_set = root.has("op_set") ? root["op_set"].integer() : 1;
  if (offer.op_set < 3) offer.keep_to_first_types();
  read_names(root, "ops", "op", offer.ops);
  if (root.has("version")) offer.version = without_controls(root["version"].text());
  if (root.has("setup")) offer.setup = root["setup"].map(&JsonNode::text);
  if (root.has("declared_ops")) {
    for (std::string& name : root["declared_ops"].map(&JsonNode::text))
      offer.declared_ops.insert(std::move(name));
  }
  read_names(root, "dtypes", "dtype", offer.dtypes);
  read_names(root, "layouts", "layout", offer.layouts);
  read_names(root, "buffer_types", "buffer type", offer.buffer_types);
  read_names(root, "memory_layouts", "memory layout", offer.memory_layouts);
  if (root.has("tiles")) offer.tiles.listed = root["tiles"].map(read_tile);
  if (root.has("setup_errors"))
    greeting.setup_errors = root["setup_errors"].map([](const JsonNode& n) { return n.text(); });
  return greeting;
}

Reply read_reply(const std::string& line, bool has_tensor) {
  const JsonDocument document = parse_json_line(line);
  const JsonNode root = document.root("reply");
  if (root.has("mistake")) throw DeclarationMistake(without_controls(root["mistake"].text()));
  if (root.has("refused")) return {Refusal{.reason = without_controls(root["refused"].text())}};
  if (root.has("error"))
    return {Refusal{.reason = without_controls(root["error"].text()), .setup_error = true}};
  if (root.has("failed")) return {.failure = read_failure(root)};
  if (root.has("ended")) return {.ended = static_cast<int>(read_count(root["ended"]) % 256)};
  Reply reply;
  if (root.has("kernel_lines")) reply.kernel_lines = read_kernel_coverage(root["kernel_lines"]);
  if (root.has("coverage")) {
    reply.coverage = root["coverage"].map([](const JsonNode& piece) {
      const auto number = static_cast<uint64_t>(piece.integer());
      return static_cast<uint32_t>(number ^ number >> 32);
    });
  }
  if (root.has("finding")) {
    reply.finding = read_kernel_finding(root["finding"]);
    return reply;
  }
  reply.results = root.has("results") ? root["results"].map(read_tensor_report)
                                      : std::vector{read_tensor_report(root)};
  if (root.has("compile_seconds")) reply.compile_seconds = root["compile_seconds"].number();
  if (!has_tensor) return reply;
  reply.tensor = {root["shape"].map(read_count), root["dtype"].name<DType>("dtype")};
  if (root.has("unknown")) reply.unknown = without_controls(root["unknown"].text());
  reply.bytes = root["bytes"].integer();
  const int64_t count = element_count(reply.tensor.shape);
  if (count > limits::kElementsPerRun) root["shape"].fail("is larger than any tensor of a run");
  if (reply.bytes != 4 * count) {
    root["bytes"].fail(fmt::format("is {}, but the shape {} takes {}", reply.bytes,
                                   to_text(reply.tensor.shape), 4 * count));
  }
  return reply;
}

Json step_members(const OpCase& test_case, const Plan& plan, size_t index) {
  Step step = test_case.steps[index];
  step.data = {};
  Json members{{"step", json_of(step)}};
  if (declaration_of(step.op) != nullptr && is_loaded(step.op)) {
    const DeclaredCall call = nearest_call(step, shapes_of(plan.types(plan.steps[index].inputs)));
    for (const auto& [key, value] : call.arguments) members["step"][key] = Json::parse(value);
  }
  for (const TensorId id : plan.steps[index].results) {
    const TensorType& type = plan.type(id);
    Json& place = lists_its_results(step) ? members["result"].emplace_back() : members["result"];
    place = type_json(
        type, is_upload(step.op) ? padding_value(type, test_case.timing_seed) : std::nullopt);
  }
  return members;
}

std::string step_request(const OpCase& test_case, const Plan& plan, size_t index, double timeout,
                         bool is_preview) {
  const Step& step = test_case.steps[index];
  std::vector<uint32_t> words;
  if (is_upload(step.op)) {
    const TensorType& type = plan.type(plan.steps[index].results[0]);
    words = host_values(step.data, type.shape, type.dtype).words;
  }
  Json request{{"request", "step"},
               {"timeout", timeout},
               {"schedule", test_case.timing_seed},
               {"bytes", 4 * words.size()}};
  if (is_preview) request["preview"] = true;
  request.update(step_members(test_case, plan, index));
  return (one_line(request) + "\n")
      .append(reinterpret_cast<const char*>(words.data()), 4 * words.size());
}

std::string fetch_request(const std::string& name) {
  return one_line({{"request", "fetch"}, {"tensor", name}}) + "\n";
}
std::string reset_request() { return one_line({{"request", "reset"}}) + "\n"; }
std::string restart_request() { return one_line({{"request", "restart"}}) + "\n"; }

}  // namespace tilecheck::protocol
