#include "report/nki_report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "report/presenter.hpp"

namespace tilecheck {
namespace {

std::vector<PassedOver> commonest_reasons(const CallSearch& search) {
  std::vector<PassedOver> reasons;
  reasons.reserve(search.passed_over.size());
  for (const auto& [place, reason] : search.passed_over) reasons.push_back(reason);
  std::ranges::sort(reasons, {},
                    [](const PassedOver& it) { return std::pair(-it.count, it.reason); });
  return reasons;
}

int64_t count_passed_over(const CallSearch& search, bool is_rejected) {
  int64_t count = 0;
  for (const auto& [place, reason] : search.passed_over)
    count += reason.is_rejected == is_rejected ? reason.count : 0;
  return count;
}

/// A search that passes shows the warnings of all its cases.
Verdict shown_verdict(const NkiReport& report) {
  Verdict verdict = report.search.verdict;
  if (!report.is_search || verdict.finding) return verdict;
  const auto kernel = std::make_shared<KernelReport>(*verdict.kernel);
  kernel->warnings = report.search.warnings;
  if (2 * report.search.unjudged > report.search.cases) {
    kernel->warnings.push_back({.kind = FindingKind::unjudged,
                                .message = "most cases were not judged; run one alone to see why"});
  }
  verdict.kernel = kernel;
  return verdict;
}

std::string reached_text(const NkiReport& report) {
  std::string text;
  for (const Variable& variable : report.pattern.variables) {
    const std::set<int64_t>& values = report.search.reached.at(variable.name);
    std::vector<std::string> chosen;
    for (const int64_t value : variable.choices.empty() ? std::set<int64_t>{} : values)
      chosen.push_back(variable.choices.at(value));
    text +=
        chosen.empty()
            ? fmt::format("  {}: {} from {} to {}\n", variable.name,
                          counted(std::ssize(values), "value"), *values.begin(), *values.rbegin())
            : fmt::format("  {}: {}\n", variable.name.starts_with("--") ? variable.name : "dtypes",
                          fmt::join(chosen, ", "));
  }
  return text;
}

std::string search_text(const NkiReport& report) {
  const CallSearch& search = report.search;
  std::string text = fmt::format("  {} {} in {:.1f} s", search.unshrunk ? "found after" : "checked",
                                 counted(search.cases, "case"), search.seconds);
  if (search.unshrunk)
    return text + fmt::format(", with {}\n", loop_presenter().size_text(*search.unshrunk));
  if (search.unjudged > 0) text += fmt::format(", {} of them unjudged", grouped(search.unjudged));
  text += report.pattern.call.reference.empty()
              ? "; with no --reference, values were not compared\n"
              : " against " + report.pattern.call.reference + "\n";
  return text + reached_text(report) + passed_over_text(search);
}

std::string comparison_text(const NkiReport& report) {
  const std::string& reference = report.pattern.call.reference;
  const auto& traced = report.search.verdict.kernel->traced;
  if (reference.empty() || !traced) return "";
  if (!traced->comparison)
    return fmt::format("  not compared with {}, as the kernel does not pass\n", reference);
  if (report.search.verdict.finding) return "";
  return fmt::format(
      "  matches {}: the largest relative error is {:.2g}, and up to {:.2g} is allowed\n{}",
      reference, traced->comparison->error, traced->tolerance,
      report.search.cases > 1
          ? fmt::format("  no difference either on {} of exact and extreme values\n",
                        counted(report.search.cases - 1, "more set"))
          : "");
}

}  // namespace

std::string passed_over_text(const CallSearch& search) {
  constexpr size_t kMostShown = 5;
  const std::vector<PassedOver> reasons = commonest_reasons(search);
  std::string text;
  for (const auto& [count, is_rejected, reason] :
       std::span(reasons).first(std::min(reasons.size(), kMostShown))) {
    text +=
        fmt::format("  {} {}: {}\n", counted(count, "draw"),
                    is_rejected ? "rejected" : "NOT CHECKED", reason.substr(0, reason.find('\n')));
  }
  if (reasons.size() > kMostShown)
    text += fmt::format("  and for {} more reasons\n", reasons.size() - kMostShown);
  return text;
}

bool NkiReport::has_doubt() const {
  return search.verdict.refusal || is_unjudged(shown_verdict(*this)) ||
         count_passed_over(search, false) > 0;
}

std::string NkiReport::text() const {
  const Verdict verdict = shown_verdict(*this);
  std::string text =
      loop_presenter().verdict_text(pattern.call.kernel, search.test_case, verdict, is_search);
  if (const auto& traced = verdict.kernel->traced) {
    for (const std::string& note : traced->notes) text += fmt::format("  note: {}\n", note);
  }
  text += is_search ? search_text(*this) : comparison_text(*this);
  if (verdict.finding && (is_search || search.cases > 1))
    text += fmt::format("  {}: {}\n", is_search ? "shrunk to" : "found on other values", command);
  return replay.empty() ? text : text + fmt::format("  replay: {}\n", replay);
}

Json NkiReport::json() const {
  const Verdict verdict = shown_verdict(*this);
  Json line = verdict_json(pattern.call.kernel, search.test_case, verdict);
  line.update({{"cases", search.cases},
               {"command", command},
               {"seed", search.test_case.loops().timing_seed}});
  if (const auto& traced = verdict.kernel->traced) {
    line.update({{"outputs", traced->outputs.size()},
                 {"tolerance", traced->tolerance},
                 {"notes", traced->notes}});
    if (traced->comparison) line["reference_error"] = traced->comparison->error;
  }
  if (!saved_file.empty()) line["saved"] = saved_file;
  if (!is_search) return line;
  if (!verdict.finding) line["arguments"] = Json::array();
  line.update({{"seconds", search.seconds},
               {"rejected", count_passed_over(search, true)},
               {"unchecked", count_passed_over(search, false)},
               {"unjudged", search.unjudged},
               {"refusals", Json::array()}});
  for (const auto& [count, is_rejected, reason] : commonest_reasons(search))
    line["refusals"].push_back({{"reason", reason}, {"count", count}});
  return line;
}

}  // namespace tilecheck
