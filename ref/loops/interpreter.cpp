#include "ref/loops/interpreter.hpp"

#include <algorithm>
#include <cmath>

#include "core/vectorised.hpp"
#include "ref/loops/storage.hpp"

namespace tilecheck::ref {
namespace {

using namespace loops;

/// Lists the statements [begin, end), which lie `depth` loops deep or more.
void list_instances(const LoopKernel& kernel, const std::vector<std::vector<Id>>& nests, Id begin,
                    Id end, size_t depth, int64_t trip, Id reversed, std::vector<Instance>& order) {
  while (begin < end) {
    if (nests[begin].size() == depth) {
      order.push_back({begin++, static_cast<int32_t>(trip)});
      continue;
    }
    const Id loop = nests[begin][depth];
    Id stop = begin;
    while (stop < end && nests[stop].size() > depth && nests[stop][depth] == loop) ++stop;
    const int64_t extent = kernel.loops[loop].extent;
    for (int64_t i = 0; i < extent; ++i) {
      list_instances(kernel, nests, begin, stop, depth + 1,
                     trip * extent + (loop == reversed ? extent - 1 - i : i), reversed, order);
    }
    begin = stop;
  }
}

/// Each sum is made in rising order from 0, in numbers of this type.
template <class Number>
Values sums_of_products(const Values& stationary, const Values& moving, size_t depth) {
  constexpr size_t kRows = 3;
  constexpr size_t kAbreast = 128 / sizeof(Number);
  const size_t rows = stationary.size() / depth;
  const size_t columns = moving.size() / depth;
  std::vector<Number> left((rows + kRows) * depth);
  for (size_t m = 0; m < rows; ++m) {
    for (size_t k = 0; k < depth; ++k) left[m * depth + k] = stationary[k * rows + m];
  }
  Values result(rows * columns);
  // A strip of columns and a few rows at a time, so that their sums can stay in registers.
  std::vector<std::array<Number, kAbreast>> strip(depth);
  vectorised([=, a = left.data(), b = strip.data(), from = moving.data(), to = result.data()] {
    for (size_t first = 0; first < columns; first += kAbreast) {
      const size_t width = std::min(kAbreast, columns - first);
      for (size_t k = 0; k < depth; ++k)
        std::copy_n(from + k * columns + first, width, b[k].begin());
      for (size_t top = 0; top < rows; top += kRows) {
        std::array<std::array<Number, kAbreast>, kRows> sums{};
        for (size_t k = 0; k < depth; ++k) {
          for (size_t m = 0; m < kRows; ++m) {
#pragma GCC unroll 4
            for (size_t n = 0; n < kAbreast; ++n) sums[m][n] += a[(top + m) * depth + k] * b[k][n];
          }
        }
        // A conversion keeps a NaN's high bits, which here may be the mark of an undefined value.
        for (size_t m = 0; m < kRows && top + m < rows; ++m) {
          for (Number& sum : sums[m]) sum = std::isnan(sum) ? NAN : sum;
          std::copy_n(sums[m].begin(), width, to + (top + m) * columns + first);
        }
      }
    }
  });
  return result;
}

Values matmul(const Values& stationary, const Values& moving, size_t depth, bool rounds) {
  if (depth == 0) return {};
  const size_t rows = stationary.size() / depth;
  const size_t columns = moving.size() / depth;
  Values result = rounds ? sums_of_products<float>(stationary, moving, depth)
                         : sums_of_products<double>(stationary, moving, depth);
  if (!has_undefined(stationary) && !has_undefined(moving)) return result;
  for (size_t i = 0; i < stationary.size(); ++i) {
    if (is_undefined(stationary[i]))
      std::fill_n(&result[i % rows * columns], columns, stationary[i]);
  }
  for (size_t i = 0; i < moving.size(); ++i) {
    for (size_t m = 0; is_undefined(moving[i]) && m < rows; ++m)
      result[m * columns + i % columns] = moving[i];
  }
  return result;
}

class Execution {
 public:
  Execution(const LoopKernel& kernel, Instance instance, Storage& storage,
            const Interpretation& how)
      : kernel_(kernel),
        instance_(instance),
        statement_(kernel.statements[instance.statement]),
        storage_(storage),
        how_(how),
        footprint_(footprint_of(kernel, instance)),
        rounds_(statement_.op == Opcode::matmul || statement_.in_float32 ||
                !is_integer(kernel.type_of(statement_.dst))) {
    for (const Access* access : statement_.reads())
      rounds_ = rounds_ || !is_integer(kernel.type_of(*access));
    rounds_ = rounds_ && how.rounds;
  }

