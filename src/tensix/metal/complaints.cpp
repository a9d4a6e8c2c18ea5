#include "tensix/metal/complaints.hpp"

#include <fmt/format.h>

#include <filesystem>

namespace tilecheck::metal {
namespace {

std::string file_name_of(const std::string& path) { return std::filesystem::path(path).filename(); }

/// TT-Metalium's, the standard library's and our own, as opposed to a kernel's helpers.
bool is_library_header(const std::string& path) {
  return std::ranges::any_of(
      std::array{"/tt_metal/hw/", "/tt_metal/tt-llk/", "/newlib/", "/metal/runtime/",
                 "/metal-runtime/", "/tt-metal-cache"},
      [&](const char* folder) { return path.find(folder) != std::string::npos; });
}

struct Lines {
  SourceLine own;
  std::optional<SourceLine> helper;
};

Lines lines_of(const Place& place) {
  const KernelImage& image = place.thread.processor.image();
  std::optional<SourceLine> helper;
  for (const SourceLine& line : image.stack_at(place.site)) {
    if (line.file == image.source()) return {line, helper};
    if (!helper && !is_library_header(line.file)) helper = line;
  }
  return {helper.value_or(SourceLine{image.source(), 0}), std::nullopt};
}

struct Words {
  std::string_view name;
  std::string_view does;
  /// For a transfer: what it may not have done yet, and the call that waits for that.
  std::string_view unfinished{};
  std::string_view barrier{};
};

Words words_for(AccessKind kind) {
  switch (kind) {
    case AccessKind::load: return {"load", "loads from"};
    case AccessKind::store: return {"store", "stores to"};
    case AccessKind::unpack: return {"unpack", "unpacks"};
    case AccessKind::pack: return {"pack", "packs into"};
    case AccessKind::read_source:
      return {"read", "starts a read of", "taken its bytes from", "read barrier"};
    case AccessKind::read_target:
      return {"read", "starts a read into", "landed in", "read barrier"};
    case AccessKind::write_source:
      return {"flush", "starts a write from", "taken its bytes from", "flush or write barrier"};
    default: return {"write", "starts a write to", "landed in", "write barrier"};
  }
}

std::string owner_text(LaunchState& launch, const Bank& bank, uint32_t address) {
  if (const CoreState* core = launch.core_by_bank[bank.index]) {
    for (const LocalBuffer& buffer : core->plan.buffers) {
      if (buffer.holds(address))
        return buffer.id ? fmt::format("circular buffer {}", *buffer.id) : "a scratchpad";
    }
    if (core->signals.contains(address & ~3U)) return "a semaphore";
  }
  if (const Allocation* tensor = launch.memory.allocation_at(bank.type, address))
    return fmt::format("the tensor at {:#x}", tensor->address);
  return "memory";
}

}  // namespace

std::string line_text(const Place& place) {
  const auto [own, helper] = lines_of(place);
  const std::string text = fmt::format("{}:{}", file_name_of(own.file), own.line);
  return helper ? fmt::format("{} (through {}:{})", text, file_name_of(helper->file), helper->line)
                : text;
}

std::string source_of(const Place& place) {
  const SourceLine own = lines_of(place).own;
  return fmt::format("{}:{}", own.file, own.line);
}

std::string thread_text(const Thread& thread) {
  return fmt::format("{} of {}", kRoleNames[thread.id % kThreadsPerCore], thread.core.l1.name);
}

std::string bounds_text(const Bounds& bounds, const Bank& bank) {
  const std::string size = fmt::format("{} bytes at {:#x}", bounds.bytes, bounds.address);
  switch (bounds.owner) {
    case Bounds::Owner::buffer:
      if (!bounds.buffer->id) return fmt::format("a scratchpad ({})", size);
      return fmt::format("circular buffer {} ({})", *bounds.buffer->id, size);
    case Bounds::Owner::tensor:
      if (bounds.bytes == 0)
        return fmt::format("the tensor at {:#x}, which has no page in {}", bounds.address,
                           bank.name);
      return fmt::format("a tensor's pages there ({})", size);
    case Bounds::Owner::firmware: return fmt::format("the firmware's memory ({})", size);
    default: return "every tensor and circular buffer";
  }
}

Finding finding_at(const Place& place, FindingKind kind, std::string_view cause,
                   const std::string& what) {
  const std::string file = file_name_of(place.thread.processor.image().source());
  return {
      .kind = kind,
      .op = file,
      .detail = std::string(cause),
      .message = fmt::format("{}, on {}, {}", line_text(place), thread_text(place.thread), what),
      .core = place.thread.core.l1.name,
      .kernel = file,
      .source = source_of(place)};
}

bool is_news(LaunchState& launch, FindingKind kind, const Place& place, const Place& other) {
  return launch.reported
      .emplace(kind, &place.thread.processor.image(), place.site, &other.thread.processor.image(),
               other.site)
      .second;
}

void report(LaunchState& launch, Finding finding) {
  LaunchResult& result = launch.result;
  if (launch.doubt) {
    // The real kernel may never have come this way.
    if (result.unchecked.empty()) result.unchecked.push_back(*launch.doubt);
    return;
  }
  const bool is_repeat = std::ranges::any_of(result.findings, [&](const Finding& other) {
    return other.signature() == finding.signature() && other.source == finding.source;
  });
  if (!is_repeat) result.findings.push_back(std::move(finding));
}

void stop(LaunchState& launch, Finding finding) {
  report(launch, std::move(finding));
  throw LaunchStopped();
}

void give_up(LaunchState& launch, const Thread& thread, const std::string& what) {
  launch.result.unchecked.push_back(
      {thread.processor.image().source(), fmt::format("{} {}", line_text(thread), what)});
  throw LaunchStopped();
}

void report_conflict(LaunchState& launch, const Bank& bank, History::Conflict conflict,
                     AccessId later, const Clock& clock) {
  Access& first = launch.history[conflict.earlier];
  const Access& second = launch.history[later];
  const Place first_place = launch.place_of(first);
  const Place second_place = launch.place_of(second);
  first.is_blamed = true;
  if (!is_news(launch, FindingKind::race, first_place, second_place)) return;
  const Words earlier = words_for(first.kind);
  const Words now = words_for(second.kind);
  const std::string owner = owner_text(launch, bank, conflict.address);
  const std::string where = fmt::format("{} ({:#x} in {})", owner, conflict.address, bank.name);
  // If the transfer's start is ordered and only its end is not, a barrier is all that is missing.
  const bool lacks_barrier = !earlier.barrier.empty() && clock.sees(first.start);
  const Place& other = lacks_barrier ? second_place : first_place;
  const std::string other_text =
      fmt::format("{}, on {},", line_text(other), thread_text(other.thread));
  Finding finding =
      lacks_barrier
          ? finding_at(
                first_place, FindingKind::missing_barrier, earlier.name,
                fmt::format("starts a transfer that may not have {} {}\nwhen {} {} the same "
                            "bytes. No {} comes between them.",
                            earlier.unfinished, where, other_text, now.does, earlier.barrier))
          : finding_at(second_place, FindingKind::race,
                       writes(first.kind) && writes(second.kind) ? "writes" : "read_and_write",
                       fmt::format("{} {},\nand {} {} the same bytes. Nothing orders the two.",
                                   now.does, where, other_text, earlier.does));
  finding.other_source = source_of(other);
  finding.buffer = owner;
  finding.address = conflict.address;
  report(launch, std::move(finding));
}

void report_use(LaunchState& launch, const Thread& thread, Mark mark) {
  if (mark == kKnown) return;
  if (mark == kUnknown) {
    if (launch.doubt) return;
    launch.doubt = {thread.processor.image().source(),
                    line_text(thread) +
                        " chooses a path or an address by a result of arithmetic "
                        "in a compute kernel, which is not known here"};
    return;
  }
  if (!is_news(launch, FindingKind::uninitialised, thread)) return;
  if (mark < kFirstOrigin) {
    return report(launch, finding_at(thread, FindingKind::uninitialised, "use",
                                     "chooses a path or an address by bytes of a tensor that "
                                     "nothing has written."));
  }
  Finding finding = launch.memory.origin(mark);
  finding.message += fmt::format("\n{} chooses a path or an address by them.", line_text(thread));
  finding.other_source = source_of(thread);
  report(launch, std::move(finding));
}

}  // namespace tilecheck::metal
