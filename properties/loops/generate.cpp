#include <algorithm>

#include "properties/loops/draft.hpp"
#include "properties/loops/oracles.hpp"
#include "ref/loops/accesses.hpp"

namespace tilecheck {
namespace {

using namespace loops;

constexpr int64_t kMostTrips = 18;
constexpr int64_t kMostDepth = 3;
/// What an input of a few partitions can reach.
constexpr int64_t kElementsOfAnInput = 512;
constexpr std::array kFolds{Function::add, Function::add, Function::multiply, Function::maximum,
                            Function::minimum};

bool is_on_chip(const Buffer& buffer) { return buffer.on_chip(); }
bool is_in_sbuf(const Buffer& buffer) { return buffer.space == Space::sbuf; }

/// Writes statements in the patterns that tile kernels are made of.
class Author {
 public:
  Author(Choices& choices, const Scope& scope, LoopKernel& kernel)
      : choices_(choices),
        draft_(choices, scope, kernel),
        budget_(choices.between(2, 3 + std::min<int64_t>(scope.max_steps, 32))) {}

  void write() {
    if (choices_.percent(50)) load(draw_columns());
    loop();
    while (budget_ > 0) choices_.percent(60) ? loop() : step();
    if (draft_.pick(is_on_chip) != kNone) store();
  }

 private:
  int64_t draw_columns() { return choices_.one_of<int64_t>({1, 2, 2, 3, 4, 5}); }
  Shape grid(int64_t columns) const { return {draft_.partitions(), columns}; }
  bool can_nest() const { return depth_ < kMostDepth && 2 * draft_.trips() <= kMostTrips; }

  /// Calls `body(loop)` inside a new loop.
  template <class Body>
  void nest(int64_t extent, const Body& body) {
    ++depth_;
    body(draft_.open_loop(extent));
    draft_.close_loop();
    --depth_;
  }

  int64_t draw_extent() {
    return std::clamp<int64_t>(kMostTrips / draft_.trips(), 1,
                               choices_.one_of<int64_t>({1, 2, 2, 3, 3, 3, 4, 4, 5, 7}));
  }

  void loop() {
    nest(draw_extent(), [&](Id /*loop*/) {
      const bool is_perfect = can_nest() && choices_.percent(15);
      if (is_perfect) return loop();
      for (int64_t steps = choices_.between(1, 3); steps > 0; --steps) step();
      if (choices_.percent(75)) store();
    });
  }

  void step() {
    --budget_;
    const int64_t roll = choices_.between(0, 99);
    if (roll < 20) return static_cast<void>(load(draw_columns()));
    if (roll < 42) return elementwise();
    if (roll < 52) return copy();
    if (roll < 58) return store();
    if (roll < 63) return reduce();
    if (roll < 66) return scan();
    if (roll < 69) return transpose();
    if (roll < 72) return memset();
    if (roll < 75) return ragged_chain();
    if (roll < 84 || !can_nest() || budget_ < 0) return matmul();
    if (roll < 88) return fill_blocks();
    if (roll < 91) return loop_reduce();
    loop();
  }

  /// A tile that may be read, loaded for the purpose if there is none.
  Id source(const std::function<bool(const Buffer&)>& suits = is_on_chip, int64_t columns = 0) {
    const Id id = draft_.pick(suits);
    return id != kNone ? id : load(std::max(columns, draw_columns()), true);
  }

  Value operand(int64_t columns) { return Value::of(draft_.window(source(), columns)); }

  /// Adds the statement, writing either part of a tile that exists or all of a new one.
  Id finish(Statement statement, bool fresh = false) {
    const int64_t columns = statement.grid[1];
    Id id = fresh || choices_.percent(55) ? kNone : draft_.pick(is_in_sbuf);
    if (id == kNone || draft_.buffer(id).shape.back() < columns) {
      id = draft_.declare(Space::sbuf, grid(columns), draft_.draw_scope());
      statement.dst = whole_tile(id);
      draft_.define(id);
    } else {
      statement.dst = draft_.window(id, columns, 1, &statement.mask);
      if (choices_.percent(15)) statement.mask.push_back(draft_.condition(1, columns));
      if (statement.op != Opcode::load && choices_.percent(30))
        statement.accumulate = choices_.pick(kFolds);
    }
    draft_.add(std::move(statement));
    return id;
  }

