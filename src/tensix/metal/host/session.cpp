#include "tensix/metal/host/session.hpp"

#include <numeric>

#include "core/error.hpp"
#include "tensix/metal/host/events.hpp"
#include "tensix/metal/host/recorded_build.hpp"

namespace tilecheck::metal {
namespace {

// What the host writes in a core's go message. The firmware answers with 0.
constexpr uint8_t kStart = 0x40;
constexpr uint8_t kGo = 0x80;

/// It changes both halves of a byte, and gives a block float of zeros a normal value.
constexpr uint8_t kAlteration = 0x55;

constexpr uint32_t kFirmwareSearchBytes = 64 << 10;

/// A page's first byte is always an element's. So is the rest of a row, but not of a tile or shard.
uint32_t surely_elements(const Allocation& tensor) {
  const uint32_t bytes = tensor.page_bytes;
  const bool may_be_tile = std::has_single_bit(bytes) || bytes == 1088 || bytes == 576;
  return tensor.is_sharded || may_be_tile ? 1 : bytes;
}

}  // namespace

Session::Session(Settings settings, const std::filesystem::path& root,
                 const std::filesystem::path& metal_library)
    : settings_(std::move(settings)),
      installation_(settings_, root, metal_library),
      builds_(installation_),
      memory_(parse_name<Arch>(settings_.arch, "chip", "")),
      pci_(memory_.geometry()),
      launcher_(memory_),
      seeds_(settings_.seed) {}

ChipMemory& Session::memory() {
  if (!launched_.empty()) launch();
  return memory_;
}

void Session::set_reader(std::string file) {
  memory();
  reader_ = std::move(file);
  marks_read_.reset();
}

void Session::set_previewing(bool previews) {
  memory();
  previews_ = previews;
}

void Session::tell(const nlohmann::json& event) const {
  for (const std::string& file : {settings_.events, reader_}) add_event(file, event);
}

void Session::open() { tell({{"opened", installation_.root()}}); }

void Session::write(uint64_t address, const uint8_t* data, uint32_t bytes) {
  if (pci_.configures(address, data, bytes)) return;
  const Pci::Target target = pci_.target_of(address);
  for (const Node node : target.nodes) write_to(node, target.address, data, bytes);
}

void Session::write_to(Node node, uint64_t address, const uint8_t* data, uint32_t bytes) {
  // Registers, and the cores that run no kernels, ignore what they are sent and read as zero.
  Bank* bank = memory_.bank_at(node, address);
  if (bank == nullptr || address + bytes > bank->bytes) return;
  if (Allocation* tensor = memory_.allocation_at(bank->type, address)) {
    memory().forget_moved();
    memory_.settle(*tensor);
  }
  std::memcpy(bank->data + address, data, bytes);
  std::memset(bank->marks + address, kKnown, bytes);
  if (bank->type != BufferType::l1 || bytes != 4) return;
  const uint32_t signal = address + 3;
  if (data[3] == kStart && (!layout_ || signal == layout_->go_signal))
    starts_.emplace_back(node, signal);
  if (data[3] != kGo || !layout_ || signal != layout_->go_signal) return;
  launched_.insert(node);
  const char* test = std::getenv("PYTEST_CURRENT_TEST");
  test_ = test != nullptr ? test : "";
}

void Session::read(uint64_t address, uint8_t* data, uint32_t bytes) {
  if (!starts_.empty()) boot();
  Pci::Target target = pci_.target_of(address);
  ChipMemory& current = memory();
  const Bank* bank =
      target.nodes.empty() ? nullptr : current.bank_at(target.nodes[0], target.address);
  if (bank == nullptr || target.address + bytes > bank->bytes) {
    std::memset(data, 0, bytes);
    return;
  }
  std::memcpy(data, bank->data + target.address, bytes);
  if (Allocation* tensor = memory_.allocation_at(bank->type, target.address)) {
    memory_.settle(*tensor);
    watch_results(*bank, *tensor, {static_cast<uint32_t>(target.address), bytes}, data);
  }
}

void Session::watch_results(const Bank& bank, const Allocation& tensor, Span span, uint8_t* data) {
  const Mark* marks = bank.marks + span.address;
  if (worst_of(marks, span.bytes) == kKnown) return;
  const uint32_t elements = surely_elements(tensor);
  for (uint32_t i = 0; i < span.bytes; ++i) {
    const Mark mark = marks[i];
    if (mark == kKnown) continue;
    if (mark == altered_) data[i] ^= kAlteration;
    if (marks_read_[mark]) continue;
    if (!reader_.empty()) {
      marks_read_[mark] = true;
    } else if (mark == kUnknown) {
      marks_read_[mark] = true;
      tell({{"read_unknown", true}});
    } else if (mark >= kFirstOrigin && !explained_[mark] &&
               (span.address + i - tensor.address) % tensor.aligned_page_bytes < elements) {
      marks_read_[mark] = true;
      blame(mark);
    }
  }
}

void Session::blame(Mark mark) {
  Finding finding = memory_.origin(mark);
  finding.message += "\nThey reach a result that the host reads.";
  tell({{"findings", {event_json(finding)}}, {"test", test_}});
}

void Session::boot() {
  const Bank& l1 = *memory_.l1_of(starts_.back().first);
  const std::string firmware = token_in(l1, {0, kFirmwareSearchBytes});
  if (firmware.empty())
    throw HarnessError(
        "TT-Metalium loaded firmware that our stand-in for the compiler did not build");
  layout_ = builds_.layout_for(std::filesystem::path(firmware).replace_filename("brisc"));
  firmware_ = read_firmware(*layout_, l1, memory_);
  for (const auto& [node, signal] : std::exchange(starts_, {})) {
    if (signal == layout_->go_signal) memory_.l1_of(node)->data[signal] = 0;
  }
}

void Session::acknowledge(const std::set<Node>& nodes) {
  for (const Node node : nodes) memory_.l1_of(node)->data[layout_->go_signal] = 0;
}

void Session::describe(const std::set<Node>& nodes) {
  std::set<uint32_t> traits;
  int unbuilt = 0;
  for (const std::string& folder : folders_of(*layout_, nodes, memory_)) {
    auto [known, is_new] = traits_.try_emplace(folder);
    if (is_new) known->second = traits_of_build(installation_.builds() / folder);
    traits.insert(known->second.begin(), known->second.end());
    unbuilt += builds_.was_built(folder) ? 0 : 1;
  }
  acknowledge(nodes);
  add_event(reader_, {{"traits", traits}, {"unbuilt", unbuilt}});
}

void Session::launch() {
  const std::set<Node> nodes = std::exchange(launched_, {});
  if (previews_) return describe(nodes);
  const Program program = read_program(*layout_, nodes, memory_, builds_);
  const bool can_run = program.unchecked.empty();
  const LaunchResult result =
      launcher_.run(firmware_, can_run ? program.cores : std::vector<CorePlan>(), seeds_.next());
  if (!can_run) memory_.forget_unwritten();
  acknowledge(nodes);
  if (reader_.empty()) marks_read_.reset();
  for (const Mark mark : result.origins) explained_[mark] = !result.findings.empty();
  report(program, result);
}

void Session::report(const Program& program, const LaunchResult& result) {
  using nlohmann::json;
  const bool has_run = program.unchecked.empty();
  json event{{"launch", true}, {"test", test_}, {"is_faithful", has_run && result.is_faithful}};
  for (const Finding& finding : result.findings) event["findings"].push_back(event_json(finding));
  for (const Finding& warning : result.warnings) event["warnings"].push_back(event_json(warning));
  const std::vector<Unchecked>& unchecked = has_run ? result.unchecked : program.unchecked;
  for (const auto& [source, reason] : unchecked)
    event["unchecked"].push_back({{"source", source}, {"reason", reason}});
  for (Build* build : program.builds) {
    if (!unchecked.empty()) {
      if (std::ranges::count(unchecked, build->source, &Unchecked::source) > 0) continue;
      const std::string other = std::filesystem::path(unchecked[0].source).filename();
      event["unchecked"].push_back(
          {{"source", build->source}, {"reason", "it was launched with " + other}});
      continue;
    }
    const std::vector<uint8_t>& executed = build->image->executed();
    const size_t bits = std::accumulate(executed.begin(), executed.end(), size_t{0});
    if (std::exchange(build->reported_bits, bits) == bits) continue;
    for (const uint32_t edge : build->image->edges()) event["edges"].push_back(edge);
    event["lines"].push_back({{"source", build->source},
                              {"built", build->image->own_lines(false)},
                              {"run", build->image->own_lines(true)}});
  }
  tell(event);
}

}  // namespace tilecheck::metal
