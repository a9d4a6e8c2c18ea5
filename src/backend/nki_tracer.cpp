#include "backend/nki_tracer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "case/case_file.hpp"
#include "case/json.hpp"
#include "core/files.hpp"
#include "neuron/kernel/kernel.hpp"

namespace tilecheck {
namespace {

Json tracer_reply(const std::string& line) {
  Json reply = Json::parse(line, nullptr, false);
  if (!reply.is_object()) throw TraceStopped("--python does not answer as the tracer does");
  if (!reply.contains("stopped")) return reply;
  throw TraceStopped(without_controls(reply.at("reason")), reply.at("stopped") == "invalid",
                     reply.value("source", ""), reply.value<int64_t>("line", 0));
}

}  // namespace

NkiTracer::NkiTracer(const BackendChoice& choice)
    : choice_(choice), child_(python_command(choice, "_nki")) {}

std::string NkiTracer::exchange(const std::string& request) {
  const double seconds = choice_.timeout.value_or(kDefaultTraceSeconds);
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
        fmt::format("{} {}{}{}", choice_.python, what, printed.empty() ? "" : ":\n", printed));
  }
}

TracedKernel NkiTracer::trace(Json request) {
  request["folder"] = folder();
  const Json reply = tracer_reply(exchange(one_line(request)));
  TracedKernel traced{.notes = reply.at("notes"), .tolerance = reply.at("tolerance")};
  for (const Json& input : reply.at("inputs"))
    traced.inputs.emplace(input.at("position"), input.at("buffer"));
  for (const Json& output : reply.at("outputs"))
    traced.outputs.emplace_back(output.at("buffer"), output.at("shape").get<Shape>());
  try {
    const std::string text = read_file(folder() + "/case.json", INT64_MAX);
    const Case read = parse_case(text, request["kernel"], folder());
    traced.test_case = read.with_subject_of(loops::case_of(read.loops().kernel, request["seed"]));
  } catch (const InvalidInput& error) {
    throw TraceStopped(fmt::format("the traced kernel is not a valid case: {}", error.what()));
  }

  return traced;
}

ReferenceComparison NkiTracer::compare() {
  const Json reply = tracer_reply(exchange(""));
  ReferenceComparison comparison{.largest_error = reply.at("worst")};
  for (const Json& found : reply.at("findings")) {
    comparison.findings.push_back(
        {.kind = parse_name<FindingKind>(found.at("kind").get<std::string>(), "kind", "reply"),
         .detail = "reference",
         .message = found.at("message"),
         .source = found.at("source"),
         .line = found.at("line").get<int64_t>()});
  }
  return comparison;
}

}  // namespace tilecheck
