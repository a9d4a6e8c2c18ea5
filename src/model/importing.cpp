// The other end is tilecheck/_model/importer.py, which knows TT-NN's notation and functions.
#include "model/importing.hpp"

#include <fmt/ranges.h>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "backend/declarer.hpp"
#include "case/case_file.hpp"
#include "case/rules.hpp"
#include "core/terminal.hpp"
#include "model/trace_file.hpp"
#include "properties/ops/generate.hpp"

namespace tilecheck {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBytesOfABatch = 1 << 20;

std::string arguments_file_of(const std::string& capture) {
  return fs::path(capture).replace_extension(".python_io.json");
}

/// The chip that the files name, made large enough for the case's shards.
DeviceConfig chip_for(const OpCase& test_case) {
  DeviceConfig device = test_case.device;
  Core grid = chip_of(device).grid;
  for (const Step& step : test_case.steps) {
    if (!step.memory || step.memory->buffer_type != BufferType::l1) continue;
    for (const CoreRange& range : step.memory->grid)
      grid = {std::max(grid.x, range.x1 + 1), std::max(grid.y, range.y1 + 1)};
  }
  device.grid.reset();
  if (grid != chip_of(device).grid) device.grid = grid;
  return device;
}

class Import {
 public:
  explicit Import(const BackendChoice& choice) : python_(load_declarations(choice, true)) {}

  /// `python_calls_are` says what a list of Python's calls is there for.
  void read(const std::string& path, std::string_view python_calls_are) {
    read_trace_file(path, [&](TraceRecord record) {
      if (record.kind == "python_call") record.kind = python_calls_are;
      if (record.kind != kind_ || record.name != name_ || batch_.size() > kBytesOfABatch)
        send(path);
      kind_ = record.kind;
      name_ = std::move(record.name);
      batch_ += (lines_.empty() ? "" : ",") + record.json;
      lines_.push_back(record.line);
    });
    send(path);
  }

  void end_capture() { ask({{"kind", "end"}, {"name", ""}}, "[null]"); }

  ImportedModel finish() {
    const JsonDocument document = ask({{"kind", "summary"}});
    const JsonNode summary = document.root("");
    ImportedModel model{.transfers = summary["transfers"].integer()};
    for (const JsonNode& entry : summary["skipped"].map([](const JsonNode& node) { return node; }))
      model.skipped[{entry["op"].text(), entry["reason"].text()}] += entry["count"].integer();
    const DeviceConfig device = read_device(summary["device"]);
    std::vector<std::optional<Case>> alone;
    for (size_t number = 0; number < summary["calls"].size(); ++number) {
      const JsonNode call = summary["calls"].item(number);
      const int64_t count = call["count"].integer();
      std::string reason;
      alone.push_back(case_of_call(number, device, reason));
      if (alone.back()) {
        model.cases.emplace_back(call["function"].text(), with_earlier_calls(call, alone));
        model.calls += count;
      } else {
        model.skipped[{call["function"].text(), reason}] += count;
      }
    }
    return model;
  }

 private:
  JsonDocument ask(Json request, const std::string& bytes = "") const {
    request["request"] = "import";
    return python_.ask(request, bytes);
  }

  void send(const std::string& path) {
    if (lines_.empty()) return;
    const JsonDocument reply = ask({{"kind", kind_}, {"name", name_}}, "[" + batch_ + "]");
    if (const JsonNode root = reply.root(""); root.has("malformed")) {
      throw InvalidInput(fmt::format("{}:{}", path, lines_.at(root["malformed"].integer())),
                         "the entry that ends here cannot be read: " + root["cause"].text());
    }
    batch_.clear();
    lines_.clear();
  }

  /// The first valid way to say it.
  std::optional<Case> case_of_call(size_t number, const DeviceConfig& device,
                                   std::string& reason) const {
    for (int way = 0;; ++way) {
      const JsonDocument reply = ask({{"kind", "call"}, {"number", number}, {"way", way}});
      const JsonNode root = reply.root("");
      if (root.has("reason")) reason = root["reason"].text();
      if (!root.has("steps")) return std::nullopt;
      try {
        OpCase ops{.device = device, .steps = root["steps"].map(read_embedded_step)};
        ops.device = chip_for(ops);
        return Case(std::move(ops));
      } catch (const InvalidInput& error) {
        reason = fmt::format("a case cannot hold it: {}", error.what());
      }
    }
  }

  static Case with_earlier_calls(const JsonNode& call,
                                 const std::vector<std::optional<Case>>& alone) {
    Case whole = alone.back().value();
    const int64_t count = call["count"].integer();
    std::vector<std::string> note{fmt::format(
        "{}, called {}{}.", call["function"].text(), count == 1 ? "once" : counted(count, "time"),
        call["source"].text().empty()
            ? ""
            : (count == 1 ? " at " : ", first at ") + call["source"].text())};
    std::vector<Case> before;
    for (const int64_t number : call["earlier"].map(&JsonNode::integer)) {
      const std::optional<Case>& earlier = alone.at(number);
      if (earlier && earlier->ops().device == whole.ops().device) before.push_back(*earlier);
    }
    if (!before.empty())
      note.emplace_back("It ran a cached program, which one of the calls before it had made.");
    if (count > 1) {
      // Its second run finds its program cached, and has tensors at other addresses.
      OpCase first = whole.ops();
      for (Step& step : first.steps)
        step.data.seed += step.op == Op::input && !step.data.values ? 100 : 0;
      before.emplace_back(std::move(first));
    }
    for (const Case& earlier : before | std::views::reverse)
      whole = one_after_the_other(earlier, whole);
    for (const std::string& remark : call["remarks"].map(&JsonNode::text)) note.push_back(remark);
    whole.note = fmt::format("{}", fmt::join(note, " "));
    return whole;
  }

  LoadedOps python_;
  std::string_view kind_;
  std::string name_;
  std::string batch_;
  /// Where each record of the batch ends.
  std::vector<int64_t> lines_;
};

}  // namespace

ImportedModel import_model(const std::vector<std::string>& files, const BackendChoice& choice) {
  std::set<std::string> beside_a_capture;
  for (const std::string& file : files) beside_a_capture.insert(arguments_file_of(file));
  Import import(choice);
  for (const std::string& file : files) {
    if (beside_a_capture.contains(file)) continue;
    std::error_code ignored;
    if (fs::exists(arguments_file_of(file), ignored))
      import.read(arguments_file_of(file), "arguments");
    import.read(file, "python_call");
    import.end_capture();
  }
  return import.finish();
}

}  // namespace tilecheck
