#include "properties/loop_coverage.hpp"

#include <algorithm>

#include "properties/oracles/loop_advice.hpp"
#include "properties/oracles/loop_judge.hpp"
#include "properties/oracles/loop_schedule.hpp"

namespace tilecheck {

void LoopCoverage::add(const loops::Kernel& kernel, const Verdict& verdict) {
  const auto& run = verdict.kernel->run;
  if (!run || !run->was_simulated) return;
  const bool carries = std::ranges::any_of(run->dependences, [&](const auto& entry) {
    return entry.first.carrier != loops::kNone && binds_iterations(kernel, entry.first);
  });
  const bool changes = issue_order(*run) != ref::program_order(kernel) ||
                       !std::ranges::equal(kernel.buffers, run->scopes, {}, &loops::Buffer::scope);
  ++cases;
  instructions += std::ssize(run->program);
  carrying += carries ? 1 : 0;
  rescheduled += changes ? 1 : 0;
  either += carries || changes ? 1 : 0;
  overlapping += run->modelled.overlap_us > 0 ? 1 : 0;
  for (size_t at = 0; at < kernel.transforms.size(); ++at) {
    const bool left_out = std::ranges::count(run->rejections, at, &loops::Rejection::transform) > 0;
    ++(left_out ? rejected : accepted)[name_of(kernel.transforms[at].kind)];
  }
}

void LoopCoverage::add(const LoopCoverage& other) {
  for (const auto& count : kLoopCoverageCounts) this->*count.member += other.*count.member;
  for (const auto& [name, count] : other.accepted) accepted[name] += count;
  for (const auto& [name, count] : other.rejected) rejected[name] += count;
}

}  // namespace tilecheck
