#include "properties/nki/judge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <set>

#include "neuron/kernel/text.hpp"
#include "properties/nki/pattern.hpp"

namespace tilecheck {
namespace {

using namespace loops;

std::optional<int64_t> value_left_in(const LoopKernel& kernel, Id buffer) {
  // The finished kernel meets the same fault, and is judged on it.
  try {
    if (workload_of(kernel).accessed_elements > limit::kAccessedElements) return 0;
    const double value = ref::interpret(kernel, ref::program_order(kernel)).at(buffer).at(0);
    return ref::is_undefined(value) ? std::nullopt : std::optional(static_cast<int64_t>(value));
  } catch (const ref::OutOfBounds&) {
    return 0;
  } catch (const ref::BadIndex&) {
    return 0;
  }
}

/// As the kernel finds them, which for one that it changes in place is not how it leaves them.
HostTensor first_values(const Buffer& buffer) {
  HostTensor values = host_values(buffer);
  if (is_integer(buffer.type) || buffer.type == Type::float32) return values;
  for (uint32_t& word : values.words)
    word = as_word(static_cast<float>(ref::stored_value(buffer.type, as_float(word))));
  return values;
}

bool has_outputs(const KernelReport& report) { return report.run && !report.run->values.empty(); }

void warn_of_nans(const TracedCall& traced, KernelReport& report) {
  const LoopKernel& kernel = traced.test_case.loops().kernel;
  for (const TracedOutput& output : traced.outputs) {
    const Buffer& buffer = kernel.buffers[output.buffer];
    const std::vector<uint32_t>& words = report.run->values.at(output.buffer).words;
    const int64_t nans =
        std::ranges::count_if(words, [](uint32_t it) { return std::isnan(as_float(it)); });
    if (is_integer(buffer.type) || 4 * nans < std::ssize(words)) continue;
    report.warnings.push_back(finding_at(
        buffer.source, kernel, FindingKind::unjudged, "nan",
        fmt::format(
            "{} of the {} elements of {} are NaN, so comparing them says nothing\n"
            "if the kernel needs other values, give a range, as in --arg 32x16:float32:0.5..2",
            nans, words.size(), buffer.name)));
  }
}

void give_unrounded_outputs(const TracedCall& traced, NkiTracer& tracer, const KernelRun& run) {
  const LoopKernel& kernel = traced.test_case.loops().kernel;
  ref::KernelValues unrounded;
  // An index that hangs on a rounding may now be out of bounds. Nothing is then allowed for.
  try {
    unrounded = ref::interpret(kernel, ref::program_order(kernel), {.rounds = false});
  } catch (const ref::OutOfBounds&) {
    unrounded.clear();
  } catch (const ref::BadIndex&) {
    unrounded.clear();
  }
  for (size_t number = 0; number < traced.outputs.size(); ++number) {
    const auto& [buffer, shape] = traced.outputs[number];
    HostTensor values = run.values.at(buffer);
    values.shape = shape;
    for (size_t i = 0; !unrounded.empty() && i < values.words.size(); ++i) {
      const double value = unrounded.at(buffer)[i];
      if (ref::is_undefined(value)) continue;
      values.words[i] = is_float(values.dtype) ? as_word(static_cast<float>(value))
                                               : static_cast<uint32_t>(static_cast<int64_t>(value));
    }
    tracer.give(fmt::format("unrounded{}", number), values);
  }
}

std::string line_of_code(const std::string& file, int64_t line) {
  constexpr size_t kMostShown = 110;
  std::ifstream stream(file);
  std::string text;
  while (line-- > 0 && std::getline(stream, text)) {
  }
  text.erase(0, text.find_first_not_of(" \t"));
  return without_controls(text.substr(0, std::min(text.find('\r'), kMostShown)));
}

std::string chain_text(const LoopKernel& kernel, const std::vector<Id>& chain) {
  constexpr size_t kMostLines = 16;
  std::set<std::pair<std::string, int64_t>> seen;
  std::string text;
  for (const Id id : chain) {
    const Source& source = kernel.statements[id].source;
    const std::string& file = source.file.empty() ? kernel.file : source.file;
    if (!seen.emplace(file, source.line).second || seen.size() > kMostLines) continue;
    const std::string code = line_of_code(file, source.line);
    // A call that goes on over several lines says little on its first.
    text += fmt::format("\n  {}:{}: {}{}", file, source.line, code,
                        code.ends_with('(')
                            ? "...) into " + kernel.buffers[kernel.statements[id].dst.buffer].name
                            : "");
  }
  if (seen.size() > kMostLines)
    text += fmt::format("\n  and {} more lines", seen.size() - kMostLines);
  return text.empty() ? "\nnothing writes that element"
                      : "\nit comes from these lines, the latest first:" + text;
}

bool compares_values(const Value& value) {
  const auto reads = [](const Value& it) {
    return it.kind == Value::Kind::access || it.kind == Value::Kind::call;
  };
  const bool compares = value.kind == Value::Kind::call && value.function >= Function::equal &&
                        value.function <= Function::greater_equal &&
                        std::ranges::all_of(value.arguments, reads);
  return compares || std::ranges::any_of(value.arguments, compares_values);
}

/// Why a difference on values that the search has chosen need be no fault of the kernel.
std::string unfairness(const TracedCall& traced, const ReferenceComparison& comparison) {
  const LoopCase& traced_case = traced.test_case.loops();
  if (!traced_case.call->drawn) return "";
  const LoopKernel& kernel = traced_case.kernel;
  const auto overflows_soon = [](const Buffer& it) {
    return it.type == Type::float16 || (size_of(it.type) == 1 && !is_integer(it.type));
  };
  const auto compares = [](const Statement& it) {
    return std::ranges::any_of(it.src, compares_values);
  };
  for (const std::string& values : traced_case.call->drawn->values) {
    if (!values.empty() && !comparison.is_reference_finite)
      return "the reference is not finite on them";
    if (values == kExtremeValues && std::ranges::any_of(kernel.buffers, overflows_soon))
      return "they are too large for the kernel's dtypes";
    if (values.starts_with("exact") && std::ranges::any_of(kernel.statements, compares))
      return "many are equal, and the kernel may choose among those";
  }
  return "";
}

void compare_with_reference(TracedCall& traced, NkiTracer& tracer, const Verdict& verdict,
                            KernelReport& report) {
  const LoopKernel& kernel = traced.test_case.loops().kernel;
  for_each_tensor(verdict, [&](const std::string& name, const HostTensor& values) {
    tracer.give(name, values);
  });
  std::optional<ReferenceComparison> comparison = tracer.compare(false);
  if (!comparison) {
    give_unrounded_outputs(traced, tracer, *report.run);
    comparison = tracer.compare(true).value();
  }
  report.warnings.insert(report.warnings.end(), comparison->warnings.begin(),
                         comparison->warnings.end());
  const std::string excuse = unfairness(traced, *comparison);
  for (auto [finding, output, element] : comparison->differences) {
    if (element && !excuse.empty()) {
      finding.kind = FindingKind::unjudged;
      finding.message = "the outputs on these values are not judged, as " + excuse;
      report.warnings.push_back(std::move(finding));
      continue;
    }
    if (element && report.findings.empty()) {
      finding.message += chain_text(kernel, origin_of(kernel, report.run->dependences,
                                                      traced.outputs.at(output).buffer, *element));
    }
    report.findings.push_back(std::move(finding));
  }
  traced.tolerance = comparison->tolerance;
  traced.comparison = std::move(comparison);
}

}  // namespace

void for_each_tensor(const Verdict& verdict,
                     const std::function<void(const std::string& name, const HostTensor&)>& visit) {
  const KernelReport& report = *verdict.kernel;
  if (!report.traced) return;
  const LoopKernel& kernel = report.traced->test_case.loops().kernel;
  for (const auto& [position, buffer] : report.traced->inputs)
    visit(fmt::format("arg{}", position), first_values(kernel.buffers[buffer]));
  for (size_t number = 0; has_outputs(report) && number < report.traced->outputs.size(); ++number) {
    const auto& [buffer, shape] = report.traced->outputs[number];
    HostTensor values = report.run->values.at(buffer);
    values.shape = shape;
    visit(fmt::format("out{}", number), values);
  }
}

Verdict judge_call(const LoopCase& test_case, Backend& backend, const JudgeOptions& options) {
  if (!backend.nki_tracer) throw TraceStopped("this backend runs no NKI kernels");
  const auto traced = std::make_shared<TracedCall>(
      backend.nki_tracer->trace(test_case.call, test_case.timing_seed, value_left_in));
  Verdict verdict = judge_kernel(traced->test_case.loops(), backend, options);
  const auto report = std::make_shared<KernelReport>(*verdict.kernel);
  report->traced = traced;
  verdict.kernel = report;
  if (verdict.finding || !has_outputs(*report)) return verdict;
  if (!test_case.call->reference.empty())
    compare_with_reference(*traced, *backend.nki_tracer, verdict, *report);
  if (!report->findings.empty()) {
    verdict.finding = report->findings[0];
  } else {
    warn_of_nans(*traced, *report);
  }
  return verdict;
}

Verdict verdict_on(const TraceStopped& stop) {
  const auto report = std::make_shared<KernelReport>();
  Verdict verdict{.kernel = report};
  if (stop.cause != TraceStopped::Cause::broken) {
    verdict.refusal = {.reason = stop.what(),
                       .setup_error = stop.cause != TraceStopped::Cause::rejected};
    return verdict;
  }
  const std::string_view reason = stop.what();
  verdict.finding = {
      .kind = FindingKind::build_failure,
      .detail = fmt::format("line {}", stop.line),
      .message = std::string(reason.substr(std::min(stop.source.size() + 2, reason.size()))),
      .source = stop.source,
      .line = stop.line};
  report->findings = {*verdict.finding};
  return verdict;
}

Case as_traced(const Case& test_case, const Verdict& verdict) {
  if (!verdict.kernel || !verdict.kernel->traced) return test_case;
  return test_case.with_subject_of(verdict.kernel->traced->test_case);
}

bool is_unjudged(const Verdict& verdict) {
  return verdict.kernel &&
         std::ranges::count(verdict.kernel->warnings, FindingKind::unjudged, &Finding::kind) > 0;
}

}  // namespace tilecheck
