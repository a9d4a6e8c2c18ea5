#pragma once

#include <string>
#include <string_view>

#include "tensix/metal/launch_state.hpp"

namespace tilecheck::metal {

/// "reader.cpp:12 (through common.hpp:80)": the line of the kernel's own file, and of a helper.
std::string line_text(const Place& place);
/// "FILE:LINE"
std::string source_of(const Place& place);
/// "NCRISC of core (0,1)"
std::string thread_text(const Thread& thread);
/// "circular buffer 2 (4096 bytes at 0x1a000)"
std::string bounds_text(const Bounds& bounds, const Bank& bank);

/// `cause` ends the signature. The message is the line and thread, and then `what`.
Finding finding_at(const Place& place, FindingKind kind, std::string_view cause,
                   const std::string& what);

/// True only the first time for these places, so that a loop words its complaint once.
bool is_news(LaunchState& launch, FindingKind kind, const Place& place, const Place& other);
inline bool is_news(LaunchState& launch, FindingKind kind, const Place& place) {
  return is_news(launch, kind, place, place);
}

void report(LaunchState& launch, Finding finding);
[[noreturn]] void stop(LaunchState& launch, Finding finding);
/// For what the chip has no model of.
[[noreturn]] void give_up(LaunchState& launch, const Thread& thread, const std::string& what);

void report_conflict(LaunchState& launch, const Bank& bank, History::Conflict conflict,
                     AccessId later, const Clock& clock);
/// A branch, address or count depends on a value with this mark.
void report_use(LaunchState& launch, const Thread& thread, Mark mark);

}  // namespace tilecheck::metal
