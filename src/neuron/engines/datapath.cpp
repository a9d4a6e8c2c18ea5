#include "neuron/engines/datapath.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "case/whole_units.hpp"
#include "core/random.hpp"

namespace tilecheck::loops {
namespace {

constexpr auto kHbm = static_cast<size_t>(Space::hbm);
/// Elements at a time between the host and HBM.
constexpr int64_t kChunk = 4096;

std::vector<std::byte> garbage(int64_t bytes, Random& random) {
  std::vector<std::byte> memory(round_up(bytes, 8));
  uint64_t word = random.next();
  for (size_t at = 0; at < memory.size(); at += sizeof word, word += kGoldenGamma)
    std::memcpy(&memory[at], &word, sizeof word);
  return memory;
}

bool holds_only_integers(const Cursor& cursor) {
  const auto is_whole = [](const Operand& operand) { return is_integer(operand.type); };
  return cursor.statement().op != Opcode::matmul && !cursor.statement().in_float32 &&
         is_whole(cursor.plan().dst) && std::ranges::all_of(cursor.plan().reads, is_whole);
}

/// A plain move takes its elements as whole numbers, which keeps every bit.
Type format_of(const Operand& operand, const Cursor& cursor, const LoopKernel& kernel) {
  if (operand.holds_indices || !kernel.copies_bits(cursor.statement())) return operand.type;
  if (operand.element_bytes == 4) return Type::int32;
  return operand.element_bytes == 2 ? Type::uint16 : Type::uint8;
}

/// The schedule was made for `runs`. Other indices mean that they came too late or were lost.
bool are_as_scheduled(const Numbers& indices, std::span<const IndexRun> runs) {
  auto next = indices.begin();
  return std::ranges::all_of(runs, [&](const IndexRun& run) {
    const auto first = std::exchange(next, next + run.points);
    return run.index == IndexRun::kSkipped || std::all_of(first, next, [&](double index) {
             return std::trunc(index) == static_cast<double>(run.index);
           });
  });
}

}  // namespace

/// Works out one instruction, on arrays that hold a value for each point that is not masked.
class Datapath::Evaluation {
 public:
  Evaluation(const Datapath& datapath, const Cursor& cursor, Instance instance)
      : datapath_(datapath),
        cursor_(cursor),
        statement_(cursor.statement()),
        lanes_(cursor.plan().dst.lanes),
        instance_(instance),
        exact_(holds_only_integers(cursor)) {}

  Numbers result() {
    if (statement_.op == Opcode::clear) return Numbers(cursor_.count(lanes_));
    std::vector<Numbers> operands = values_of(statement_.src);
    if (operands[0].empty()) return {};
    if (statement_.op == Opcode::matmul)
      return multiply_transposed(operands[0], operands[1], cursor_.count(cursor_.plan().groups[0]));
    if (is_indirect(statement_.op) && !are_as_scheduled(operands[1], cursor_.index_runs()))
      std::ranges::fill(operands[0], NAN);
    if (statement_.op == Opcode::reduce) reduce(operands[0]);
    if (statement_.op == Opcode::scan) scan(operands[0], operands[1], operands[2]);
    return std::move(operands[0]);
  }

  Numbers call(Function function, std::span<Numbers> arguments) const {
    apply(function, arguments);
    if (!exact_) round_to_float32(arguments[0]);
    return std::move(arguments[0]);
  }

 private:
  double rounded(double value) const { return exact_ ? value : static_cast<float>(value); }

  std::vector<Numbers> values_of(const std::vector<Value>& values) {
    std::vector<Numbers> results;
    results.reserve(values.size());
    for (const Value& value : values) results.push_back(value_of(value));
    return results;
  }

  Numbers value_of(const Value& value) {
    if (value.kind == Value::Kind::access) {
      Numbers values = datapath_.read(cursor_, instance_, cursor_.plan().reads[next_read_++]);
      if (statement_.in_float32 && !only_moves(statement_.op)) round_to_float32(values);
      return values;
    }
    if (value.kind == Value::Kind::index) return indices(value.index);
    if (value.kind == Value::Kind::call) {
      std::vector<Numbers> arguments = values_of(value.arguments);
      return call(value.function, arguments);
    }
    Numbers repeated(cursor_.count(lanes_), rounded(value.number));
    return repeated;
  }

  Numbers indices(const Index& index) const {
    Numbers values;
    cursor_.for_each_row(lanes_, evaluate(index, cursor_.loop_values()), lane_scales(index),
                         [&](const Progression& row) {
                           for (int64_t i = 0; i < row.count; ++i)
                             values.push_back(static_cast<double>(row.first + i * row.stride));
                         });
    return values;
  }

  /// Leaves at every point the total that it belongs to.
  void reduce(Numbers& values) const {
    LaneScales scales{};
    int64_t count = 1;
    for (auto lane = static_cast<Id>(statement_.grid.size()); lane-- > 0;) {
      if (statement_.dst.mentions(lane))
        scales.at(lane) = std::exchange(count, count * statement_.grid[lane]);
    }
    std::vector<std::optional<double>> totals(count);
    const auto for_each_point = [&](const auto& visit) {
      double* value = values.data();
      cursor_.for_each_row(lanes_, 0, scales, [&](const Progression& row) {
        for (int64_t i = 0; i < row.count; ++i) visit(*value++, totals[row.first + i * row.stride]);
      });
    };
    for_each_point([&](double value, std::optional<double>& total) {
      total = total ? rounded(apply(statement_.combine[0], *total, value)) : value;
    });
    for_each_point([](double& value, const std::optional<double>& total) { value = *total; });
  }