  void run() {
    if (is_indirect(statement_.op)) follow_indices();
    const bool as_bits = kernel_.copies_bits(statement_);
    Values result =
        only_moves(statement_.op) ? read(statement_.src[0].access, as_bits) : computed();
    for (const auto& [point, undefined] : blind_points_) {
      const size_t cells = result.size() / footprint_.writes.size();
      std::fill_n(&result[point * cells], cells, undefined);
    }
    if (footprint_.accumulates) accumulate(result);
    storage_.write(instance_, footprint_.values, statement_.dst, footprint_.writes,
                   std::move(result), as_bits);
  }

 private:
  Points points() const {
    return {kernel_, instance_, footprint_.values, lanes_between(0, statement_.grid.size())};
  }

  double rounded(double x) const { return rounds_ ? static_cast<float>(x) : x; }

  double call(Function function, double x, double y) const {
    if (is_undefined(x)) return x;
    return is_undefined(y) ? y : rounded(function_value(function, x, y));
  }

  /// Every matmul that accumulates adds, so that gets a loop of its own.
  void call(Function function, Values& x, const Values& y) const {
    if (function == Function::add && rounds_ && !has_undefined(x) && !has_undefined(y)) {
      return vectorised([a = std::span(x), b = y.data()] {
        for (size_t i = 0; i < a.size(); ++i) a[i] = static_cast<float>(a[i] + b[i]);
      });
    }
    for (size_t i = 0; i < x.size(); ++i) x[i] = call(function, x[i], y[i]);
  }

  Values read(const Access& access, bool as_bits = false) {
    return storage_.read(instance_, footprint_.values, access, footprint_.reads[next_read_++],
                         as_bits);
  }

  /// Moves the elements by their indices, and drops the points that are skipped.
  void follow_indices() {
    const Values indices =
        storage_.read(instance_, footprint_.values, statement_.src[1].access, footprint_.reads[1]);
    const bool gathers = statement_.op == Opcode::gather;
    const Access& access = gathers ? statement_.src[0].access : statement_.dst;
    const auto& [dim, stride, limit, skips] = statement_.indirection;
    const Shape& shape = kernel_.shape_of(access);
    const int64_t weight = element_count(std::span(shape).subspan(dim + 1));
    const Ints unmoved = points().values_of(access.indices[dim]);
    Ints& moved = gathers ? footprint_.reads[0] : footprint_.writes;
    Ints& other = gathers ? footprint_.writes : footprint_.reads[0];
    // Where no index can fault or spoil other data, an undefined one is like any undefined value.
    const bool may_be_blind = (gathers && skips) || kernel_.buffers[access.buffer].is_scratch;
    std::vector<IndexRun> runs;
    size_t kept = 0;
    for (size_t i = 0; i < indices.size(); ++i) {
      const bool is_within = indices[i] >= 0 && indices[i] < static_cast<double>(limit);
      const bool is_blind = is_undefined(indices[i]);
      if (is_blind ? !may_be_blind : !is_within && !skips) throw BadIndex{instance_, indices[i]};
      int64_t index = is_within ? static_cast<int64_t>(indices[i]) : IndexRun::kSkipped;
      if (const int64_t place = unmoved[i] + stride * index;
          is_within && (place < 0 || place >= shape[dim])) {
        if (!skips) throw OutOfBounds{instance_, &access, static_cast<size_t>(dim), place};
        index = IndexRun::kSkipped;
      }
      if (runs.empty() || runs.back().index != index) runs.push_back({index, 0});
      ++runs.back().points;
      if (is_blind && gathers) blind_points_.emplace_back(kept, indices[i]);
      if (index == IndexRun::kSkipped && !(is_blind && gathers)) continue;
      moved[kept] = is_blind ? 0 : moved[i] + weight * stride * index;
      other[kept++] = other[i];
    }
    moved.resize(kept);
    other.resize(kept);
    if (how_.indices != nullptr) (*how_.indices)[instance_] = std::move(runs);
  }

  Values computed() {
    std::vector<Values> operands;
    operands.reserve(statement_.src.size());
    for (const Value& value : statement_.src) operands.push_back(evaluate(value));
    Values result = operands.empty() ? Values(footprint_.writes.size()) : std::move(operands[0]);
    if (statement_.op == Opcode::matmul)
      result = matmul(result, operands[1], footprint_.depth, rounds_);
    if (statement_.op == Opcode::reduce) reduce(result);
    if (statement_.op == Opcode::scan) scan(result, operands[1], operands[2]);
    return result;
  }

