// The library's entry points: the libttsim ABI, and our own for the preloaded library and the
// adapter.

#include "tensix/metal/host/exports.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>

#include "core/error.hpp"
#include "tensix/metal/host/events.hpp"
#include "tensix/metal/host/session.hpp"

namespace {

using namespace tilecheck;
using namespace tilecheck::metal;

constexpr int kCouldNotRun = 3;

// Never destroyed, as TT-Metalium closes its devices while the process exits.
Session* session = nullptr;
std::mutex session_mutex;

Settings settings_of_process() {
  const char* text = std::getenv(kSettingsVariable);
  if (text == nullptr) throw HarnessError("this library is for `tilecheck metal` to load");
  return nlohmann::json::parse(text);
}

/// The ABI has no way to return an error.
[[noreturn]] void end_process(const char* cause) {
  fmt::print(stderr, "tilecheck's chip cannot go on: {}\n", cause);
  try {
    add_event(settings_of_process().events, {{"error", cause}});
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it is on standard error.
  }
  _exit(kCouldNotRun);
}

template <class Call>
auto guarded(const Call& call) {
  try {
    const std::scoped_lock lock(session_mutex);
    if (session == nullptr) throw HarnessError("it was loaded before it could find TT-Metalium");
    return call(*session);
  } catch (const std::exception& error) {
    end_process(error.what());
  }
}

/// A parent process under the chip has pointed the variable at our folder of links.
std::filesystem::path root_of(const std::filesystem::path& metal_library) {
  const char* given = std::getenv("TT_METAL_RUNTIME_ROOT");
  if (given != nullptr)
    return std::filesystem::canonical(std::filesystem::path(given) / "tt_metal").parent_path();
  for (auto folder = metal_library.parent_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    if (std::filesystem::exists(folder / "tt_metal/hw/inc")) return folder;
  }
  throw HarnessError(
      fmt::format("no folder above {} has the kernels' headers. Set TT_METAL_RUNTIME_ROOT to the "
                  "one that holds tt_metal.",
                  metal_library.string()));
}

BufferType type_of(bool is_l1) { return is_l1 ? BufferType::l1 : BufferType::dram; }

}  // namespace

extern "C" {

void tilecheck_chip_prepare(const char* metal_library) {
  try {
    const std::scoped_lock lock(session_mutex);
    const auto library = std::filesystem::canonical(metal_library);
    if (session == nullptr) session = new Session(settings_of_process(), root_of(library), library);
    session->installation().take_over_environment();
  } catch (const std::exception& error) {
    end_process(error.what());
  }
}

void tilecheck_chip_allocate(const TilecheckBuffer* buffer) {
  guarded([&](Session& chip) {
    chip.memory().allocate({.type = type_of(buffer->is_l1),
                            .address = static_cast<uint32_t>(buffer->address),
                            .bytes_per_bank = static_cast<uint32_t>(buffer->bytes_per_bank),
                            .page_bytes = static_cast<uint32_t>(buffer->page_bytes),
                            .aligned_page_bytes = static_cast<uint32_t>(buffer->aligned_page_bytes),
                            .pages = static_cast<uint32_t>(buffer->pages),
                            .is_sharded = buffer->is_sharded});
  });
}

void tilecheck_chip_deallocate(bool is_l1, uint64_t address) {
  guarded([&](Session& chip) { chip.memory().deallocate(type_of(is_l1), address); });
}

void tilecheck_chip_deallocate_all() {
  guarded([](Session& chip) { chip.memory().deallocate_all(); });
}

void tilecheck_chip_set_seed(uint64_t seed) {
  guarded([&](Session& chip) { chip.set_seed(seed); });
}

void tilecheck_chip_set_previewing(bool previews) {
  guarded([&](Session& chip) { chip.set_previewing(previews); });
}

void tilecheck_chip_set_reader(const char* file) {
  guarded([&](Session& chip) { chip.set_reader(file); });
}

/// `marks` has room for 256. Gives their number.
uint32_t tilecheck_chip_take_marks_read(uint8_t* marks) {
  return guarded([&](Session& chip) {
    const auto read = chip.take_marks_read();
    uint32_t count = 0;
    for (size_t mark = 0; mark < read.size(); ++mark) {
      if (read[mark]) marks[count++] = mark;
    }
    return count;
  });
}

void tilecheck_chip_alter(uint8_t mark) {
  guarded([&](Session& chip) { chip.alter(mark); });
}

void tilecheck_chip_blame(uint8_t mark) {
  guarded([&](Session& chip) { chip.blame(mark); });
}

void libttsim_init() {
  guarded([](Session& chip) { chip.open(); });
}
void libttsim_exit() {
  guarded([](Session& chip) { chip.memory().deallocate_all(); });
}
void libttsim_clock(uint32_t /*clocks*/) {}
void libttsim_set_pci_dma_mem_callbacks(void* /*read*/, void* /*write*/) {}

uint32_t libttsim_pci_config_rd32(uint32_t device, uint32_t offset) {
  return guarded([&](Session& chip) { return chip.pci().read_config(device, offset); });
}
void libttsim_pci_config_wr32(uint32_t /*device*/, uint32_t /*offset*/, uint32_t /*value*/) {}

void libttsim_pci_mem_rd_bytes(uint64_t address, void* data, uint32_t bytes) {
  guarded([&](Session& chip) { chip.read(address, static_cast<uint8_t*>(data), bytes); });
}
void libttsim_pci_mem_wr_bytes(uint64_t address, const void* data, uint32_t bytes) {
  guarded([&](Session& chip) { chip.write(address, static_cast<const uint8_t*>(data), bytes); });
}

// The host looks these up, and calls them only for Quasar.
void libttsim_tile_rd_bytes() { end_process("it was taken for a Quasar"); }
void libttsim_tile_wr_bytes() { end_process("it was taken for a Quasar"); }
}
