#include "cli/nki/nki_tracer.hpp"

#include <fmt/ranges.h>

#include "case/case_file.hpp"
#include "case/json_document.hpp"
#include "case/json_string.hpp"
#include "cli/output/json_object.hpp"
#include "core/files.hpp"

namespace tilecheck::cli {
namespace {

using nlohmann::json;

json tracer_reply(const std::string& line) {
  json reply = json::parse(line, nullptr, false);
  if (!reply.is_object()) throw TraceStopped("--python does not answer as the tracer does");
  if (!reply.contains("stopped")) return reply;
  throw TraceStopped(without_controls(reply.at("reason")), reply.at("stopped") == "invalid",
                     reply.value("source", ""), reply.value<int64_t>("line", 0));
}

}  // namespace

std::string json_list(const std::vector<std::string>& texts) {
  std::vector<std::string> quoted;
  quoted.reserve(texts.size());
  for (const std::string& text : texts) quoted.push_back(json_string(text));
  return fmt::format("[{}]", fmt::join(quoted, ", "));
}

NkiTracer::NkiTracer(const Arguments& arguments)
    : arguments_(arguments), child_(python_command(arguments, "_nki")) {}

std::string NkiTracer::exchange(const std::string& request) {
  const double seconds = arguments_.timeout.value_or(kDefaultTraceSeconds);
  child_.allow(seconds);
  try {
    child_.write(request + "\n");
    std::string reply = child_.read_line();
    if (const std::string printed = child_.last_errors(); !printed.empty())
      fmt::print(stderr, "{}\n", printed);
    child_.forget_errors();
    return reply;
  } catch (const ChildLost& lost) {
    const bool hangs = lost.cause == ChildLost::Cause::silent;
    child_.end(hangs ? 0 : 1);
    const std::string what =
        hangs ? fmt::format("is still running your code after {} s; see --timeout", seconds)
              : "ended before it had finished";
    const std::string printed = child_.last_errors();
    throw TraceStopped(
        fmt::format("{} {}{}{}", arguments_.python, what, printed.empty() ? "" : ":\n", printed));
  }
}

TracedKernel NkiTracer::trace() {
  JsonObject request;
  request.add("kernel", arguments_.files.at(0))
      .add_raw("arguments", json_list(arguments_.kernel_arguments))
      .add("grid", arguments_.grid)
      .add("arch", arguments_.arch)
      .add("seed", arguments_.seed.value_or(0))
      .add("reference", arguments_.reference)
      .add("folder", folder());
  if (arguments_.tolerance) request.add("tolerance", *arguments_.tolerance);
  const json reply = tracer_reply(exchange(request.str()));

  TracedKernel traced{.notes = reply.at("notes"), .tolerance = reply.at("tolerance")};
  for (const json& input : reply.at("inputs"))
    traced.inputs.emplace(input.at("position"), input.at("buffer"));
  for (const json& output : reply.at("outputs"))
    traced.outputs.emplace_back(output.at("buffer"), output.at("shape").get<Shape>());
  try {
    const std::string text = read_file(folder() + "/case.json", INT64_MAX);
    traced.test_case = parse_case(text, arguments_.files.at(0), folder());
  } catch (const InvalidInput& error) {
    throw TraceStopped(fmt::format("the traced kernel is not a valid case: {}", error.what()));
  }
  traced.test_case.schedule = arguments_.seed.value_or(0);
  return traced;
}

ReferenceComparison NkiTracer::compare() {
  const json reply = tracer_reply(exchange(""));
  ReferenceComparison comparison{.largest_error = reply.at("worst")};
  for (const json& found : reply.at("findings")) {
    comparison.findings.push_back(
        {.kind = parse_name<FindingKind>(found.at("kind").get<std::string>(), "kind", "reply"),
         .detail = "reference",
         .message = found.at("message"),
         .source = found.at("source"),
         .line = found.at("line").get<int64_t>()});
  }
  return comparison;
}

}  // namespace tilecheck::cli
