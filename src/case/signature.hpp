#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "case/limits.hpp"
#include "case/step.hpp"

namespace tilecheck {

/// The dims of an input, as in "... N 1 C". A name stands for one extent in all inputs of a call, a
/// number for itself, and "..." for any leading dims.
struct Dims {
  Dims(std::string_view text);
  bool has_leading = false;
  std::vector<std::string> names{};
};

/// What the names in a call's dims have turned out to be.
class Extents {
 public:
  /// False if the shape does not fit the dims and the shapes that were bound before.
  bool bind(const Dims& dims, const Shape& shape);
  std::optional<int64_t> find(const std::string& name) const;
  const std::optional<Shape>& leading() const { return leading_; }

 private:
  std::map<std::string, int64_t> named_;
  std::optional<Shape> leading_;
};

/// What an op does with a tensor's values. That decides its dtypes, and which data tests it best.
enum class Role : uint8_t {
  values,
  /// They are added up along the op's `dim`.
  terms,
  /// Equal values matter.
  compared,
  /// One row, with a value for each column of the result.
  per_column,
  /// Any dtype. It only chooses between the other operands.
  condition,
  /// Positions along the op's `dim`, or along the first dim of the values if it has none.
  indices,
};

struct Input {
  std::string name;
  /// Without them, the op's own rule says which shapes it takes.
  std::optional<Dims> dims{};
  Role role = Role::values;
  /// So are all that follow it.
  bool optional = false;

  bool has_values() const { return role != Role::condition && role != Role::indices; }
};

enum class AttributeType : uint8_t {
  /// A dim of the first input. A negative one counts from the end.
  axis,
  /// One or several different dims.
  axes,
  permutation,
  count,
  /// A list with an entry for each dim.
  per_axis,
  choice,
  flag,
  /// A number of the values' dtype.
  scalar,
  /// Finite, and not negative.
  real,
  /// A unary op; a list of them.
  activation,
  activations,
  /// Of an event or a trace.
  name,
};

/// How an attribute's numbers depend on the first input.
enum class Relation : uint8_t {
  none,
  /// At most its extent along `dim`.
  within_axis,
  divides_columns,
  /// Indices into it, which may count from the end or lie beyond it.
  positions,
  /// There may be more entries than it has dims.
  adds_axes,
};

struct Attribute {
  std::string key;
  AttributeType type;
  bool optional = false;
  /// What it means to leave it out, if that is a value.
  AttributeValue fallback{};

  // For a count or a per-axis list.
  int64_t least = 1;
  int64_t most = limits::kElements;
  /// The shrinker goes toward it, and a list that is too short is filled with it.
  int64_t simplest = 1;
  /// The numbers that make one count or entry.
  size_t width = 1;
  Relation relation = Relation::none;

  std::vector<std::string_view> choices{};

  /// Whether a kernel gets it at run time, so that it is no part of the program cache's key.
  bool is_runtime() const { return type == AttributeType::scalar || type == AttributeType::real; }
};

enum class Takes : uint8_t { no, optional, required };

struct Declaration;

using InputTypes = std::span<const TensorType* const>;

/// A row of the registry: all that is known of an op, but for its code on a backend and in the
/// reference. Reading, writing, checking, drawing, mutating and shrinking a step work from it.
struct OpSignature {
  /// Left out for an op that no code mentions.
  std::optional<Op> op{};
  std::string name;
  /// Its own name, if it is left out.
  std::string family{};
  /// Of the inputs with values. Floats may be mixed, unless `has_one_dtype`.
  DTypeSet dtypes = kAllDTypes;
  std::vector<Input> inputs{};
  /// The last input may be given any number of times.
  bool takes_a_list = false;
  std::vector<Attribute> attributes{};
  /// The members of Step that it takes, beside `memory`. `tile` goes with `layout`. An optional
  /// dtype cannot cross between floats and integers.
  Takes shape = Takes::no;
  Takes dtype = Takes::no;
  Takes layout = Takes::no;
  /// The shape of each result, for inputs and attributes that are valid by themselves. It throws
  /// BrokenRule if they do not go together.
  std::function<std::vector<Shape>(const Step&, InputTypes)> shapes{};
  /// Values or indices. The last stands for any further results.
  std::vector<Role> results{Role::values};
  /// Its "out" is a list.
  bool has_several_results = false;
  bool has_one_dtype = false;
  /// "into" may name one of its inputs.
  bool works_in_place = false;
  /// For an op that only places a tensor: whether its input and result must be sharded.
  std::optional<bool> from_sharded{};
  std::optional<bool> to_sharded{};
  /// The tensors that it may allocate for itself, each with a program of its own.
  int64_t temporaries = 0;
  /// False for `input`, transfers, lifetimes, events and traces.
  bool runs_a_program = true;
  bool is_built_in = false;
  /// Of an op that is declared in Python. It takes the place of `inputs` and `attributes`.
  std::shared_ptr<const Declaration> declaration{};

  /// Past the end if it has no such attribute.
  size_t index_of(std::string_view key) const;
  bool takes(std::string_view key) const { return index_of(key) < attributes.size(); }
  bool takes_memory() const { return runs_a_program || op == Op::input; }
  bool only_places() const { return family == "placement"; }
  const Input& input(size_t index) const { return inputs[std::min(index, inputs.size() - 1)]; }
  Role result(size_t index) const { return results[std::min(index, results.size() - 1)]; }
  /// Whether it takes or gives any.
  bool has_indices() const;
  int64_t least_inputs() const;
  int64_t most_inputs() const;
};

const OpSignature& signature_of(Op op);

/// Whether the step's "out" is a list.
inline bool lists_its_results(const Step& step) {
  return signature_of(step.op).has_several_results || step.out.size() > 1;
}

/// Adds a row. Call it before any thread starts. Throws InvalidInput for a name that is taken, or
/// a piece that is missing.
Op add_op(OpSignature signature);

}  // namespace tilecheck