  void scan(Numbers& a, const Numbers& b, const Numbers& initial) const {
    size_t at = 0;
    cursor_.for_each_row(lanes_, 0, {}, [&](const Progression& row) {
      double state = initial[at];
      for (const size_t end = at + row.count; at < end; ++at) {
        state = rounded(apply(statement_.combine[0], a[at], state));
        a[at] = state = rounded(apply(statement_.combine[1], state, b[at]));
      }
    });
  }

  const Datapath& datapath_;
  const Cursor& cursor_;
  const Statement& statement_;
  LaneSet lanes_;
  Instance instance_;
  bool exact_;
  size_t next_read_ = 0;
};

Datapath::Datapath(const Placed& placed, const AddressHistory& history, uint64_t seed)
    : placed_(placed), history_(history) {
  Random random(~seed);
  for (size_t space = 0; space < memories_.size(); ++space)
    memories_.at(space) = garbage(placed.map.size(static_cast<Space>(space)), random);
  for (Id id = 0; id < std::ssize(placed.nest.kernel.buffers); ++id) {
    if (placed.nest.kernel.buffers[id].data) upload(id);
  }
}

Numbers Datapath::compute(const Cursor& cursor, const Instruction& instruction) const {
  Evaluation evaluation(*this, cursor, instruction.instance);
  if (!cursor.accumulates()) return evaluation.result();
  std::array<Numbers, 2> arguments{read_accumulator(cursor, instruction), evaluation.result()};
  return evaluation.call(*cursor.statement().accumulate, arguments);
}

void Datapath::write(const Cursor& cursor, Instance instance, const Numbers& values) {
  const Type type = format_of(cursor.plan().dst, cursor, placed_.nest.kernel);
  const double* next = values.data();
  placed_.map.for_each_span(cursor, instance, cursor.plan().dst, [&](const Span& span) {
    encode(type, memories_[static_cast<size_t>(span.space)].data(), span.bytes, next);
    next += span.bytes.count;
  });
}

Numbers Datapath::read(const Cursor& cursor, Instance instance, const Operand& operand) const {
  const Type type = format_of(operand, cursor, placed_.nest.kernel);
  Numbers values(cursor.count(operand.lanes));
  double* next = values.data();
  placed_.map.for_each_span(cursor, instance, operand, [&](const Span& span) {
    decode(type, memories_[static_cast<size_t>(span.space)].data(), span.bytes, next);
    next += span.bytes.count;
  });
  // A gather or a scatter may skip points.
  values.resize(next - values.data());
  return values;
}

Numbers Datapath::read_accumulator(const Cursor& cursor, const Instruction& instruction) const {
  Numbers values = read(cursor, instruction.instance, cursor.plan().dst);
  if (!instruction.starts_accumulation) return values;
  double* value = values.data();
  placed_.map.for_each_span(cursor, instruction.instance, cursor.plan().dst, [&](const Span& span) {
    for (int64_t i = 0; i < span.bytes.count; ++i, ++value) {
      // Adding to -0 changes nothing, not even the sign of a zero.
      if (history_.owner(span.space, span.bytes.first + i * span.bytes.stride) != span.storage)
        *value = -0.0;
    }
  });
  return values;
}

void Datapath::upload(Id buffer) {
  const Geometry& shape = placed_.nest.geometry[buffer];
  const Buffer& declared = placed_.nest.kernel.buffers[buffer];
  const HostTensor host = host_values(declared);
  const int64_t base = placed_.map.start_of(placed_.tiles.of_argument(buffer));
  Numbers chunk;
  for (int64_t at = 0; at < shape.columns; at += kChunk) {
    chunk.resize(std::min(kChunk, shape.columns - at));
    for (size_t i = 0; i < chunk.size(); ++i) chunk[i] = host.value(at + i);
    encode(declared.type, memories_[kHbm].data(),
           {base + at * shape.element_bytes, shape.element_bytes, std::ssize(chunk)}, chunk.data());
  }
}

HostTensor Datapath::download(Id buffer) const {
  const Geometry& shape = placed_.nest.geometry[buffer];
  const Buffer& declared = placed_.nest.kernel.buffers[buffer];
  HostTensor host{declared.shape, host_dtype(declared.type), {}};
  host.words.reserve(shape.columns);
  const int64_t base = placed_.map.start_of(placed_.tiles.of_argument(buffer));
  Numbers chunk;
  for (int64_t at = 0; at < shape.columns; at += kChunk) {
    chunk.resize(std::min(kChunk, shape.columns - at));
    decode(declared.type, memories_[kHbm].data(),
           {base + at * shape.element_bytes, shape.element_bytes, std::ssize(chunk)}, chunk.data());
    for (const double value : chunk) {
      host.words.push_back(is_integer(declared.type)
                               ? static_cast<uint32_t>(static_cast<int64_t>(value))
                               : as_word(static_cast<float>(value)));
    }
  }
  return host;
}

}  // namespace tilecheck::loops
