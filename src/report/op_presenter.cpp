#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "case/case_file.hpp"
#include "core/files.hpp"
#include "properties/ops/oracles.hpp"
#include "report/findings.hpp"
#include "report/presenter.hpp"

namespace tilecheck {
namespace {

constexpr size_t kStepsShown = 12;
constexpr size_t kEarlierCasesShown = 2;

Json counters_json(const Counters& used) {
  return {{"programs", used.programs},
          {"cache_hits", used.cache_hits},
          {"allocations", used.allocations},
          {"host_bytes", used.host_bytes},
          {"dram_bytes_read", used.dram_bytes_read},
          {"dram_bytes_written", used.dram_bytes_written},
          {"peak_l1_bytes", used.peak_l1_bytes},
          {"modelled_us", used.modelled_us}};
}

std::string cost_table(const OpCase& test_case, const Verdict& verdict) {
  std::vector<Row> rows{{"step", "op", "result", "programs", "cache hits", "allocations",
                         "host bytes", "DRAM read", "DRAM written", "peak L1", "modelled us"}};
  double op_time = 0;
  for (size_t index = 0; index < verdict.steps.size(); ++index) {
    const Step& step = test_case.steps[index];
    const std::optional<Counters>& used = verdict.steps[index].counters;
    if (!used) continue;
    if (is_device_op(step.op) || step.op == Op::execute_trace) op_time += used->modelled_us;
    rows.push_back({std::to_string(index), std::string(name_of(step.op)),
                    fmt::to_string(fmt::join(step.out, ", ")), grouped(used->programs),
                    grouped(used->cache_hits), grouped(used->allocations),
                    grouped(used->host_bytes), grouped(used->dram_bytes_read),
                    grouped(used->dram_bytes_written), grouped(used->peak_l1_bytes),
                    fmt::format("{:.1f}", used->modelled_us)});
  }
  if (rows.size() == 1) return "";
  return table(rows, "rll", "  ") +
         fmt::format("  the ops take {:.1f} us in the cost model; that is not a measurement\n",
                     op_time);
}

std::string steps_text(const Case& test_case) {
  std::string text;
  for (const Step& step : test_case.ops().steps) text += fmt::format("    {}\n", to_json(step));
  return text;
}

class OpPresenter : public Presenter {
 public:
  std::string size_text(const Case& test_case) const override {
    return fmt::format("{} and {}", counted(std::ssize(test_case.ops().steps), "step"),
                       counted(workload_of(test_case.ops(), test_case.plan()).elements, "element"));
  }

  std::string shrunk_text(const Case& test_case) const override {
    const OpCase& ops = test_case.ops();
    if (ops.steps.empty() || ops.steps.size() > kStepsShown) return "";
    std::string text = fmt::format(
        "  shrunk to{}:\n",
        ops.device == DeviceConfig{} ? "" : " (on " + one_line(json_of(ops.device)) + ")");
    for (const Case& earlier : test_case.history) {
      if (test_case.history.size() <= kEarlierCasesShown)
        text += steps_text(earlier) + "  and then, as another case:\n";
    }
    return text + steps_text(test_case);
  }

  std::string explanation(const Case& test_case) const override {
    return tensor_sizes_text(test_case);
  }
  Json explanation_json(const Case& test_case) const override {
    return {{"tensors", tensor_sizes_json(test_case)}};
  }

  std::string verdict_text(const std::string& file, const Case& test_case, const Verdict& verdict,
                           bool brief) const override {
    if (const auto& refusal = verdict.refusal; refusal && !verdict.finding)
      return fmt::format("{} {}\n  {}{}\n", verdict.word(), file,
                         refusal->step ? fmt::format("step {}: ", *refusal->step) : "",
                         refusal->reason);
    std::string text = verdict.finding
                           ? fmt::format("FAIL {}: {}\n{}", file, verdict.finding->signature(),
                                         finding_text(*verdict.finding, test_case))
                           : fmt::format("pass {}\n", file);
    for (const Finding& warning : unjudged_warnings(test_case.ops(), verdict))
      text += fmt::format("  warning unjudged: {}{}\n", step_prefix(warning, test_case),
                          warning.message);
    return brief ? text : text + cost_table(test_case.ops(), verdict);
  }

  void add_verdict(Json& line, const Case& test_case, const Verdict& verdict) const override {
    const std::vector<Step>& steps = test_case.ops().steps;
    if (verdict.finding) line["findings"].push_back(failure_json({test_case, *verdict.finding}));
    for (const Finding& warning : unjudged_warnings(test_case.ops(), verdict))
      line["warnings"].push_back(finding_json(warning));
    for (size_t index = 0; index < steps.size(); ++index) {
      Json& step = line["steps"].emplace_back(Json{{"op", name_of(steps[index].op)}});
      if (index >= verdict.steps.size()) continue;
      if (const std::optional<Counters>& used = verdict.steps[index].counters)
        step.update(counters_json(*used));
    }
  }

  void dump(const std::string& folder, const Case& test_case,
            const Verdict& verdict) const override {
    for (const auto& [id, values] : verdict.final_values)
      write_or_refuse("--dump",
                      std::filesystem::path(folder) /
                          (file_name_for(test_case.plan().tensors[id].name) + ".npy"),
                      to_npy(*values));
  }
};

}  // namespace

const Presenter& op_presenter() {
  static const OpPresenter presenter;
  return presenter;
}

}  // namespace tilecheck
