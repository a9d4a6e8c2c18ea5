#include "backend/nki_tracer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "case/case_file.hpp"

namespace tilecheck {
namespace {

Json tracer_reply(const std::string& line) {
  constexpr auto kCauses = loops::spellings("error", "invalid", "rejected", "broken");
  Json reply = Json::parse(line, nullptr, false);
  if (!reply.is_object()) throw TraceStopped("--python does not answer as the tracer does");
  if (!reply.contains("stopped")) return reply;
  const size_t cause = find_name(reply.at("stopped").get<std::string>(), kCauses, "cause", "reply");
  throw TraceStopped(without_controls(reply.at("reason")), static_cast<TraceStopped::Cause>(cause),
                     reply.value("source", ""), reply.value<int64_t>("line", 0));
}

loops::Id buffer_named(const loops::LoopKernel& kernel, const std::string& name) {
  const auto found = std::ranges::find(kernel.buffers, name, &loops::Buffer::name);
  if (found == kernel.buffers.end()) throw TraceStopped("the traced kernel lacks " + name);
  return static_cast<loops::Id>(found - kernel.buffers.begin());
}

Finding finding_of_reference(const Json& found) {
  return {.kind = parse_name<FindingKind>(found.at("kind").get<std::string>(), "kind", "reply"),
          .detail = "reference",
          .message = found.at("message"),
          .source = found.at("source"),
          .line = found.at("line").get<int64_t>()};
}

}  // namespace

const std::string& NkiTracer::folder() {
  if (!folder_) folder_.emplace("tilecheck-nki");
  return folder_->path();
}

Json NkiTracer::exchange(const Json& request) {
  const double seconds = choice_.timeout.value_or(kDefaultTraceSeconds);
  if (!child_) child_.emplace(python_command(choice_, "_nki"));
  child_->allow(seconds);
  try {
    child_->write(one_line(request) + "\n");
    const std::string reply = child_->read_line();
    if (std::string printed = child_->last_errors(); !printed.empty() && last_printed_.empty())
      fmt::print(stderr, "{}\n", last_printed_ = std::move(printed));
    child_->forget_errors();
    return tracer_reply(reply);
  } catch (const ChildLost& lost) {
    const bool hangs = lost.cause == ChildLost::Cause::silent;
    child_->end(hangs ? 0 : 1);
    const std::string what =
        hangs ? fmt::format("is still running your code after {} s; see --timeout", seconds)
              : "ended before it had finished";
    const std::string printed = child_->last_errors();
    child_.reset();
    throw TraceStopped(
        fmt::format("{} {}{}{}", choice_.python, what, printed.empty() ? "" : ":\n", printed));
  }
}

loops::LoopKernel NkiTracer::read_kernel(const std::string& name) {
  try {
    return parse_case(read_file(folder() + "/case.json", INT64_MAX), name, folder()).loops().kernel;
  } catch (const InvalidInput& error) {
    child_.reset();
    throw TraceStopped(fmt::format("the traced kernel is not a valid case: {}", error.what()));
  }
}

TracedCall NkiTracer::trace(const std::shared_ptr<const loops::NkiCall>& call, uint64_t seed,
                            const Probe& probe) {
  Json request = json_of(*call);
  request.update({{"request", "trace"}, {"seed", seed}, {"folder", folder()}});
  if (call->folder) request["case_folder"] = *call->folder;
  Json reply = exchange(request);
  while (reply.contains("probe")) {
    const loops::LoopKernel so_far = read_kernel(call->kernel);
    const std::optional<int64_t> value = probe(so_far, buffer_named(so_far, reply.at("probe")));
    reply = exchange({{"value", value ? Json(*value) : Json()}});
  }
  TracedCall traced{.test_case = loops::case_of(read_kernel(call->kernel), seed, call),
                    .notes = reply.at("notes"),
                    .tolerance = reply.at("tolerance")};
  const loops::LoopKernel& kernel = traced.test_case.loops().kernel;
  for (const Json& input : reply.at("inputs"))
    traced.inputs.emplace(input.at("position"), buffer_named(kernel, input.at("buffer")));
  for (const Json& output : reply.at("outputs"))
    traced.outputs.push_back(
        {buffer_named(kernel, output.at("buffer")), output.at("shape").get<Shape>()});
  return traced;
}

void NkiTracer::give(const std::string& name, const HostTensor& values) {
  const std::string path = fmt::format("{}/{}.npy", folder(), name);
  std::filesystem::remove(path);
  write_expendable_file(path, to_npy(values));
}

std::optional<ReferenceComparison> NkiTracer::compare(bool has_unrounded) {
  const Json reply = exchange({{"request", "compare"}, {"unrounded", has_unrounded}});
  if (reply.contains("needs")) return std::nullopt;
  ReferenceComparison comparison{.error = reply.at("error"),
                                 .tolerance = reply.at("tolerance"),
                                 .is_reference_finite = reply.at("finite")};
  for (const Json& found : reply.at("findings")) {
    ReferenceDifference& difference = comparison.differences.emplace_back(
        ReferenceDifference{finding_of_reference(found), found.at("output")});
    if (!found.at("element").is_null()) difference.element = found.at("element").get<int64_t>();
  }
  for (const Json& found : reply.at("warnings"))
    comparison.warnings.push_back(finding_of_reference(found));
  return comparison;
}

}  // namespace tilecheck
