// `nki`. The Python package traces the user's kernel into a case, which is judged as any other.

#include <filesystem>

#include "cli/commands.hpp"
#include "cli/nki/nki_tracer.hpp"
#include "cli/output/findings.hpp"
#include "cli/output/kernel_report.hpp"
#include "cli/output/named_files.hpp"
#include "core/npy.hpp"
#include "ref/loop_numbers.hpp"

namespace tilecheck::cli {
namespace {

namespace fs = std::filesystem;

loops::Id buffer_named(const loops::Kernel& kernel, const std::string& name) {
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
  const loops::Kernel& kernel = *traced.test_case.kernel;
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
  const loops::Kernel& kernel = *traced.test_case.kernel;
  if (arguments.json) {
    JsonObject line = kernel_json(name, kernel, verdict);
    line.add("outputs", traced.outputs.size()).add("tolerance", traced.tolerance);
    if (comparison) line.add("reference_error", comparison->largest_error);
    return line.add_raw("notes", json_list(traced.notes)).print();
  }
  fmt::print("{}", kernel_text(name, kernel, verdict, false));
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
  const TracedKernel traced = tracer.trace();
  if (!arguments.out.empty())
    write_or_refuse("--save", arguments.out, case_file_text("--save", traced.test_case));
  Verdict verdict = judge(traced.test_case, validate(traced.test_case), *backend);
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
      JsonObject line;
      line.add("file", arguments.files.at(0)).add("verdict", stop.is_invalid ? "invalid" : "error");
      line.add_raw("findings", "[]").add_raw("warnings", "[]").add("reason", stop.what());
      if (!stop.source.empty()) line.add("line", stop.line).add("source", stop.source);
      line.print();
    }
    if (stop.is_invalid) throw InvalidInput("", stop.what());
    throw HarnessError(stop.what());
  }
}

}  // namespace tilecheck::cli
