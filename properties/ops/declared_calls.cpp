// Draws a whole call of a declared op: its inputs' types, and the steps that make them.
#include "case/rules.hpp"
#include "properties/ops/declared.hpp"

namespace tilecheck {
namespace {

/// Only `accepts`, and a reference that would take too long, turn a draw down.
constexpr int kMostDeclaredDraws = 2000;
/// Of the calls of one of TT-NN's own ops, those that may have any layout and memory. The op must
/// refuse them or be right.
constexpr int64_t kStrayPercent = 8;

/// Those of `declared` that the backend and the filters take.
template <class T>
std::vector<T> usable_among(std::vector<T> declared, const Accepted<T>& accepted, bool strays) {
  for (size_t i = 0; strays && i < names_of(T{}).size(); ++i) declared.push_back(static_cast<T>(i));
  std::erase_if(declared, [&](T value) { return !accepted.has(value); });
  if (declared.empty()) reject("in", "the backend takes none of what is declared");
  return declared;
}

template <class T>
T preferring(Choices& choices, T preferred, const std::vector<T>& usable) {
  return std::ranges::count(usable, preferred) > 0 ? preferred : choices.pick(usable);
}

class TypeDrawer {
 public:
  TypeDrawer(Draft& draft, const Declaration& declaration)
      : draft_(draft),
        choices_(draft.choices),
        backend_(draft.scope.backend),
        strays_(declaration.is_in_catalogue && choices_.percent(kStrayPercent)),
        may_stray_(declaration.is_in_catalogue),
        // PyTorch's own functions refuse most mixtures.
        mixes_dtypes_(backend_.arithmetic != Arithmetic::float32 && choices_.percent(8)) {}

  /// Most often it is like the first that was drawn.
  TensorType draw(const DeclaredInput& input, Shape shape) {
    TensorType type{std::move(shape)};
    const std::vector<Layout> layouts = usable_among(input.layouts, backend_.layouts, strays_);
    type.dtype = draw_dtype_of(input, std::ranges::count(layouts, Layout::tile) > 0);
    Layout layout = choices_.percent(std::max<int64_t>(draft_.style.tiled, 30)) ? Layout::tile
                                                                                : Layout::row_major;
    if (!drawn_.empty() && choices_.percent(92)) layout = drawn_[0].layout;
    type.layout = is_block_float(type.dtype) ? Layout::tile : preferring(choices_, layout, layouts);
    type.memory = draw_memory_of(input, type);
    return drawn_.emplace_back(std::move(type));
  }

  /// Where the op is asked to put its results. It may shard them as it may its first input.
  MemoryConfig draw_result_memory(const DeclaredInput& first,
                                  const std::vector<TensorType>& results) {
    DeclaredInput input = first;
    if (results.size() > 1) input.memory_layouts = {MemoryLayout::interleaved};
    input.buffer_types = {BufferType::dram, BufferType::l1};
    if (results.size() > 1) strays_ = may_stray_ = false;
    return draw_memory_of(input, results[0]);
  }

 private:
  DType draw_dtype_of(const DeclaredInput& input, bool may_be_tiled) {
    std::vector<DType> dtypes = usable_among(input.dtypes, backend_.dtypes, false);
    std::erase_if(dtypes, [&](DType dtype) { return is_block_float(dtype) && !may_be_tiled; });
    // Indices are made whatever --dtype says.
    const auto is_left_out = [&](DType dtype) { return !draft_.scope.dtypes.has(dtype); };
    if (!std::ranges::all_of(dtypes, is_left_out)) std::erase_if(dtypes, is_left_out);
    if (dtypes.empty()) reject("in", "block floats need tiles");
    for (const TensorType& earlier : drawn_) {
      // Floats and integers are never mixed where they need not be.
      if (std::ranges::count(dtypes, earlier.dtype) == 0) continue;
      if (!mixes_dtypes_ || !is_float(earlier.dtype)) return earlier.dtype;
      std::erase_if(dtypes, std::not_fn(is_float));
    }
    return choices_.percent(40) ? dtypes[0] : choices_.pick(dtypes);
  }

  MemoryConfig draw_memory_of(const DeclaredInput& input, TensorType type) {
    const auto is_allowed = [&](MemoryLayout each) { return backend_.memory_layouts.has(each); };
    const bool must_stray = may_stray_ && std::ranges::none_of(input.memory_layouts, is_allowed);
    const auto layouts =
        usable_among(input.memory_layouts, backend_.memory_layouts, strays_ || must_stray);
    const auto buffers = usable_among(input.buffer_types, backend_.buffer_types, strays_);
    const Style& style = draft_.style;
    MemoryLayout layout =
        choices_.percent(style.sharded / 2) ? draw_sharding(choices_) : MemoryLayout::interleaved;
    const bool follows = !drawn_.empty() && choices_.percent(75);
    if (follows)
      layout = drawn_[0].shape == type.shape ? drawn_[0].memory.memory_layout
                                             : MemoryLayout::interleaved;
    layout = preferring(choices_, layout, layouts);
    // Libraries shard in L1 far more than in DRAM.
    const bool in_l1 = choices_.percent(layout == MemoryLayout::interleaved ? style.in_l1 / 2 : 95);
    const BufferType buffer =
        preferring(choices_, in_l1 ? BufferType::l1 : BufferType::dram, buffers);
    const Chip& chip = draft_.chip();
    type.memory = follows ? drawn_[0].memory : MemoryConfig{};
    if (!follows || type.memory.memory_layout != layout || type.memory.buffer_type != buffer ||
        !is_valid_type(type, chip)) {
      type.memory = layout != MemoryLayout::interleaved && (style.model || choices_.percent(50))
                        ? draw_model_shards(choices_, type, chip, buffer, layout)
                        : draw_memory(choices_, type, chip, buffer, layout);
    }
    const bool may_fall_back = std::ranges::count(layouts, MemoryLayout::interleaved) > 0 &&
                               std::ranges::count(buffers, BufferType::dram) > 0;
    return may_fall_back && buffer == BufferType::l1 && !fits_l1_well(type, chip) ? MemoryConfig{}
                                                                                  : type.memory;
  }

