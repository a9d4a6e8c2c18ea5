#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "case/case.hpp"
#include "core/finding.hpp"
#include "core/host_tensor.hpp"
#include "neuron/kernel/index.hpp"
#include "neuron/kernel/names.hpp"

/// A loop kernel as a plain value. docs/loop-kernels.md gives its meaning.
namespace tilecheck::loops {

/// Where the user wrote something.
struct Source {
  /// Empty for the kernel's own file.
  std::string file{};
  /// 0 if unknown.
  int64_t line = 0;
  bool operator==(const Source&) const = default;
};

/// Lanes stand for the block indices.
struct Address {
  Index offset{};
  Index partition{};
  bool operator==(const Address&) const = default;
};

struct Buffer {
  std::string name{};
  Space space = Space::sbuf;
  Shape shape{};
  Type type = Type::bfloat16;
  int64_t partition_dim = 0;
  /// The loop in which it is declared.
  Id scope = kNone;
  std::optional<Data> data{};
  bool output = false;
  std::optional<Address> address{};
  Source source{};
  /// On chip: the core whose memory it is in.
  int32_t core = 0;
  /// It stands for what an engine holds while it works, so no rule of the hardware applies to it.
  bool is_scratch = false;
  /// An output of which the data decides how much is written.
  bool is_partial = false;

  bool on_chip() const { return space != Space::hbm; }
  bool is_argument() const { return data || output; }
  bool operator==(const Buffer&) const = default;
};

struct Loop {
  std::string name{};
  LoopKind kind = LoopKind::sequential;
  int64_t extent = 1;
  Id parent = kNone;
  Source source{};
  bool operator==(const Loop&) const = default;
};

struct Access {
  Id buffer = kNone;
  std::vector<Index> indices{};
  /// Empty for the buffer's own shape.
  Shape view{};
  /// As which the bytes are taken, if that is not the buffer's own. `view` counts such elements.
  std::optional<Type> type{};

  bool mentions(Id lane) const;
  bool operator==(const Access&) const = default;
};

struct Value {
  enum class Kind : uint8_t { access, number, index, call };

  Kind kind = Kind::number;
  Access access{};
  double number = 0;
  Index index{};
  Function function = Function::add;
  std::vector<Value> arguments{};

  static Value of(Access access) { return {.kind = Kind::access, .access = std::move(access)}; }
  static Value of(double number) { return {.number = number}; }
  static Value of(Index index) { return {.kind = Kind::index, .index = std::move(index)}; }
  static Value of(Function function, std::vector<Value> arguments) {
    return {.kind = Kind::call, .function = function, .arguments = std::move(arguments)};
  }
  bool operator==(const Value& other) const;
};

/// How a gather or a scatter uses the numbers of its second operand.
struct Indirection {
  /// Each, times `stride`, is added to the index of this dim.
  int64_t dim = 0;
  int64_t stride = 1;
  /// They must be below this.
  int64_t limit = 0;
  /// Points that are out of bounds are left out, and are no finding.
  bool skips = false;
  bool operator==(const Indirection&) const = default;
};

struct Statement {
  Opcode op = Opcode::copy;
  Shape grid{};
  Access dst{};
  std::vector<Value> src{};
  /// A grid point counts where none of these is negative.
  std::vector<Index> mask{};
  std::vector<Function> combine{};
  std::optional<Function> accumulate{};
  std::vector<Id> over{};
  std::optional<Engine> engine{};
  /// The innermost loop around it.
  Id loop = kNone;
  Source source{};
  Indirection indirection{};
  /// Integers are rounded to float32 too, as they are read and at each step.
  bool in_float32 = false;
  /// Its outermost function is the scalar engine's approximation, which has a limited range.
  bool is_activation = false;
  /// A matmul that must find the result of an earlier one to add to.
  bool continues = false;
  int32_t core = 0;
  /// How often the cores have waited for each other before it.
  int32_t phase = 0;

  /// Every access in `src`, from left to right.
  std::vector<const Access*> reads() const;
  /// Of a matmul: its M lanes are [1, this).
  Id first_moving_lane() const;
  bool operator==(const Statement&) const = default;
};

struct Transform {
  TransformKind kind = TransformKind::reverse;
  /// The name of the loop or the buffer.
  std::string target{};
  std::string with{};
  /// The factor, depth, copies or seed.
  int64_t amount = 1;
  int64_t stage = 1;
  bool operator==(const Transform&) const = default;
};

/// What was found out about the user's code while it was traced.
struct Remark {
  FindingKind kind = FindingKind::tile_limit;
  std::string detail{};
  std::string message{};
  bool is_warning = false;
  Source source{};
  bool operator==(const Remark&) const = default;
};

/// The nest is kept flat, which makes it easy to edit. Statements stand in program order, and those
/// of one loop stand together. `tidy` gives the order of the other two lists.
struct LoopKernel {
  std::string name = "kernel";
  std::string file{};
  Dialect dialect = Dialect::legacy;
  NeuronCore core = NeuronCore::v2;
  std::vector<Buffer> buffers{};
  std::vector<Loop> loops{};
  std::vector<Statement> statements{};
  std::vector<Transform> transforms{};
  std::vector<Remark> remarks{};

