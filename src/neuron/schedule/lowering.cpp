#include "neuron/schedule/lowering.hpp"

#include <algorithm>

namespace tilecheck::loops {
namespace {

class Lowerer {
 public:
  Lowerer(const Placed& placed, const Faults& faults)
      : placed_(placed),
        nest_(placed.nest),
        faults_(faults),
        cursor_(nest_),
        history_(nest_, placed.map),
        last_access_(nest_.kernel.buffers.size(), kNone) {
    program_.reserve(placed.schedule.order.size());
    known_.reserve(placed.schedule.order.size());
  }

  void add(Instance instance, bool is_elided) {
    program_.push_back({instance, stream_for(instance)});
    needs_ = {};
    if (!is_elided) find_needs(instance);
    place_waits();
    Instruction& instruction = program_.back();
    instruction.starts_accumulation = starts_accumulation(instance);
    instruction.is_deleted = is_elided || is_dead(instance);
    if (instruction.is_deleted && faults_.has(Fault::wait_deleted_with_instruction))
      instruction.waits = {};
  }

  std::vector<Instruction> finish() && { return std::move(program_); }

  void conflicts(const AccessHistory::Touch& earlier) {
    if (!faults_.has(Fault::lost_loop_war) || !is_carried_anti_dependence(earlier))
      need(earlier.who);
  }

  void follows(const AccessHistory::Touch& /*last*/, const AccessHistory::Touch& write) {
    need(write.who);
  }

  Span current{};

 private:
  int32_t position() const { return static_cast<int32_t>(program_.size()) - 1; }

  uint8_t stream_for(Instance instance) {
    const Engine engine = nest_.plans[instance.statement].engine;
    if (engine != Engine::dma) return static_cast<uint8_t>(engine);
    return kFirstQueue + transfers_++ % (kStreams - kFirstQueue);
  }

  void need(int32_t earlier) {
    if (earlier == kNone || earlier == position()) return;
    int32_t& latest = needs_[program_[earlier].stream];
    latest = std::max(latest, earlier);
  }

  void find_needs(Instance instance) {
    cursor_.move_to(instance);
    for (const Operand& operand : cursor_.plan().reads)
      history_.record(cursor_, instance, operand, position(), Mode::read, *this);
    // Accumulations may be scheduled in any order, but not at once.
    history_.record(cursor_, instance, cursor_.plan().dst, position(), Mode::write, *this);
    if (!faults_.has(Fault::psum_reads_chained)) return;
    for (const TileUse& use : placed_.uses.of(instance)) {
      if (nest_.kernel.buffers[use.buffer].space == Space::psum)
        need(std::exchange(last_access_[use.buffer], position()));
    }
  }

  /// A read of this very tile, in an earlier iteration of a sequential loop.
  bool is_carried_anti_dependence(const AccessHistory::Touch& earlier) const {
    if (earlier.mode != Mode::read || earlier.tile != current.storage) return false;
    const Id loop = nest_.carrier(program_[earlier.who].instance, program_.back().instance);
    return loop != kNone && nest_.kernel.loops[loop].kind == LoopKind::sequential;
  }

  /// The latest need comes first, as waiting for it may settle earlier ones.
  void place_waits() {
    Instruction& instruction = program_.back();
    const int32_t before = std::exchange(last_on_stream_[instruction.stream], position());
    StreamPositions known = before == kNone ? StreamPositions{} : known_[before];
    std::ranges::sort(needs_, std::greater{});
    for (const int32_t earlier : needs_) {
      if (earlier == kNone || known[program_[earlier].stream] >= earlier) continue;
      instruction.waits[program_[earlier].stream] = earlier;
      known.join(known_[earlier]);
    }
    known[instruction.stream] = position();
    known_.push_back(known);
  }

  bool starts_accumulation(Instance instance) const {
    const Statement& statement = nest_.statement(instance);
    if (statement.op != Opcode::matmul || !statement.accumulate) return false;
    if (faults_.has(Fault::stale_accumulator) &&
        nest_.trip(instance, placed_.schedule.scopes[statement.dst.buffer]) > 0)
      return false;
    return placed_.schedule.reorders_accumulations ||
           placed_.analysis.facts[nest_.number(instance)].accumulates_onto_unwritten;
  }

  /// A write to an address that the user chose stays, as it may land on another tile.
  bool is_dead(Instance instance) const {
    const Statement& statement = nest_.statement(instance);
    const Buffer& buffer = nest_.kernel.buffers[statement.dst.buffer];
    return buffer.on_chip() && !buffer.address && !statement.accumulate &&
           !placed_.analysis.facts[nest_.number(instance)].result_is_read;
  }

  const Placed& placed_;
  const Nest& nest_;
  const Faults& faults_;
  Cursor cursor_;
  AddressHistory history_;
  std::vector<Instruction> program_;
  /// What is sure to have ended once each instruction has.
  std::vector<StreamPositions> known_;
  StreamPositions last_on_stream_;
  StreamPositions needs_;
  std::vector<int32_t> last_access_;
  size_t transfers_ = 0;
};

}  // namespace

std::vector<Instruction> lower(const Placed& placed, const std::vector<int32_t>& elided_copies,
                               const Faults& faults) {
  Lowerer lowerer(placed, faults);
  const std::vector<Instance>& order = placed.schedule.order;
  for (int32_t at = 0; at < std::ssize(order); ++at)
    lowerer.add(order[at], std::ranges::binary_search(elided_copies, at));
  return std::move(lowerer).finish();
}

std::string stream_name(size_t stream) {
  if (stream < kFirstQueue) return std::string(name_of(static_cast<Engine>(stream)));
  return "dma" + std::to_string(stream - kFirstQueue);
}

}  // namespace tilecheck::loops
