// What makes a kernel invalid. What the hardware would not take is valid here: it is a finding.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "case/limits.hpp"
#include "case/rules.hpp"
#include "neuron/kernel/kernel.hpp"

namespace tilecheck::loops {
namespace {

using Kind = Term::Kind;

bool is_lane(const Term& term) { return term.kind == Kind::lane; }

void check_depth(int64_t depth, const char* key) {
  if (depth > limit::kExpressionDepth)
    reject(key, "nested deeper than the limit of {}", limit::kExpressionDepth);
}

void check_name(const std::string& name, std::set<std::string>& taken) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  const auto fits = [&](char c) { return is_letter(c) || c == '_' || (c >= '0' && c <= '9'); };
  if (name.empty() || !is_letter(name[0]) || !std::ranges::all_of(name, fits) ||
      std::ssize(name) > limits::kNameBytes) {
    reject("name", "a name is a letter and up to {} more letters, digits and _",
           limits::kNameBytes - 1);
  }
  if (!taken.insert(name).second) reject("name", "the name is used twice");
}

void check_extents(const Shape& shape, const char* key) {
  if (shape.empty() || rank_of(shape) > limits::kRank)
    reject(key, "expected 1 to {} extents, not {}", limits::kRank, shape.size());
  if (std::ranges::min(shape) < 1 || std::ranges::max(shape) > limit::kBufferElements)
    reject(key, "extents run from 1 to {}", limit::kBufferElements);
}

/// Checks the indices that stand in one place of the nest.
class IndexRules {
 public:
  IndexRules(const LoopKernel& kernel, Id loop, std::span<const int64_t> lanes)
      : kernel_(kernel), loop_(loop), lanes_(lanes) {}

  /// The largest size that the index can have.
  int64_t bound(const Index& index, const char* key, int64_t depth = 0) const {
    check_depth(depth, key);
    int64_t total = std::abs(index.constant);
    for (const Term& term : index.terms)
      total =
          saturating_add(total, saturating_multiply(std::abs(term.scale), bound(term, key, depth)));
    if (total > limit::kIndex) reject(key, "an index can pass the limit of {}", limit::kIndex);
    return total;
  }

  void check_affine(const Index& index, const char* key) const {
    bound(index, key);
    for (const Term& term : index.terms) {
      for (const Index& argument : term.arguments) {
        if (any_variable(argument, is_lane))
          reject(key, "a lane may only be scaled by a constant and added");
      }
    }
  }

  void check(const Access& access, const char* key) const {
    if (access.buffer == kNone) reject(key, "the buffer is not in scope");
    const Buffer& buffer = kernel_.buffers[access.buffer];
    if (!kernel_.encloses(buffer.scope, loop_)) reject(key, "{} is not in scope", buffer.name);
    const Shape& shape = kernel_.shape_of(access);
    check_extents(shape, key);
    const int64_t size = size_of(kernel_.type_of(access));
    const int64_t own_size = size_of(buffer.type);
    const int64_t row = element_count(std::span(buffer.shape).subspan(buffer.partition_dim + 1));
    if (buffer.on_chip() && row * own_size % size != 0)
      reject(key, "a partition of {} is no whole number of such elements", buffer.name);
    if (saturating_multiply(element_count(shape), size) != element_count(buffer.shape) * own_size ||
        element_count(shape) > limit::kBufferElements) {
      reject(key, "{} has the shape {}, and cannot be viewed as {}", buffer.name,
             tilecheck::to_text(buffer.shape), tilecheck::to_text(shape));
    }
    if (access.indices.size() != shape.size())
      reject(key, "{} needs {} indices, not {}", buffer.name, shape.size(), access.indices.size());
    for (const Index& index : access.indices) check_affine(index, key);
  }

  void check(const Value& value, int64_t depth = 0) const {
    check_depth(depth, "src");
    if (value.kind == Value::Kind::access) check(value.access, "src");
    if (value.kind == Value::Kind::index) check_affine(value.index, "src");
    if (value.kind == Value::Kind::call && value.arguments.size() != arity_of(value.function)) {
      reject("src", "{} takes {} arguments, not {}", name_of(value.function),
             arity_of(value.function), value.arguments.size());
    }
    for (const Value& argument : value.arguments) check(argument, depth + 1);
  }

 private:
  /// At least 1, so that a scale is bounded even where its variable is always 0.
  int64_t bound(const Term& term, const char* key, int64_t depth) const {
    if (term.kind == Kind::lane) {
      if (term.id >= std::ssize(lanes_))
        reject(key, "there is no lane _{}: the count of lanes is {}", term.id, lanes_.size());
      return std::max<int64_t>(lanes_[term.id] - 1, 1);
    }
    if (term.kind == Kind::loop) {
      if (term.id == kNone || !kernel_.encloses(term.id, loop_))
        reject(key, "a loop variable is not in scope");
      return std::max<int64_t>(kernel_.loops[term.id].extent - 1, 1);
    }
    int64_t result = 1;
    for (const Index& argument : term.arguments) {
      const int64_t size = bound(argument, key, depth + 1);
      result = term.kind == Kind::product ? result * size : std::max(result, size);
    }
    return std::min(result, kSaturated);
  }

