#include "ref/loops/interpreter.hpp"

#include <algorithm>

namespace tilecheck::ref {
namespace {

using namespace loops;
using Values = std::vector<double>;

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

/// A buffer has one array for each trip through its scope, kept until that trip's last access.
class Storage {
 public:
  explicit Storage(const LoopKernel& kernel) : kernel_(kernel), accesses_(kernel.buffers.size()) {
    for (const Statement& statement : kernel.statements) {
      accesses_[statement.dst.buffer] += kernel.trips(statement.loop);
      for (const Access* access : statement.reads())
        accesses_[access->buffer] += kernel.trips(statement.loop);
    }
    for (Id id = 0; id < std::ssize(kernel.buffers); ++id) {
      const Buffer& buffer = kernel.buffers[id];
      if (!buffer.is_argument()) continue;
      Values& values = arguments[id] = Values(element_count(buffer.shape), kUnwritten);
      if (!buffer.data) continue;
      const HostTensor host = host_values(buffer);
      for (size_t i = 0; i < values.size(); ++i)
        values[i] = stored_value(buffer.type, host.value(i));
    }
  }

  /// Calls `use(array)`. Each access of each instance must do so once.
  template <class Use>
  void access(Id id, const LoopValues& loops, const Use& use) {
    const Buffer& buffer = kernel_.buffers[id];
    if (buffer.is_argument()) return use(arguments[id]);
    const auto [entry, is_new] =
        locals_.try_emplace({id, trip_through(kernel_, buffer.scope, loops)});
    Local& local = entry->second;
    if (is_new) {
      local = {Values(element_count(buffer.shape), kUnwritten),
               accesses_[id] / kernel_.trips(buffer.scope)};
    }
    use(local.values);
    if (--local.accesses_left == 0) locals_.erase(entry);
  }

  KernelValues arguments;

 private:
  struct Local {
    Values values;
    int64_t accesses_left = 0;
  };

  const LoopKernel& kernel_;
  Ints accesses_;
  std::map<std::pair<Id, int64_t>, Local> locals_;
};

Values matmul(const Values& stationary, const Values& moving, size_t depth) {
  if (depth == 0) return {};
  const size_t rows = stationary.size() / depth;
  const size_t columns = moving.size() / depth;
  const std::vector<float> right(moving.begin(), moving.end());
  Values result;
  result.reserve(rows * columns);
  for (size_t m = 0; m < rows; ++m) {
    std::vector<float> sums(columns);
    for (size_t k = 0; k < depth; ++k) {
      const auto left = static_cast<float>(stationary[k * rows + m]);
      for (size_t n = 0; n < columns; ++n) sums[n] += left * right[k * columns + n];
    }
    result.insert(result.end(), sums.begin(), sums.end());
  }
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
  Execution(const LoopKernel& kernel, Instance instance, Storage& storage)
      : kernel_(kernel),
        instance_(instance),
        statement_(kernel.statements[instance.statement]),
        storage_(storage),
        footprint_(footprint_of(kernel, instance)),
        type_(kernel.buffers[statement_.dst.buffer].type),
        rounds_(statement_.op == Opcode::matmul || !is_integer(type_)) {
    for (const Access* access : statement_.reads())
      rounds_ = rounds_ || !is_integer(kernel.buffers[access->buffer].type);
  }

  void run() {
    std::vector<Values> operands;
    operands.reserve(statement_.src.size());
    for (const Value& value : statement_.src) operands.push_back(evaluate(value));
    Values result = operands.empty() ? Values(footprint_.writes.size()) : std::move(operands[0]);
    if (statement_.op == Opcode::matmul) result = matmul(result, operands[1], footprint_.depth);
    if (statement_.op == Opcode::reduce) reduce(result);
    if (statement_.op == Opcode::scan) scan(result, operands[1], operands[2]);
    storage_.access(statement_.dst.buffer, footprint_.values, [&](Values& dst) {
      if (footprint_.accumulates) accumulate(dst, result);
      for (size_t i = 0; i < result.size(); ++i)
        dst[footprint_.writes[i]] =
            is_undefined(result[i]) ? result[i] : stored_value(type_, result[i]);
    });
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

  double as_read(double x, Id buffer) const {
    return is_unwritten(x) ? BlindRead{instance_.statement, buffer}.value() : x;
  }

  Values read(Id buffer) {
    const Ints& elements = footprint_.reads[next_read_++];
    Values values(elements.size());
    storage_.access(buffer, footprint_.values, [&](const Values& array) {
      for (size_t i = 0; i < values.size(); ++i) values[i] = as_read(array[elements[i]], buffer);
    });
    return values;
  }

  Values evaluate(const Value& value) {
    if (value.kind == Value::Kind::access) return read(value.access.buffer);
    if (value.kind == Value::Kind::index) {
      const Ints indices = points().values_of(value.index);
      return {indices.begin(), indices.end()};
    }
    std::vector<Values> x;
    x.reserve(value.arguments.size());
    for (const Value& argument : value.arguments) x.push_back(evaluate(argument));
    Values result(footprint_.writes.size(), rounded(value.number));
    for (size_t i = 0; i < result.size() && !x.empty(); ++i) {
      if (value.function != Function::where) {
        result[i] = call(value.function, x[0][i], x.back()[i]);
        continue;
      }
      const double chosen = is_undefined(x[0][i]) ? x[0][i] : x[x[0][i] == 0 ? 2 : 1][i];
      result[i] = is_undefined(chosen) ? chosen : rounded(chosen);
    }
    return result;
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

  void accumulate(const Values& dst, Values& result) const {
    for (size_t i = 0; i < result.size(); ++i) {
      const double old = dst[footprint_.writes[i]];
      if (statement_.op == Opcode::matmul && is_unwritten(old)) continue;
      result[i] = call(*statement_.accumulate, as_read(old, statement_.dst.buffer), result[i]);
    }
  }

  const LoopKernel& kernel_;
  Instance instance_;
  const Statement& statement_;
  Storage& storage_;
  Footprint footprint_;
  Type type_;
  bool rounds_;
  size_t next_read_ = 0;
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

KernelValues interpret(const LoopKernel& kernel, const std::vector<Instance>& order) {
  Storage storage(kernel);
  for (const Instance instance : order) Execution(kernel, instance, storage).run();
  return std::move(storage.arguments);
}

}  // namespace tilecheck::ref