  Draft& draft_;
  Choices& choices_;
  const Capabilities& backend_;
  bool strays_;
  bool may_stray_;
  bool mixes_dtypes_;
  std::vector<TensorType> drawn_;
};

/// A built-in op that only moves values, and the tensor from which it makes one of this type. Such
/// an op leaves in the padding what a model's would.
std::pair<Step, TensorType> draw_maker(Choices& choices, const TensorType& type) {
  TensorType source{type.shape, type.dtype, type.layout};
  const int64_t rank = rank_of(type.shape);
  Step step{.op = rank < 2 ? Op::slice
                           : choices.one_of({Op::slice, Op::slice, Op::transpose, Op::to_layout}),
            .memory = type.memory};
  if (step.op == Op::slice) {
    for (int64_t back = 1; back <= std::min<int64_t>(rank, 2); ++back)
      source.shape[rank - back] += choices.between(1, 32);
    step.set("begins", Ints(rank));
    step.set("ends", type.shape);
  } else if (step.op == Op::transpose) {
    std::swap(source.shape[rank - 1], source.shape[rank - 2]);
    step.set("dim0", Ints{-2});
    step.set("dim1", Ints{-1});
  } else {
    source.layout = type.tiled() ? Layout::row_major : Layout::tile;
    step.layout = type.layout;
  }
  return {std::move(step), std::move(source)};
}

std::string add_declared_input(Draft& draft, const DeclaredInput& input, const TensorType& type,
                               Data data) {
  const Scope& scope = draft.scope;
  // What an op makes may be a view, and writing over that would change its source.
  const bool may_be_made = !input.is_overwritten && kPlainFloats.has(type.dtype) &&
                           !type.shape.empty() && !data.values && element_count(type.shape) > 0 &&
                           !type.memory.sharded() && !scope.is_filtered();
  std::string name = draft.new_name();
  if (may_be_made && draft.choices.percent(10)) {
    auto [step, source] = draw_maker(draft.choices, type);
    if (scope.backend.takes(step.op) && bulk_of(source.shape) <= scope.max_elements) {
      draft.add(input_step(name, source, std::move(data)));
      step.in = {name};
      step.out = {draft.new_name()};
      draft.add(step);
      return step.out[0];
    }
  }
  draft.add(input_step(name, type, std::move(data)));
  return name;
}

/// Throws BrokenRule before it has added anything.
void try_declared_call(Draft& draft, Op op) {
  const Declaration& declaration = *declaration_of(op);
  const DeclaredCall call = draw_declared_dims(draft, declaration);
  TypeDrawer drawer(draft, declaration);
  std::vector<TensorType> types;
  std::vector<const TensorType*> inputs;
  types.reserve(call.shapes.size());
  Step step{.op = op, .arguments = call.arguments};
  for (size_t i = 0; i < call.shapes.size(); ++i) {
    inputs.push_back(&types.emplace_back(drawer.draw(*call.inputs[i], call.shapes[i])));
    step.in.push_back(std::to_string(i));
  }
  std::vector<Data> data = draw_declared_data(draft.choices, declaration, call, inputs);
  const std::vector<TensorType> results = unplaced_results(step, inputs);
  // A declaration's least sizes may be above --max-elements.
  int64_t room = std::max<int64_t>(draft.scope.max_elements, 1024);
  for (const Shape& shape : call.shapes) room = std::max(room, bulk_of(shape));
  for (const TensorType& result : results) {
    if (bulk_of(result.shape) > 4 * room) reject("", "its result is too large for --max-elements");
    step.result_shapes.push_back(result.shape);
  }
  if (declaration.places_results && draft.choices.percent(40))
    step.memory = drawer.draw_result_memory(*call.inputs[0], results);
  for (size_t i = 0; i < types.size(); ++i)
    step.in[i] = add_declared_input(draft, *call.inputs[i], types[i], std::move(data[i]));
  for (size_t i = 0; i < results.size(); ++i) step.out.push_back(draft.new_name());
  draft.add(std::move(step));
}

}  // namespace

void add_declared_call(Draft& draft, Op op) {
  for (int draws = 1;; ++draws) {
    try {
      return try_declared_call(draft, op);
    } catch (const BrokenRule& rule) {
      if (draws < kMostDeclaredDraws) continue;
      throw DeclarationMistake(fmt::format(
          "{}: no call of {} could be drawn in {} tries. The last was turned down: {}\n"
          "State what it needs in its shapes and `dims`, where it is met by construction.",
          declaration_of(op)->place, name_of(op), draws, rule.what()));
    }
  }
}

}  // namespace tilecheck
