#include "tensix/metal/host/installation.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>
#include <regex>
#include <set>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/random.hpp"
#include "tensix/metal/host/llk_stubs.hpp"

namespace tilecheck::metal {
namespace {

namespace fs = std::filesystem;

struct ChipFiles {
  const char* soc_descriptor;
  const char* board;
  const char* harvesting;
};

/// An n150 with its 8 by 8 workers, or a p150 with 13 by 10.
ChipFiles chip_files(const std::string& arch) {
  if (arch == "blackhole") {
    return {"blackhole_140_arch.yaml", "{board_id: 0x40000000000}, {board_type: p150}",
            "harvest_mask: 0, eth_harvesting_mask: 288, pcie_harvesting_mask: 2"};
  }
  return {"wormhole_b0_80_arch.yaml", "{board_id: 0x100018000000000}, {board_type: n150}",
          "harvest_mask: 512"};
}

/// Clang is given a copy of the file with the change made. Lines keep their numbers.
struct Repair {
  const char* file;
  /// A regular expression.
  const char* wrong;
  const char* right;
};

constexpr std::array kRepairs{
    // Both define the threads' macros, which are ours in a skeleton.
    Repair{"tt_metal/hw/inc/api/compute/common_globals.h", R"(#define (MATH|PACK|UNPACK)\()",
           "#define VENDOR_$1("},
    Repair{"tt_metal/hw/inc/api/compute/compute_kernel_api.h", R"(#define (MATH|PACK|UNPACK)\()",
           "#define VENDOR_$1("},
    // Pack runs this code for the vector unit, which only the vendor's compiler can read.
    Repair{
        "ttnn/cpp/ttnn/operations/experimental/minimal_matmul/device/kernels/swiglu_sfpu.hpp",
        R"(namespace ckernel::sfpu \{([^]*)\}  // namespace ckernel::sfpu\n)",
        "#if 0$1#endif\nnamespace ckernel::sfpu { inline void minimal_matmul_swiglu_init() {} }"},
    // GCC takes these, and Clang does not.
    Repair{"tt_metal/hw/inc/api/dataflow/endpoints.h", "template (get_noc_addr_from_bank_id[(])",
           "$1"},
    Repair{"ttnn/cpp/ttnn/operations/normalization/layernorm/device/kernels/dataflow/"
           "layernorm_dataflow_utils.h",
           R"(RemoteNocCoord\[N\];)", "RemoteNocCoord[N == 0 ? 1 : N];"},
};

/// Change it with any change to what `fill` writes.
constexpr const char* kFolderForm = "1";

std::string stamp_of(const fs::path& path) {
  return fmt::format("{} {}\n", path.string(),
                     fs::last_write_time(path).time_since_epoch().count());
}

/// Whatever could change a build, but for the kernel's own files.
std::string name_of_folder(const Settings& settings, const fs::path& root,
                           const fs::path& metal_library) {
  std::set<std::string> parts{root,
                              stamp_of(metal_library),
                              settings.library,
                              stamp_of(settings.compiler),
                              Toolchain(settings, "").fingerprint(),
                              kFolderForm};
  for (const Repair& repair : kRepairs)
    parts.insert(fmt::format("{} {} {}", repair.file, repair.wrong, repair.right));
  for (const std::string& folder : settings.standard_headers) parts.insert(stamp_of(folder));
  for (const auto& file : fs::recursive_directory_iterator(settings.runtime)) {
    if (file.is_regular_file()) parts.insert(read_whole(file));
  }
  return fmt::format("{}-{:016x}", settings.arch,
                     stable_hash(fmt::format("{}", fmt::join(parts, "\n"))));
}

void link_all_but(const fs::path& from, const fs::path& into, std::string_view skipped) {
  fs::create_directories(into);
  for (const auto& entry : fs::directory_iterator(from)) {
    if (entry.path().filename() != skipped)
      fs::create_symlink(entry, into / entry.path().filename());
  }
}

}  // namespace

Installation::Installation(const Settings& settings, const fs::path& root,
                           const fs::path& metal_library)
    : root_(root),
      folder_(fs::path(settings.cache) / name_of_folder(settings, root, metal_library)),
      toolchain_(settings, folder_ / "metal-runtime") {
  if (!fs::exists(root / "tt_metal/hw/inc/api/dataflow/dataflow_api.h")) {
    throw HarnessError(
        fmt::format("{} has no kernel headers where current releases keep them. tilecheck runs the "
                    "kernels of TT-NN 0.72 and later.",
                    root.string()));
  }
  fs::create_directories(settings.cache);
  const int lock = open((folder_.string() + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  flock(lock, LOCK_EX);
  if (!fs::exists(folder_ / "ready")) fill(settings);
  close(lock);
}

void Installation::fill(const Settings& settings) const {
  fs::remove_all(folder_);
  toolchain_.prepare();
  write_llk_stubs(root_, settings.arch, toolchain_.folder());

  link_all_but(root_, folder_ / "root", "runtime");
  link_all_but(root_ / "runtime", folder_ / "root/runtime", "sfpi");
  const fs::path compiler = folder_ / "root/runtime/sfpi/compiler/bin/riscv-tt-elf-g++";
  replace_file(compiler, read_whole(toolchain_.folder() / "compiler.sh"));
  fs::permissions(compiler, fs::perms::owner_exec, fs::perm_options::add);

  for (const Repair& repair : kRepairs) {
    if (!fs::exists(root_ / repair.file)) continue;
    replace_file(toolchain_.folder() / "repaired" / repair.file,
                 std::regex_replace(read_whole(root_ / repair.file), std::regex(repair.wrong),
                                    repair.right));
  }

  const ChipFiles chip = chip_files(settings.arch);
  // Without this, TT-Metalium asks the chip's management processor.
  replace_file(
      folder_ / "chip/cluster_descriptor.yaml",
      fmt::format("arch: {{0: {}}}\nchips: {{0: [0, 0, 0, 0]}}\nethernet_connections: []\n"
                  "chips_with_mmio: [{{0: 0}}]\nharvesting: {{0: {{noc_translation: true, {}}}}}\n"
                  "boards: [[{}, {{chips: [0]}}]]\n",
                  settings.arch, chip.harvesting, chip.board));
  fs::create_symlink(root_ / "tt_metal/soc_descriptors" / chip.soc_descriptor,
                     folder_ / "chip/soc_descriptor.yaml");
  fs::create_symlink(settings.library, folder_ / "chip/libttsim.so");
  replace_file(folder_ / "ready", "");
}

void Installation::take_over_environment() const {
  const auto set = [](const char* name, const std::string& value, bool overwrites = true) {
    setenv(name, value.c_str(), overwrites ? 1 : 0);
  };
  set("TT_METAL_SIMULATOR", folder_ / "chip/libttsim.so");
  set("TT_METAL_RUNTIME_ROOT", folder_ / "root");
  set("TT_METAL_CACHE", builds() / "");
  set("TT_METAL_LOGS_PATH", folder_, false);
}

Words Installation::repair_flags() const {
  Words flags;
  for (const auto& [file, wrong, right] : kRepairs) {
    const fs::path copy = toolchain_.folder() / "repaired" / file;
    if (fs::exists(copy))
      flags =
          flags + Words{"-Xclang", "-remap-file", "-Xclang",
                        fmt::format("{};{}", (folder_ / "root" / file).string(), copy.string())};
  }
  return flags;
}

Words Installation::skeleton_flags() const {
  return {"-I", toolchain_.folder() / "llk", "-Werror=final-macro"};
}

}  // namespace tilecheck::metal
