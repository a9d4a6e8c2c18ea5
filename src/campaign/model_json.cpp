#include "campaign/model_json.hpp"

#include <nlohmann/json.hpp>

namespace tilecheck {

Json model_json(const CallReports& model) {
  Json list = Json::array();
  for (const auto& [file, report] : model) {
    Json& entry =
        list.emplace_back(Json{{"file", file},
                               {"call", report.call},
                               {"verdict", report.verdict.empty() ? "not run" : report.verdict},
                               {"detail", report.detail},
                               {"ran_as", report.ran_as},
                               {"neighbours", report.neighbours},
                               {"refused_neighbours", report.refused_neighbours},
                               {"waste", report.waste},
                               {"wasted_bytes", report.wasted_bytes}});
    if (const auto& broken = report.nearest_break)
      entry["breaks"] = {{"change", broken->change},
                         {"signature", broken->signature},
                         {"distance", broken->distance}};
  }
  return list;
}

CallReports read_model(const JsonNode& node) {
  CallReports model;
  for (size_t i = 0; i < node.size(); ++i) {
    const JsonNode entry = node.item(i);
    const auto count = [&](const char* key) {
      return std::clamp<int64_t>(entry[key].integer(), 0, int64_t{1} << 48);
    };
    CallReport& report = model[entry["file"].text()] = {
        .call = entry["call"].text(),
        .verdict = entry["verdict"].text() == "not run" ? "" : entry["verdict"].text(),
        .detail = entry["detail"].text(),
        .ran_as = entry["ran_as"].text(),
        .neighbours = count("neighbours"),
        .refused_neighbours = count("refused_neighbours"),
        .waste = entry["waste"].text(),
        .wasted_bytes = count("wasted_bytes")};
    if (!entry.has("breaks")) continue;
    const JsonNode broken = entry["breaks"];
    report.nearest_break = {broken["distance"].integer(), broken["change"].text(),
                            broken["signature"].text()};
  }
  return model;
}

}  // namespace tilecheck