  Value from_hbm(int64_t columns) {
    Id id = choices_.percent(25) ? kNone : draft_.pick(std::not_fn(is_on_chip));
    if (id == kNone) id = draft_.new_input(columns);
    return Value::of(draft_.window(id, columns));
  }

  Id load(int64_t columns, bool fresh = false) {
    return finish({.op = Opcode::load, .grid = grid(columns), .src = {from_hbm(columns)}}, fresh);
  }

  void store() {
    const Id tile = source();
    const int64_t columns = std::min<int64_t>(draft_.buffer(tile).shape.back(), 5);
    Statement statement{
        Opcode::store, grid(columns), {}, {Value::of(draft_.window(tile, columns))}};
    const int64_t roll = choices_.between(0, 99);
    if (roll < 60) {
      statement.dst = draft_.new_output(columns);
    } else if (roll < 70) {
      statement.dst = whole_tile(draft_.declare(Space::hbm, grid(columns), draft_.draw_scope()));
      draft_.define(statement.dst.buffer);
    } else {
      Id id = draft_.pick([](const Buffer& it) { return it.data && it.output; });
      if (id == kNone) draft_.make_output(id = draft_.new_input(columns));
      statement.dst = draft_.window(id, columns, 1, &statement.mask);
    }
    draft_.add(std::move(statement));
  }

  Function draw_function(Function first, Function last) {
    return static_cast<Function>(choices_.between(static_cast<int>(first), static_cast<int>(last)));
  }

  Value expression(int64_t columns, int depth) {
    if (depth == 0) {
      const int64_t roll = choices_.between(0, 99);
      if (roll < 80) return operand(columns);
      if (roll < 93) return Value::of(choices_.one_of({2.0, -1.0, 0.1, 0.0, 70000.5}));
      return Value::of(draft_.condition(1, columns));
    }
    // Most are ones that lose nothing of their arguments, so that a wrong input shows.
    const Function function =
        choices_.percent(65)
            ? choices_.one_of({Function::add, Function::subtract, Function::multiply})
            : draw_function(Function::negative, Function::where);
    std::vector<Value> arguments{operand(columns)};
    while (arguments.size() < arity_of(function))
      arguments.push_back(expression(columns, choices_.percent(15) ? depth : depth - 1));
    return Value::of(function, std::move(arguments));
  }

  void elementwise() {
    const int64_t columns = draw_columns();
    finish({.op = Opcode::elementwise, .grid = grid(columns), .src = {expression(columns, 1)}});
  }

  void memset() {
    const Shape shape = grid(draw_columns());
    finish({.op = Opcode::memset,
            .grid = shape,
            .src = {Value::of(choices_.one_of({0.0, 1.5, -3.0}))}});
  }

  void copy() {
    const Id from = source();
    const Shape shape = draft_.buffer(from).shape;
    if (shape.size() == 2 && choices_.percent(50)) {
      const Id to = draft_.declare(Space::sbuf, shape, draft_.draw_scope());
      draft_.copy_type(from, to);
      draft_.add({Opcode::copy, shape, whole_tile(to), {Value::of(whole_tile(from))}});
      // A copy is often taken because the original is about to change.
      if (choices_.percent(50)) {
        draft_.add({Opcode::elementwise,
                    shape,
                    whole_tile(from),
                    {Value::of(Function::add, {Value::of(whole_tile(from)), Value::of(1.0)})}});
      }
      return draft_.define(to);
    }
    const int64_t columns = draw_columns();
    Statement statement{Opcode::copy, grid(columns), {}, {Value::of(draft_.window(from, columns))}};
    if (is_in_sbuf(draft_.buffer(from)) && choices_.percent(40))
      statement.engine = choices_.one_of({Engine::dma, Engine::scalar, Engine::gpsimd});
    finish(std::move(statement));
  }

  /// Pools: each result folds a window, and the windows may overlap.
  void reduce() {
    const Id from = source();
    const int64_t width = draft_.buffer(from).shape.back();
    const int64_t window = choices_.between(1, width);
    const int64_t stride = choices_.between(1, window);
    Access access = draft_.window(from, 1);
    access.indices.back() = stride * Index::lane(1) + Index::lane(2);
    finish({.op = Opcode::reduce,
            .grid = {draft_.partitions(), (width - window) / stride + 1, window},
            .src = {Value::of(std::move(access))},
            .combine = {choices_.pick(kFolds)}});
  }

