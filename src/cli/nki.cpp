// `nki`. The Python package traces the user's kernel into a case, which is judged as any other.

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "backend/nki_tracer.hpp"
#include "case/case_file.hpp"
#include "cli/arguments.hpp"
#include "core/files.hpp"
#include "core/host_tensor.hpp"
#include "properties/loops/oracles.hpp"
#include "ref/loops/interpreter.hpp"
#include "report/findings.hpp"
#include "report/presenter.hpp"

namespace tilecheck {
namespace {

namespace fs = std::filesystem;

loops::Id buffer_named(const loops::LoopKernel& kernel, const std::string& name) {
  const auto found = std::ranges::find(kernel.buffers, name, &loops::Buffer::name);
  if (found == kernel.buffers.end()) throw HarnessError("the traced kernel lacks " + name);
  return static_cast<loops::Id>(found - kernel.buffers.begin());
}

/// As the kernel finds them, which for one that it changes in place is not how it leaves them.
HostTensor first_values(const loops::Buffer& buffer) {
  HostTensor values = loops::host_values(buffer);
  if (buffer.type != loops::Type::bfloat16 && buffer.type != loops::Type::float16) return values;
  for (uint32_t& word : values.words)
    word = as_word(static_cast<float>(ref::stored_value(buffer.type, as_float(word))));
  return values;
}

bool has_outputs(const Verdict& verdict) {
  return verdict.kernel->run && !verdict.kernel->run->values.empty();
}

void dump_tensors(const fs::path& folder, const TracedKernel& traced, const Verdict& verdict) {
  const loops::LoopKernel& kernel = traced.test_case.loops().kernel;
  for (const auto& [position, name] : traced.inputs) {
    write_or_refuse("--dump", folder / fmt::format("arg{}.npy", position),
                    to_npy(first_values(kernel.buffers[buffer_named(kernel, name)])));
  }
  for (size_t number = 0; has_outputs(verdict) && number < traced.outputs.size(); ++number) {
    const auto& [name, shape] = traced.outputs[number];
    HostTensor values = verdict.kernel->run->values.at(buffer_named(kernel, name));
    values.shape = shape;
    write_or_refuse("--dump", folder / fmt::format("out{}.npy", number), to_npy(values));
  }
}

void add_findings(Verdict& verdict, const std::vector<Finding>& findings) {
  auto report = std::make_shared<KernelReport>(*verdict.kernel);
  report->findings.insert(report->findings.end(), findings.begin(), findings.end());
  if (!report->findings.empty()) verdict.finding = report->findings[0];
  verdict.kernel = std::move(report);
}

void print_nki_report(const Arguments& arguments, const TracedKernel& traced,
                      const Verdict& verdict,
                      const std::optional<ReferenceComparison>& comparison) {
  const std::string& name = arguments.files.at(0);

  if (arguments.json) {
    Json line = verdict_json(name, traced.test_case, verdict);
    line.update({{"outputs", traced.outputs.size()},
                 {"tolerance", traced.tolerance},
                 {"notes", traced.notes}});
    if (comparison) line["reference_error"] = comparison->largest_error;
    return print_json(line);
  }
  fmt::print("{}", loop_presenter().verdict_text(name, traced.test_case, verdict, false));
  for (const std::string& note : traced.notes) fmt::print("  note: {}\n", note);
  if (comparison && comparison->findings.empty()) {
    fmt::print("  matches {}: the largest relative error is {:.2g}, and the tolerance {:.2g}\n",
               arguments.reference, comparison->largest_error, traced.tolerance);
  } else if (!comparison && !arguments.reference.empty()) {
    fmt::print("  not compared with {}, as the kernel does not pass\n", arguments.reference);
  }
  if (!arguments.out.empty())
    fmt::print("  replay: {}\n", replay_command({.faults = arguments.faults}, arguments.out));
}

ExitStatus check_nki_kernel(const Arguments& arguments) {
  const std::unique_ptr<Backend> backend = backend_factory(arguments)();
  NkiTracer tracer(arguments);
  Json request{{"kernel", arguments.files.at(0)},
               {"arguments", arguments.kernel_arguments},
               {"grid", arguments.grid},
               {"arch", arguments.arch},
               {"seed", arguments.seed.value_or(0)},
               {"reference", arguments.reference}};
  if (arguments.tolerance) request["tolerance"] = *arguments.tolerance;
  const TracedKernel traced = tracer.trace(std::move(request));
  if (!arguments.out.empty())
    write_or_refuse("--save", arguments.out, case_file_text("--save", traced.test_case));
  Verdict verdict = judge(traced.test_case, *backend);
  std::optional<ReferenceComparison> comparison;
  if (!arguments.reference.empty() && !verdict.finding && has_outputs(verdict)) {
    dump_tensors(tracer.folder(), traced, verdict);
    comparison = tracer.compare();
    add_findings(verdict, comparison->findings);
  }
  print_nki_report(arguments, traced, verdict, comparison);
  if (!arguments.dump.empty()) dump_tensors(arguments.dump, traced, verdict);
  return verdict.finding || (arguments.strict && verdict.refusal) ? kFinding : kNothingFound;
}

}  // namespace

ExitStatus nki(const Arguments& arguments) {
  try {
    return check_nki_kernel(arguments);
  } catch (const TraceStopped& stop) {
    if (arguments.json) {
      Json line = verdict_line(arguments.files.at(0), stop.is_invalid ? "invalid" : "error");
      line["reason"] = stop.what();
      if (!stop.source.empty()) line.update({{"line", stop.line}, {"source", stop.source}});
      print_json(line);
    }
    if (stop.is_invalid) throw InvalidInput("", stop.what());
    throw HarnessError(stop.what());
  }
}

}  // namespace tilecheck