  const LoopKernel& kernel_;
  Id loop_;
  std::span<const int64_t> lanes_;
};

void check_buffer_data(const Buffer& buffer) {
  const Data& data = *buffer.data;
  check_data(data, {.shape = buffer.shape, .dtype = host_dtype(buffer.type)});
  if (buffer.type != Type::int8 && buffer.type != Type::int16) return;
  const double end = buffer.type == Type::int8 ? 128 : 32768;
  const auto fits = [&](double value) { return value >= -end && value < end; };
  if (data.low.has_value() != data.high.has_value())
    reject("data", "{} takes both low and high, or neither", name_of(buffer.type));
  if (!fits(data.low.value_or(0)) || !fits(data.high.value_or(1) - 1) ||
      (data.values && !std::ranges::all_of(*data.values, fits)))
    reject("data", "a value is outside the range of {}", name_of(buffer.type));
}

void check_buffer(const Buffer& buffer, const LoopKernel& kernel) {
  check_extents(buffer.shape, "shape");
  if (element_count(buffer.shape) > limit::kBufferElements)
    reject("shape", "more than the limit of {} elements", limit::kBufferElements);
  if (buffer.partition_dim < 0 || buffer.partition_dim >= rank_of(buffer.shape))
    reject("partition_dim", "the shape has no dim {}", buffer.partition_dim);
  if (buffer.is_argument() && (buffer.on_chip() || buffer.scope != kNone))
    reject("space", R"(only a buffer in HBM at the top takes "data" and "output")");
  if (!buffer.on_chip() && (buffer.address || buffer.partition_dim != 0))
    reject("space", R"(a buffer in HBM takes no "address" or "partition_dim")");
  if (buffer.is_scratch && buffer.on_chip()) reject("scratch", "only a buffer in HBM takes it");
  if (buffer.data) check_buffer_data(buffer);
  if (!buffer.address) return;
  const IndexRules rules(kernel, buffer.scope, std::span(buffer.shape).first(buffer.partition_dim));
  rules.bound(buffer.address->offset, "address");
  rules.bound(buffer.address->partition, "address");
}

void check_operands(const Statement& statement) {
  const Opcode op = statement.op;
  size_t count = op == Opcode::clear ? 0 : 1;
  if (op == Opcode::matmul || is_indirect(op)) count = 2;
  if (op == Opcode::scan) count = 3;
  if (statement.src.size() != count)
    reject("src", "{} takes {} values, not {}", name_of(op), count, statement.src.size());
  for (const Value& value : statement.src) {
    if ((only_moves(op) || op == Opcode::matmul) && value.kind != Value::Kind::access)
      reject("src", "{} takes only plain accesses", name_of(op));
    if (op == Opcode::memset && value.kind != Value::Kind::number)
      reject("src", "memset takes a number");
  }
}

void check_folds(const Statement& statement, const LoopKernel& kernel) {
  constexpr const char* kFolds = "add, multiply, maximum or minimum";
  const std::vector<Function>& combine = statement.combine;
  if (statement.op == Opcode::reduce) {
    if (combine.size() != 1 || !can_fold(combine[0])) reject("combine", "expected {}", kFolds);
  } else if (statement.op == Opcode::scan) {
    if (combine.size() != 2 || arity_of(combine[0]) != 2 || arity_of(combine[1]) != 2)
      reject("combine", "expected two functions of two arguments");
  } else if (!combine.empty()) {
    reject("combine", "only reduce and scan take it");
  }
  if (statement.accumulate && !can_fold(*statement.accumulate))
    reject("accumulate", "expected {}", kFolds);
  for (const Id loop : statement.over) {
    if (!statement.accumulate) reject("over", R"(it needs "accumulate")");
    if (loop == kNone || !kernel.encloses(loop, statement.loop))
      reject("over", "the loop is not around the statement");
  }
}

void check_matmul(const Statement& statement) {
  if (statement.grid.size() < 2) reject("grid", "a matmul's grid is [K, M..., N...]");
  if (statement.accumulate.value_or(Function::add) != Function::add)
    reject("accumulate", "a matmul can only add");
  if (statement.dst.mentions(0)) reject("dst", "lane 0 is summed over, so dst cannot mention it");
  const Id first_moving = statement.first_moving_lane();
  for (Id lane = 1; lane < first_moving; ++lane) {
    if (statement.src[1].access.mentions(lane))
      reject("src", "lane {} is the stationary operand's, so moving cannot mention it", lane);
  }
  for (const Index& condition : statement.mask) {
    std::set<int> groups;
    for (const Term& term : condition.terms) {
      if (is_lane(term)) groups.insert((term.id > 0 ? 1 : 0) + (term.id >= first_moving ? 1 : 0));
    }
    if (groups.size() > 1) reject("mask", "a matmul's condition must keep to K, to M or to N");
  }
}

void check_indirection(const Statement& statement) {
  const Access& moved = statement.op == Opcode::gather ? statement.src[0].access : statement.dst;
  const auto& [dim, stride, bound, skips] = statement.indirection;
  if (dim < 0 || dim >= std::ssize(moved.indices)) reject("indirect", "there is no dim {}", dim);
  if (stride < 0 || stride > limit::kIndex || bound < 1 || bound > limit::kIndex)
    reject("indirect", "the stride runs from 0 and the limit from 1, each to {}", limit::kIndex);
}

void check_statement(const Statement& statement, const LoopKernel& kernel) {
  check_extents(statement.grid, "grid");
  check_operands(statement);
  const IndexRules rules(kernel, statement.loop, statement.grid);
  rules.check(statement.dst, "dst");
  for (const Value& value : statement.src) rules.check(value);
  if (std::ssize(statement.mask) > limit::kConditions)
    reject("mask", "more than the limit of {} conditions", limit::kConditions);
  for (const Index& condition : statement.mask) rules.check_affine(condition, "mask");
  check_folds(statement, kernel);
  if (statement.op == Opcode::matmul) check_matmul(statement);
  if (is_indirect(statement.op)) check_indirection(statement);
}

void check_loop(Id id, const LoopKernel& kernel) {
  const int64_t extent = kernel.loops[id].extent;
  if (extent < 0 || extent > limit::kIndex) reject("extent", "expected 0 to {}", limit::kIndex);
  if (std::ssize(kernel.nest_of(id)) > limit::kNest)
    reject("loop", "nested deeper than the limit of {}", limit::kNest);
}

void check_known(const std::string& name, const std::set<std::string>& known, const char* key) {
  if (known.contains(name)) return;
  const std::vector<std::string_view> names(known.begin(), known.end());
  reject(key, "{}", unknown_name(name, names, "name"));
}

/// A split adds to `loops`.
void check_transform(const Transform& transform, std::set<std::string>& loops,
                     const std::set<std::string>& buffers) {
  const TransformKind kind = transform.kind;
  const bool on_buffer = acts_on_buffer(kind);
  check_known(transform.target, on_buffer ? buffers : loops, on_buffer ? "buffer" : "loop");
  if (kind == TransformKind::interchange || kind == TransformKind::fuse)
    check_known(transform.with, loops, "with");
  const auto in_range = [](int64_t number) { return number >= 1 && number <= limit::kAmount; };
  if (kind == TransformKind::permute ? transform.amount < 0 : !in_range(transform.amount))
    reject("", "{} is out of range; the limit is {}", transform.amount, limit::kAmount);
  if (!in_range(transform.stage)) reject("stage", "expected 1 to {}", limit::kAmount);
  if (kind == TransformKind::split && !loops.insert(transform.target + "_inner").second)
    reject("loop", "there is a loop named {}_inner already", transform.target);
}

/// Runs the checks of one item, and names it in what they throw.
template <class Check, class Name>
void within(const Source& source, const Name& name, const Check& check) {
  try {
    check();
  } catch (const BrokenRule& error) {
    throw InvalidInput(name() + (source.line > 0 ? fmt::format(" (line {})", source.line) : ""),
                       error.what());
  }
}

}  // namespace

