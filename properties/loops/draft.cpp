#include "properties/loops/draft.hpp"

#include <algorithm>

namespace tilecheck {

using namespace loops;

namespace {

/// The widest that `new_input` makes one, times all partitions and a few rows.
constexpr int64_t kElementsOfATallInput = 16384;

int64_t draw_partitions(Choices& choices, const Scope& scope) {
  const bool tall = choices.between(0, 199) == 0 && scope.max_elements >= kElementsOfATallInput;
  return tall ? choices.one_of<int64_t>({32, 33, 127, 128})
              : choices.one_of<int64_t>({1, 2, 2, 3, 4});
}

}  // namespace

std::vector<Type> kernel_types(const Scope& scope) {
  std::vector<Type> types;
  for (size_t i = 0; i < kTypeNames.size(); ++i) {
    const auto type = static_cast<Type>(i);
    const DType dtype = host_dtype(type);
    if (scope.dtypes == kAllDTypes || (name_of(dtype) == name_of(type) && scope.dtypes.has(dtype)))
      types.push_back(type);
  }
  return types;
}

Access whole_tile(Id buffer, std::vector<Index> leading) {
  leading.insert(leading.end(), {Index::lane(0), Index::lane(1)});
  return {buffer, std::move(leading)};
}

KernelDraft::KernelDraft(Choices& choices, const Scope& scope, LoopKernel& kernel)
    : choices_(choices),
      kernel_(kernel),
      types_(kernel_types(scope)),
      usual_type_(choices.percent(60) ? types_[0] : choices.pick(types_)),
      partitions_(draw_partitions(choices, scope)) {
  for (Id id = 0; id < std::ssize(kernel.buffers); ++id) {
    const Shape& shape = buffer(id).shape;
    if (buffer(id).data && shape.size() >= 2 && extent_from_end(shape, 2) >= partitions_)
      define(id);
  }
}

std::string KernelDraft::free_name(std::string_view stem) const {
  for (size_t number = 0;; ++number) {
    std::string name = std::string(stem) + std::to_string(number);
    if (std::ranges::count(kernel_.buffers, name, &Buffer::name) == 0 &&
        std::ranges::count(kernel_.loops, name, &Loop::name) == 0)
      return name;
  }
}

Id KernelDraft::open_loop(int64_t extent) {
  kernel_.loops.push_back({free_name("i"), LoopKind::sequential, extent, here_});
  return here_ = static_cast<Id>(kernel_.loops.size()) - 1;
}

void KernelDraft::close_loop() {
  std::erase_if(defined_, [&](Id id) { return buffer(id).scope == here_; });
  here_ = kernel_.loops[here_].parent;
}

void KernelDraft::add(Statement statement) {
  statement.loop = here_;
  kernel_.statements.push_back(std::move(statement));
}

Id KernelDraft::declare(Space space, Shape shape, Id scope, int64_t partition_dim) {
  constexpr auto kStems = spellings("t", "p", "x");
  Type type = choices_.percent(85) ? usual_type_ : choices_.pick(types_);
  if (space == Space::psum) type = types_[0];
  kernel_.buffers.push_back({free_name(kStems.at(static_cast<size_t>(space))), space,
                             std::move(shape), type, partition_dim, scope});
  return static_cast<Id>(kernel_.buffers.size()) - 1;
}

Id KernelDraft::draw_scope() {
  Id scope = here_;
  while (scope != kNone && choices_.percent(35)) scope = kernel_.loops[scope].parent;
  return scope;
}

Id KernelDraft::new_input(int64_t columns) {
  const int64_t rows = partitions_ + choices_.between(0, 2);
  Shape shape{rows, columns + choices_.between(0, 8)};
  if (choices_.percent(25)) shape.insert(shape.begin(), choices_.between(2, 4));
  const Id id = declare(Space::hbm, std::move(shape), kNone);
  Data& data = kernel_.buffers[id].data.emplace();
  data.fill = choices_.one_of({Fill::random, Fill::random, Fill::random, Fill::iota, Fill::edges});
  if (data.fill != Fill::iota) data.seed = choices_.between(0, 999);
  define(id);
  return id;
}

Access KernelDraft::new_output(int64_t columns) {
  Shape shape;
  std::vector<Index> leading;
  for (const Id loop : kernel_.nest_of(here_)) {
    shape.push_back(kernel_.loops[loop].extent);
    leading.push_back(Index::loop(loop));
  }
  shape.insert(shape.end(), {partitions_, columns});
  const Id id = declare(Space::hbm, std::move(shape), kNone);
  make_output(id);
  return whole_tile(id, std::move(leading));
}

Id KernelDraft::pick(const std::function<bool(const Buffer&)>& suits) {
  Id chosen = kNone;
  for (auto id = defined_.rbegin(); id != defined_.rend(); ++id) {
    if (!suits(buffer(*id))) continue;
    chosen = *id;
    if (choices_.percent(55)) break;
  }
  return chosen;
}

Index KernelDraft::offset(int64_t most, int64_t step) {
  Index sum;
  for (Id loop = here_; loop != kNone && most > 0; loop = kernel_.loops[loop].parent) {
    if (choices_.percent(25)) continue;
    Index variable = Index::loop(loop);
    int64_t highest = kernel_.loops[loop].extent - 1;
    if (choices_.percent(12)) variable = Index::of(highest) - variable;
    const int64_t scale = step <= most && choices_.percent(60) ? step : 1;
    if (const int64_t room = most / scale; highest > room) {
      // It would run out, so it wraps round, slows down or stops.
      const auto kind =
          choices_.one_of({Term::Kind::remainder, Term::Kind::quotient, Term::Kind::min});
      int64_t operand = kind == Term::Kind::min ? room : room + 1;
      if (kind == Term::Kind::quotient) operand = highest / (room + 1) + 1;
      variable = apply(kind, {std::move(variable), Index::of(operand)});
      highest = room;
    }
    sum = std::move(sum) + scale * std::move(variable);
    most -= scale * highest;
  }
  return std::move(sum) + (choices_.percent(50) ? choices_.between(0, most) : 0);
}

Index KernelDraft::strided(int64_t size, Id lane, int64_t count) {
  if (size < count) return offset(size - 1, 1);
  int64_t stride = choices_.one_of<int64_t>({1, 1, 1, 1, 2, 3});
  if (stride * (count - 1) >= size) stride = 1;
  const int64_t reach = stride * (count - 1);
  Index start = offset(size - 1 - reach, stride == 1 ? count : 1);
  if (choices_.percent(5)) return std::move(start) + reach - stride * Index::lane(lane);
  return std::move(start) + stride * Index::lane(lane);
}

Access KernelDraft::window(Id id, int64_t columns, Id column_lane, std::vector<Index>* mask) {
  const Buffer& it = buffer(id);
  Access access{id};
  Shape shape = it.shape;
  const int64_t row_dim = it.on_chip() ? it.partition_dim : rank_of(shape) - 2;
  if (rank_of(shape) == row_dim + 3 && choices_.percent(30)) {
    shape[row_dim + 1] *= shape.back();
    shape.pop_back();
    access.view = shape;
  }
  for (int64_t dim = 0; dim + 1 < rank_of(shape); ++dim) {
    access.indices.push_back(dim == row_dim ? offset(shape[dim] - partitions_, 1) + Index::lane(0)
                                            : offset(shape[dim] - 1, 1));
  }
  if (mask == nullptr || here_ == kNone || choices_.percent(75)) {
    access.indices.push_back(strided(shape.back(), column_lane, columns));
    return access;
  }
  const int64_t halo = choices_.percent(25) ? 1 : 0;
  const Index column = columns * Index::loop(here_) + Index::lane(column_lane) + -halo;
  mask->push_back(Index::of(shape.back() - 1) - column);
  if (halo > 0) mask->push_back(column);
  access.indices.push_back(column);
  return access;
}

Index KernelDraft::condition(Id lane, int64_t extent) {
  Index sum = offset(4, 2);
  if (choices_.percent(60)) sum = std::move(sum) + Index::lane(lane);
  const int64_t bound = choices_.between(0, extent + 1);
  return choices_.percent(70) ? Index::of(bound) - sum : std::move(sum) + -bound / 2;
}

}  // namespace tilecheck
