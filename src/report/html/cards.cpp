#include <fmt/ranges.h>

#include <algorithm>

#include "campaign/saved_cases.hpp"
#include "core/terminal.hpp"
#include "report/findings.hpp"
#include "report/html/contents.hpp"
#include "report/html/sections.hpp"

namespace tilecheck {
namespace {

constexpr size_t kLongestMessage = 8000;

Html part(std::string_view title, const Html& body) {
  return body.empty() ? Html() : Html("<h4>{}</h4>\n{}", title, body);
}

Html memory_part(const Case& test_case, std::optional<size_t> step) {
  if (test_case.world() != WorldKind::ops || test_case.is_empty()) return {};
  return part("Memory, as tilecheck models it",
              memory_figures(test_case.ops(), test_case.plan(), step));
}

Html map_of(const Failure& failure) {
  const Finding& finding = failure.finding;
  if (finding.wrong.empty() || failure.test_case.world() != WorldKind::ops) return {};
  const Plan& plan = failure.test_case.plan();
  const auto tensor = std::ranges::find(plan.tensors, finding.buffer, &PlannedTensor::name);
  if (tensor == plan.tensors.end()) return {};
  return wrong_map(tensor->name, TensorSpec(tensor->type, plan.chip), finding.wrong);
}

class FindingCard {
 public:
  explicit FindingCard(const ReportedFinding& reported)
      : reported_(reported),
        found_(reported.discovery),
        case_(found_.failure.test_case),
        finding_(found_.failure.finding) {
    if (case_.world() != WorldKind::loops || reported.witness == Witness::none) return;
    // A record has the message of a race, but not its times.
    std::optional<Rerun> rerun = rerun_on_simulator(case_, reported.choice);
    if (!rerun || !rerun->collision || !rerun->verdict.finding ||
        rerun->collision->finding.signature() != finding_.signature())
      return;
    collision_ = std::move(rerun->collision);
    finding_ = *rerun->verdict.finding;
  }

  Html html(size_t number) const {
    return Html(
        "<article class='card' id='finding-{0}'><h3><a href='#finding-{0}'>{0}.</a> {1}</h3>\n"
        "{2}</article>\n",
        number, clipped(found_.label),
        message() + facts() + part("Replay", replay()) +
            part("Wrong elements", map_of(found_.failure)) +
            part("Wrong elements before shrinking",
                 found_.first_seen ? map_of(*found_.first_seen) : Html()) +
            part("Engines",
                 collision_ ? race_timeline(case_.loops().kernel, *collision_) : Html()) +
            part("Case", found_.has_case() ? case_listing(case_, finding_.step) : Html()) +
            part("As a pytest", reproducer()) + memory_part(case_, finding_.step));
  }

 private:
  Html message() const {
    if (finding_.message.empty()) return aside("No record tells what went wrong.");
    std::string text = step_prefix(finding_, case_) + finding_.message;
    if (collision_) {
      const auto [first, second] = collision_->pair;
      const std::string as_text = "\n" + loops::timeline(case_.loops().kernel, collision_->program,
                                                         collision_->times, first, second);
      if (const size_t at = text.find(as_text); at != std::string::npos)
        text.erase(at, as_text.size());
    }
    return Html("<pre class='message'>{}</pre>\n", clipped(text, kLongestMessage));
  }

  Html reproducer() const {
    if (found_.reproducer.empty()) return {};
    return Html(
        "<details><summary>It needs nothing of tilecheck. Read it before you run it.</summary><pre "
        "class='source'>{}</pre></details>\n",
        found_.reproducer);
  }

  std::string history() const {
    std::vector<std::string> parts;
    if (!found_.property.empty()) parts.push_back(origin_of(found_));
    if (found_.count > 0) parts.push_back("seen in " + counted(found_.count, "case"));
    if (!found_.shrunk && !found_.property.empty()) parts.emplace_back("not shrunk yet");
    if (reported_.witness == Witness::simulator)
      parts.emplace_back("replayed on the simulator for this page");
    return fmt::to_string(fmt::join(parts, "; "));
  }

  Html facts() const {
    return fact_list({{"trigger", to_text(found_.trigger)},
                      {"shows", conditions_text(found_.failure)},
                      {"also of", fmt::to_string(fmt::join(found_.also_in, ", "))},
                      {"other source", finding_.other_source},
                      {"library", finding_.library},
                      {"kernel", finding_.kernel},
                      {"source", finding_.source},
                      {"history", history()},
                      {"like it", fmt::to_string(fmt::join(reported_.other_files, ", "))}});
  }

  Html replay() const {
    const bool has_file = !reported_.path.empty();
    if (!has_file && !found_.has_case()) return {};
    const BackendChoice& choice = reported_.choice;
    Html html("<pre class='command'>{}</pre>\n",
              replay_command(choice, has_file ? reported_.path : "case.json"));
    if (!has_file) html += aside("It has no file in the folder. Save the case below as case.json.");
    if (reported_.witness == Witness::none)
      html += aside("Add the --backend or --fault that it was found with.");
    if (choice.backend.starts_with("exec:") || !choice.program.empty() ||
        choice.python != BackendChoice{}.python || !choice.op_files.empty())
      html += aside("This starts a program that the folder names. Read it before you run it.");
    return html;
  }

  const ReportedFinding& reported_;
  const Discovery& found_;
  const Case& case_;
  Finding finding_;
  std::optional<loops::Collision> collision_;
};

}  // namespace

Html finding_card(const ReportedFinding& reported, size_t number) {
  return FindingCard(reported).html(number);
}

Html other_case_card(const OtherCase& other) {
  return Html(
      "<details class='card'><summary><code>{}</code> <span class='{}'>{}</span></summary>\n"
      "{}{}</details>\n",
      other.path, other.outcome == "pass" ? "pass" : "aside", clipped(other.outcome),
      part("Case", case_listing(other.test_case, {})), memory_part(other.test_case, {}));
}

}  // namespace tilecheck