void validate(const LoopKernel& kernel) {
  std::set<std::string> kernels;
  std::set<std::string> loops;
  std::set<std::string> buffers;
  within({}, [] { return std::string("kernel"); }, [&] { check_name(kernel.name, kernels); });
  for (Id id = 0; id < std::ssize(kernel.loops); ++id) {
    const Loop& loop = kernel.loops[id];
    const auto check = [&] {
      check_name(loop.name, loops);
      check_loop(id, kernel);
    };
    within(loop.source, [&] { return "loop " + in_quotes(loop.name); }, check);
  }
  for (const Buffer& buffer : kernel.buffers) {
    const auto check = [&] {
      check_name(buffer.name, buffers);
      check_buffer(buffer, kernel);
    };
    within(buffer.source, [&] { return "buffer " + in_quotes(buffer.name); }, check);
  }
  for (size_t id = 0; id < kernel.statements.size(); ++id) {
    const Statement& statement = kernel.statements[id];
    within(
        statement.source,
        [&] { return fmt::format("statement {}, a {}", id, name_of(statement.op)); },
        [&] { check_statement(statement, kernel); });
  }
  if (std::ssize(kernel.transforms) > limit::kTransforms)
    throw InvalidInput("transforms", fmt::format("more than the limit of {}", limit::kTransforms));
  if (!kernel.transforms.empty() && kernel.has_addresses())
    throw InvalidInput("transforms", "a kernel that places its own buffers takes none");
  for (size_t i = 0; i < kernel.transforms.size(); ++i) {
    within(
        {}, [&] { return fmt::format("transforms[{}]", i); },
        [&] { check_transform(kernel.transforms[i], loops, buffers); });
  }
}

bool is_valid(const LoopKernel& kernel) {
  try {
    validate(kernel);
    return true;
  } catch (const InvalidInput&) {
    return false;
  }
}

}  // namespace tilecheck::loops