  /// The loops from the outermost down to this one.
  std::vector<Id> nest_of(Id loop) const;
  /// Whether `inner` is `outer` or lies in it. Everything lies in kNone.
  bool encloses(Id outer, Id inner) const;
  /// How often the loop's body runs in all. It saturates.
  int64_t trips(Id loop) const;
  const Shape& shape_of(const Access& access) const {
    return access.view.empty() ? buffers[access.buffer].shape : access.view;
  }
  Type type_of(const Access& access) const {
    return access.type.value_or(buffers[access.buffer].type);
  }
  /// Whether it moves bits as they are, so that a NaN keeps its payload.
  bool copies_bits(const Statement& statement) const {
    return only_moves(statement.op) && !statement.accumulate &&
           type_of(statement.dst) == type_of(statement.src[0].access);
  }
  bool has_addresses() const;
  bool has_several_cores() const;
  bool operator==(const LoopKernel&) const = default;
};

/// One execution of a statement.
struct Instance {
  Id statement = 0;
  /// The row-major position of its loops' values.
  int32_t iteration = 0;
  auto operator<=>(const Instance&) const = default;
};

/// Throws InvalidInput.
void validate(const LoopKernel& kernel);
bool is_valid(const LoopKernel& kernel);

struct NkiCall;

struct LoopCase {
  /// With a `call`, it is what that gave when it was last traced, or empty.
  LoopKernel kernel;
  /// Decides how the engines' work overlaps. A case file calls it "schedule".
  uint64_t timing_seed = 0;
  std::shared_ptr<const NkiCall> call{};
};
/// The kernel is valid.
Case case_of(LoopKernel kernel, uint64_t timing_seed = 0,
             std::shared_ptr<const NkiCall> call = nullptr);

/// For each buffer, the innermost loop around all its accesses. Nothing if it has none.
std::vector<std::optional<Id>> tightest_scopes(const LoopKernel& kernel);

void for_each_access(Statement& statement, const std::function<void(Access&)>& visit);
void substitute(Statement& statement, const Replacement& replacement);

/// Drops the loops that hold no statement, with their buffers. Then loops stand in the order in
/// which they begin, and buffers in the order of their loops, as the reader gives them.
void tidy(LoopKernel& kernel);

/// The dtype in which the host holds such elements.
DType host_dtype(Type type);
/// The values of a buffer with `data`. Narrowing floats is the receiver's job.
HostTensor host_values(const Buffer& buffer);

/// The sizes of one core. Its rates are assumptions of the cost model.
struct Profile {
  int64_t sbuf_partition_bytes;
  /// In the order of Engine, without DMA.
  std::array<double, 4> clock_ghz;
  /// A matmul's result may fill PSUM, and may be added to whatever is there.
  bool has_wide_matmuls = false;

  static constexpr int64_t kPartitions = 128;
  static constexpr int64_t kBankBytes = 2048;
  static constexpr int64_t kBanks = 8;
  static constexpr int64_t kStationaryFree = 128;
  static constexpr int64_t kMovingFree = 512;

  /// Per partition.
  int64_t capacity(Space space) const {
    return space == Space::sbuf ? sbuf_partition_bytes : kBanks * kBankBytes;
  }
};
const Profile& profile_of(NeuronCore core);

/// docs/loop-kernels.md lists these.
namespace limit {
// A kernel beyond one of these is invalid.
inline constexpr int64_t kNest = 16;
inline constexpr int64_t kItems = 500'000;
inline constexpr int64_t kTransforms = 64;
inline constexpr int64_t kIndex = int64_t{1} << 31;
inline constexpr int64_t kBufferElements = int64_t{1} << 28;
inline constexpr int64_t kExpressionBytes = 1 << 16;
inline constexpr int64_t kExpressionDepth = 32;
inline constexpr int64_t kConditions = 64;
inline constexpr int64_t kAmount = 1 << 16;
inline constexpr int64_t kCores = 1 << 16;

// A kernel beyond one of these is refused a run.
inline constexpr int64_t kInstances = int64_t{1} << 22;
inline constexpr int64_t kTiles = int64_t{1} << 23;
inline constexpr int64_t kOperandElements = int64_t{1} << 26;
inline constexpr int64_t kStoredElements = int64_t{1} << 29;
inline constexpr int64_t kAccessedElements = int64_t{1} << 35;
inline constexpr int64_t kProducts = int64_t{1} << 39;
}  // namespace limit

/// Walks the nest in the order of its text.
struct NestVisitor {
  std::function<void(Id loop)> enter;
  std::function<void(Id statement)> visit;
  std::function<void(Id loop)> leave;
};
void walk(const LoopKernel& kernel, const NestVisitor& visitor);

}  // namespace tilecheck::loops
