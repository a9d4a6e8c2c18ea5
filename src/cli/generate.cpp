#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>

#include "campaign/run_settings.hpp"
#include "case/case_file.hpp"
#include "case/json.hpp"
#include "cli/arguments.hpp"
#include "core/files.hpp"
#include "core/terminal.hpp"
#include "properties/engine/campaign.hpp"
#include "properties/engine/property.hpp"

namespace tilecheck {

ExitStatus generate(const Arguments& arguments) {
  constexpr int64_t kDefaultGenerated = 100;
  const CampaignOptions options{.seed = seed_of(arguments), .scope = scope_of(arguments)};
  const std::vector<const Property*> rotation =
      property_rotation(arguments.properties, options.scope);
  if (std::ranges::all_of(rotation,
                          [](const Property* property) { return property->generate == nullptr; })) {
    throw InvalidInput("--property", "the allocator's model makes no cases");
  }
  const std::string folder =
      arguments.out.empty() ? fmt::format("{}/generated", kDefaultOut) : arguments.out;
  const RunPart shard = arguments.shard.value_or(RunPart{});
  const auto deadline = std::chrono::steady_clock::now() +
                        std::chrono::duration<double>(arguments.seconds.value_or(1e9));
  int64_t left = arguments.cases.value_or(arguments.seconds ? INT64_MAX : kDefaultGenerated);
  int64_t written = 0;
  for (int64_t index = 0; left > 0 && std::chrono::steady_clock::now() < deadline; ++index) {
    const Property& property = *rotation[index % std::ssize(rotation)];
    if (property.generate == nullptr) continue;
    --left;
    if (!shard.owns(index)) continue;
    const Case test_case = draw_case(property, options.scope, seed_of_case(options, index));
    write_under_free_name(
        fmt::format("{}/seed{}-{:06}-{}", folder, options.seed, index, property.name), ".json",
        to_json(test_case));
    ++written;
  }
  if (arguments.json) {
    print_json({{"seed", options.seed}, {"cases", written}, {"out", folder}});
  } else {
    say(fmt::format("seed {}: wrote {} to {}\n", options.seed, counted(written, "case"), folder));
  }
  return kNothingFound;
}

}  // namespace tilecheck
