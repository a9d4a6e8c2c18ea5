#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "neuron/kernel/text.hpp"
#include "properties/loops/oracles.hpp"

namespace tilecheck {
namespace {

using namespace loops;

/// An undefined value has a finding of its own, and matches anything.
bool matches(double expected, double actual) {
  return std::bit_cast<uint64_t>(expected) == std::bit_cast<uint64_t>(actual) ||
         ref::is_undefined(expected) || (std::isnan(expected) && std::isnan(actual));
}

std::string element_name(const Buffer& buffer, int64_t position) {
  return buffer.name + to_text(coordinates_of(position, buffer.shape));
}

std::string difference_text(const Buffer& buffer, int64_t position, double expected,
                            double actual) {
  const auto text = [&](double value) {
    if (ref::is_undefined(value)) return std::string("undefined");
    return is_integer(buffer.type) ? fmt::format("{}", value)
                                   : fmt::format("{}", static_cast<float>(value));
  };
  return fmt::format("{} is {} in place of {}", element_name(buffer, position), text(actual),
                     text(expected));
}

/// Names the few slices of the first dim that are right, as a lost ordering spares whole tiles.
std::string right_slices(const Buffer& buffer, const std::vector<bool>& slice_is_wrong) {
  constexpr size_t kMostNamed = 4;
  std::vector<std::string> names;
  for (size_t i = 0; i < slice_is_wrong.size() && names.size() <= kMostNamed; ++i) {
    if (!slice_is_wrong[i]) names.push_back(fmt::format("{}[{}]", buffer.name, i));
  }
  if (names.empty() || names.size() > kMostNamed) return "";
  return fmt::format("; only {} {} right", fmt::join(names, ", "),
                     names.size() == 1 ? "is" : "are");
}

std::optional<Finding> compare(const LoopKernel& kernel, const Buffer& buffer,
                               const std::vector<double>& expected, const HostTensor& actual) {
  int64_t wrong = 0;
  int64_t first = 0;
  std::vector<bool> slice_is_wrong(buffer.shape[0]);
  for (int64_t i = 0; i < std::ssize(expected); ++i) {
    if (matches(expected[i], actual.value(i))) continue;
    if (wrong++ == 0) first = i;
    slice_is_wrong[i / (std::ssize(expected) / buffer.shape[0])] = true;
  }
  if (wrong == 0) return std::nullopt;
  Finding finding = finding_at(
      buffer.source, kernel, FindingKind::wrong_value, "kernel",
      fmt::format("{} of the {} elements of {} come out wrong: {}{}", wrong, expected.size(),
                  buffer.name, difference_text(buffer, first, expected[first], actual.value(first)),
                  right_slices(buffer, slice_is_wrong)));
  finding.buffer = buffer.name;
  return finding;
}

Finding blind_read(const LoopKernel& kernel, const Buffer& output, int64_t position,
                   ref::BlindRead read) {
  const Buffer& buffer = kernel.buffers[read.buffer];
  Finding finding = finding_at(
      kernel.statements[read.statement].source, kernel, FindingKind::uninitialised, "output",
      fmt::format("{} reads elements of {} that nothing has written, and they reach {}; write them "
                  "first, or mask them out",
                  statement_name(read.statement, kernel), buffer.name,
                  element_name(output, position)));
  finding.buffer = buffer.name;
  return finding;
}

}  // namespace

void check_definedness(const LoopKernel& kernel, const ref::KernelValues& expected,
                       KernelReport& report) {
  std::set<Id> blamed;
  for (const auto& [id, values] : expected) {
    const Buffer& buffer = kernel.buffers[id];
    int64_t unwritten = 0;
    int64_t first = 0;
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      if (!ref::is_undefined(values[i])) continue;
      if (ref::is_unwritten(values[i])) {
        if (unwritten++ == 0) first = i;
      } else if (const auto read = ref::BlindRead::of(values[i]);
                 blamed.insert(read.statement).second) {
        report.findings.push_back(blind_read(kernel, buffer, i, read));
      }
    }
    if (unwritten == 0) continue;
    (buffer.is_partial ? report.warnings : report.findings)
        .emplace_back(finding_at(buffer.source, kernel, FindingKind::unwritten_output, "",
                                 fmt::format("{} of the {} elements of the output {} are never "
                                             "written{}, the first being {}",
                                             unwritten, values.size(), buffer.name,
                                             buffer.is_partial ? " with these values" : "",
                                             element_name(buffer, first))))
        .buffer = buffer.name;
  }
}

std::optional<Finding> check_values(const LoopKernel& kernel, const ref::KernelValues& expected,
                                    const KernelRun& run) {
  ref::KernelValues reordered;
  if (run.reorders_accumulations) {
    const std::optional<LoopKernel> moved = redeclared(kernel, run);
    reordered = ref::interpret(moved ? *moved : kernel, issue_order(run));
  }
  for (const auto& [id, values] : run.reorders_accumulations ? reordered : expected) {
    if (auto finding = compare(kernel, kernel.buffers[id], values, run.values.at(id)))
      return finding;
  }
  return std::nullopt;
}

std::optional<std::string> first_difference(const LoopKernel& kernel,
                                            const ref::KernelValues& expected,
                                            const ref::KernelValues& actual) {
  for (const auto& [id, values] : expected) {
    const auto [a, b] = std::ranges::mismatch(values, actual.at(id), matches);
    if (a != values.end()) return difference_text(kernel.buffers[id], a - values.begin(), *a, *b);
  }
  return std::nullopt;
}

}  // namespace tilecheck