  void scan() {
    const int64_t columns = draw_columns();
    finish({.op = Opcode::scan,
            .grid = grid(columns),
            .src = {operand(columns), operand(columns), expression(columns, 0)},
            .combine = {Function::multiply, draw_function(Function::add, Function::subtract)}});
  }

  void transpose() {
    const int64_t side = draft_.partitions();
    if (side > 8) return copy();
    const Id from =
        source([&](const Buffer& it) { return is_in_sbuf(it) && it.shape.back() >= side; }, side);
    const Id to =
        draft_.declare(choices_.one_of({Space::psum, Space::sbuf}), grid(side), draft_.here());
    Statement statement{
        Opcode::transpose, grid(side), whole_tile(to), {Value::of(draft_.window(from, side))}};
    for (Index& index : statement.src[0].access.indices) {
      index = substituted(index, [](const Term& term) -> std::optional<Index> {
        return term.kind == Term::Kind::lane ? std::optional(Index::lane(1 - term.id))
                                             : std::nullopt;
      });
    }
    draft_.add(std::move(statement));
    draft_.define(to);
  }

  /// The tile is partly unwritten, which the store's mask makes harmless.
  void ragged_chain() {
    const int64_t columns = draw_columns();
    const Id array = draft_.new_input(columns);
    draft_.make_output(array);
    std::vector<Index> mask;
    const Access place = draft_.window(array, columns, 1, &mask);
    mask.push_back(draft_.condition(0, draft_.partitions()));
    const Access tile = whole_tile(draft_.declare(Space::sbuf, grid(columns), draft_.here()));
    draft_.add({Opcode::load, grid(columns), tile, {Value::of(place)}, mask});
    draft_.add({Opcode::elementwise,
                grid(columns),
                tile,
                {Value::of(Function::square, {Value::of(tile)})}});
    draft_.add({Opcode::store, grid(columns), place, {Value::of(tile)}, mask});
  }

  Statement product(Access dst, int64_t columns) {
    const int64_t side = draft_.partitions();
    dst.indices.back() = Index::lane(2);
    dst.indices[dst.indices.size() - 2] = Index::lane(1);
    return {Opcode::matmul,
            {side, side, columns},
            std::move(dst),
            {Value::of(draft_.window(source(is_in_sbuf), side)),
             Value::of(draft_.window(source(is_in_sbuf), columns, 2))}};
  }

  void matmul() {
    const int64_t columns = draw_columns();
    const bool cleared = choices_.percent(35);
    const Id id =
        draft_.declare(Space::psum, grid(columns), cleared ? draft_.draw_scope() : draft_.here());
    if (cleared) draft_.add({Opcode::clear, grid(columns), whole_tile(id)});
    const auto add_product = [&](Id loop) {
      if (loop != kNone && choices_.percent(50)) load(columns);
      Statement statement = product(whole_tile(id), columns);
      if (cleared || loop != kNone || choices_.percent(50)) statement.accumulate = Function::add;
      if (cleared && choices_.percent(40)) {
        const auto lane = static_cast<Id>(choices_.between(0, 2));
        statement.mask.push_back(draft_.condition(lane, statement.grid[lane]));
      }
      draft_.add(std::move(statement));
    };
    can_nest() && choices_.percent(60) ? nest(draw_extent(), add_product) : add_product(kNone);
    draft_.define(id);
  }

  /// A loop writes a larger buffer slice by slice, along a block dim or a free one.
  void fill_blocks() {
    const int64_t columns = draw_columns();
    const bool in_psum = choices_.percent(25);
    const bool blocked = in_psum || choices_.percent(50);
    // More tiles than PSUM has banks, now and then.
    const int64_t count = in_psum && depth_ == 0 && choices_.percent(30) ? 9 : draw_extent();
    Shape shape{count, draft_.partitions(), columns};
    if (!blocked) std::swap(shape[0], shape[1]);
    const Id id = draft_.declare(in_psum ? Space::psum : Space::sbuf, shape, draft_.draw_scope(),
                                 blocked ? 1 : 0);
    nest(count, [&](Id loop) {
      Access slice = whole_tile(id, {Index::loop(loop)});
      if (!blocked) std::swap(slice.indices[0], slice.indices[1]);
      if (in_psum) return draft_.add(product(slice, columns));
      const bool loads = choices_.percent(50);
      draft_.add({loads ? Opcode::load : Opcode::copy,
                  grid(columns),
                  slice,
                  {loads ? from_hbm(columns) : operand(columns)}});
    });
    draft_.define(id);
  }

