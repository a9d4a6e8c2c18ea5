#include "neuron/kernel/call.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>

#include "core/names.hpp"

namespace tilecheck::loops {
namespace {

/// It is shown in a command, so it must not be able to steer a terminal.
std::string read_option(const JsonNode& node) {
  if (std::ranges::any_of(node.text(), is_control)) node.fail("it holds a control character");
  return node.text();
}

}  // namespace

bool NkiCall::operator==(const NkiCall& other) const {
  return std::tie(kernel, reference, arguments, grid, arch, tolerance) ==
         std::tie(other.kernel, other.reference, other.arguments, other.grid, other.arch,
                  other.tolerance);
}

NkiCall read_call(const JsonNode& node) {
  node.allow_keys({"kernel", "arguments", "grid", "arch", "reference", "tolerance"});
  NkiCall call{read_option(node["kernel"])};
  if (node.has("arguments")) call.arguments = node["arguments"].map(read_option);
  if (node.has("grid")) call.grid = read_option(node["grid"]);
  if (node.has("arch")) call.arch = read_option(node["arch"]);
  if (node.has("reference")) call.reference = read_option(node["reference"]);
  if (node.has("tolerance")) call.tolerance = node["tolerance"].number();
  if (!(call.tolerance.value_or(0) >= 0 && call.tolerance.value_or(0) <= 1e9))
    node["tolerance"].fail("expected 0 to 1e9");
  return call;
}

Json json_of(const NkiCall& call) {
  Json json{{"kernel", call.kernel}, {"arguments", call.arguments}};
  if (!call.grid.empty()) json["grid"] = call.grid;
  if (!call.arch.empty()) json["arch"] = call.arch;
  if (!call.reference.empty()) json["reference"] = call.reference;
  if (call.tolerance) json["tolerance"] = *call.tolerance;
  return json;
}

std::string options_text(const NkiCall& call, uint64_t seed) {
  std::string text = shell_word(call.kernel.starts_with('-') ? "./" + call.kernel : call.kernel);
  const auto add = [&](const char* option, const std::string& value) {
    if (!value.empty())
      text.append(" ").append(option).append(value[0] == '-' ? "=" : " ").append(shell_word(value));
  };
  for (const std::string& argument : call.arguments) add("--arg", argument);
  add("--grid", call.grid);
  add("--arch", call.arch);
  add("--reference", call.reference);
  if (call.tolerance) add("--tolerance", Json(*call.tolerance).dump());
  if (seed != 0) add("--seed", std::to_string(seed));
  return text;
}

}  // namespace tilecheck::loops