  Values evaluate(const Value& value) {
    if (value.kind == Value::Kind::access) {
      Values values = read(value.access);
      for (size_t i = 0; statement_.in_float32 && i < values.size(); ++i)
        values[i] = is_undefined(values[i]) ? values[i] : rounded(values[i]);
      return values;
    }
    if (value.kind == Value::Kind::index) {
      const Ints indices = points().values_of(value.index);
      return {indices.begin(), indices.end()};
    }
    if (value.kind == Value::Kind::number) {
      Values repeated(footprint_.writes.size(), rounded(value.number));
      return repeated;
    }
    std::vector<Values> x;
    x.reserve(value.arguments.size());
    for (const Value& argument : value.arguments) x.push_back(evaluate(argument));
    if (statement_.is_activation && &value == statement_.src.data()) {
      for (Watcher* watcher : how_.watchers) watcher->activates(instance_, value.function, x[0]);
    }
    if (value.function != Function::where) {
      call(value.function, x[0], x.back());
      return std::move(x[0]);
    }
    for (size_t i = 0; i < x[0].size(); ++i) {
      const double chosen = is_undefined(x[0][i]) ? x[0][i] : x[x[0][i] == 0 ? 2 : 1][i];
      x[0][i] = is_undefined(chosen) ? chosen : rounded(chosen);
    }
    return std::move(x[0]);
  }

  /// Numbers the points so that those which differ only in the folded lanes get the same number.
  Ints groups(const std::function<bool(Id)>& is_folded) const {
    Index group;
    for (Id lane = 0; lane < std::ssize(statement_.grid); ++lane) {
      if (!is_folded(lane)) group = statement_.grid[lane] * std::move(group) + Index::lane(lane);
    }
    return points().values_of(group);
  }

  void reduce(Values& values) const {
    if (values.empty()) return;
    const Ints group = groups([&](Id lane) { return !statement_.dst.mentions(lane); });
    Values totals(std::ranges::max(group) + 1, kUnwritten);
    for (size_t i = 0; i < values.size(); ++i) {
      double& total = totals[group[i]];
      total = is_unwritten(total) ? values[i] : call(statement_.combine[0], total, values[i]);
    }
    for (size_t i = 0; i < values.size(); ++i) values[i] = totals[group[i]];
  }

  void scan(Values& a, const Values& b, const Values& initial) const {
    const Ints group = groups([&](Id lane) { return lane + 1 == std::ssize(statement_.grid); });
    for (size_t i = 0; i < a.size(); ++i) {
      const double previous = i > 0 && group[i] == group[i - 1] ? a[i - 1] : initial[i];
      a[i] = call(statement_.combine[1], call(statement_.combine[0], a[i], previous), b[i]);
    }
  }

  void accumulate(Values& result) const {
    Values old = storage_.peek(instance_, footprint_.values, statement_.dst, footprint_.writes);
    // Adding to -0 changes nothing, so a matmul overwrites what is unwritten.
    const double unwritten = statement_.op == Opcode::matmul
                                 ? -0.0
                                 : BlindRead{instance_.statement, statement_.dst.buffer}.value();
    replace_unwritten(old, unwritten);
    call(*statement_.accumulate, old, result);
    result = std::move(old);
  }

  const LoopKernel& kernel_;
  Instance instance_;
  const Statement& statement_;
  Storage& storage_;
  const Interpretation& how_;
  Footprint footprint_;
  bool rounds_;
  size_t next_read_ = 0;
  /// Of a gather, with their undefined indices.
  std::vector<std::pair<size_t, double>> blind_points_;
};

}  // namespace

std::vector<Instance> program_order(const LoopKernel& kernel, Id reversed) {
  std::vector<std::vector<Id>> nests;
  nests.reserve(kernel.statements.size());
  for (const Statement& statement : kernel.statements)
    nests.push_back(kernel.nest_of(statement.loop));
  std::vector<Instance> order;
  list_instances(kernel, nests, 0, static_cast<Id>(nests.size()), 0, 0, reversed, order);
  return order;
}

KernelValues interpret(const LoopKernel& kernel, const std::vector<Instance>& order,
                       const Interpretation& how) {
  Storage storage(kernel, how);
  for (const Instance instance : order) Execution(kernel, instance, storage, how).run();
  return std::move(storage).arguments();
}

}  // namespace tilecheck::ref