  void loop_reduce() {
    const int64_t columns = draw_columns();
    const Id id = draft_.declare(Space::sbuf, grid(columns), draft_.draw_scope());
    nest(draw_extent(), [&](Id loop) {
      if (choices_.percent(50)) load(columns);
      draft_.add({.op = Opcode::copy,
                  .grid = grid(columns),
                  .dst = whole_tile(id),
                  .src = {operand(columns)},
                  .accumulate = choices_.pick(kFolds),
                  .over = {loop}});
    });
    draft_.define(id);
  }

  Choices& choices_;
  KernelDraft draft_;
  int64_t budget_;
  int64_t depth_ = 0;
};

/// Side by side, with two copies of some that are declared in a loop. What does not fit stays
/// automatic.
void draw_addresses(Choices& choices, LoopKernel& kernel) {
  std::array<int64_t, 2> ends{4 * choices.between(0, 64), 0};
  for (Buffer& buffer : kernel.buffers) {
    if (!buffer.on_chip() || choices.percent(10)) continue;
    const int64_t blocks = buffer.partition_dim > 0 ? buffer.shape[0] : 1;
    const int64_t bytes =
        buffer.space == Space::psum
            ? Profile::kBankBytes
            : 4 * element_count(std::span(buffer.shape).subspan(buffer.partition_dim + 1));
    const int64_t copies = buffer.scope != kNone && choices.percent(50) ? 2 : 1;
    int64_t& end = ends.at(static_cast<size_t>(buffer.space));
    if (end + copies * blocks * bytes > profile_of(kernel.core).capacity(buffer.space)) continue;
    Index slot = buffer.partition_dim > 0 ? Index::lane(0) : Index{};
    if (copies == 2)
      slot = std::move(slot) +
             blocks * apply(Term::Kind::remainder, {Index::loop(buffer.scope), Index::of(2)});
    const bool shifts = buffer.shape[buffer.partition_dim] <= 32 && choices.percent(5);
    buffer.address = {bytes * std::move(slot) + end, Index::of(shifts ? 32 : 0)};
    end += copies * blocks * bytes;
  }
}

}  // namespace

std::string obstacle_to_kernels(const Scope& scope) {
  if (!scope.backend.is_ours()) return "it runs only on the simulator";
  if (!scope.ops.empty() || scope.arch || scope.is_filtered())
    return "--op, a Tensix --arch and the filters on tensors all leave loop kernels out";
  if (scope.max_steps == 0) return "--max-steps 0 leaves no room for a statement";
  if (scope.max_elements < kElementsOfAnInput)
    return "it needs --max-elements " + std::to_string(kElementsOfAnInput) + " or more";
  return kernel_types(scope).empty() ? "loop kernels take none of these dtypes" : "";
}

void extend_kernel(Choices& choices, const Scope& scope, LoopKernel& kernel) {
  Author(choices, scope, kernel).write();
  tidy(kernel);
}

void draw_loop_kinds(Choices& choices, LoopKernel& kernel) {
  for (Loop& loop : kernel.loops) {
    loop.kind =
        choices.one_of({LoopKind::affine, LoopKind::affine, LoopKind::affine, LoopKind::sequential,
                        loop.parent == kNone ? LoopKind::grid : LoopKind::affine});
  }
  for (const Dependence& dependence : ref::Accesses(kernel).dependences()) {
    if (dependence.carrier == kNone || !binds_iterations(kernel, dependence)) continue;
    LoopKind& kind = kernel.loops[dependence.carrier].kind;
    if (promises_independence(kind))
      kind = choices.percent(90) ? LoopKind::sequential : LoopKind::static_range;
  }
}

Case generate_kernel(Choices& choices, const Scope& scope) {
  LoopKernel kernel{
      .core = scope.neuron_core.value_or(choices.one_of({NeuronCore::v2, NeuronCore::v3}))};
  extend_kernel(choices, scope, kernel);
  draw_loop_kinds(choices, kernel);
  if (choices.percent(5)) draw_addresses(choices, kernel);
  kernel.transforms = draw_transforms(choices, kernel);
  return case_of(std::move(kernel), choices.between(0, 999'999));
}

}  // namespace tilecheck
