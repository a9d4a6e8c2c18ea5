#include "tensix/metal/host/events.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "core/error.hpp"

namespace tilecheck::metal {

nlohmann::json event_json(const Finding& finding) {
  nlohmann::json json{{"kind", name_of(finding.kind)}, {"detail", finding.detail},
                      {"message", finding.message},    {"core", finding.core},
                      {"kernel", finding.kernel},      {"buffer", finding.buffer},
                      {"source", finding.source},      {"other_source", finding.other_source}};
  if (finding.address) json["address"] = *finding.address;
  return json;
}

void add_event(const std::string& file, const nlohmann::json& event) {
  if (file.empty()) return;
  const std::string line =
      event.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
  const int output = open(file.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  const bool is_written = write(output, line.data(), line.size()) == std::ssize(line);
  close(output);
  if (!is_written) throw HarnessError("cannot add to " + file);
}

}  // namespace tilecheck::metal
