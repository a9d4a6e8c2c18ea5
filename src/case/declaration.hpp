#pragma once

#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "case/json.hpp"
#include "case/measurement.hpp"
#include "case/signature.hpp"

/// Ops that are declared in Python. docs/declared-ops.md describes them.
namespace tilecheck {

/// The values of a call's dims and numeric attributes, by name.
using Numbers = std::map<std::string, double>;

/// A number, a name, or one of + - * / on two others. Division rounds down.
struct Formula {
  double number = 0;
  std::string name{};
  char operation = 0;
  std::vector<Formula> operands{};

  double value(const Numbers& numbers) const;
  /// Stands for an extent that each tensor has for itself.
  bool is_free() const { return name == "_"; }
};

/// A dim or an attribute. Its range depends only on those that stand before it.
struct Variable {
  enum class Kind : uint8_t { integer, real, choice, axis };

  std::string name;
  Kind kind = Kind::integer;
  /// A step gives its value, as no input's shape shows it.
  bool is_written = false;
  Formula least{1};
  std::optional<Formula> most{};
  Formula step{1};
  /// As JSON.
  std::vector<std::string> choices{};
  /// For an axis: of which input, and the name that the extent along it gets.
  size_t input = 0;
  std::string extent{};
};

struct DeclaredInput {
  std::string name;
  /// As the user wrote it.
  std::string shape_text;
  bool has_leading = false;
  std::vector<Formula> extents{};
  /// Along the axis of this name, the extent is `along_extent`.
  std::string along{};
  Formula along_extent{};
  /// The variable that says how many such tensors there are, if that is not always one.
  std::string count{};
  std::vector<DType> dtypes{};
  std::vector<Layout> layouts{};
  std::vector<BufferType> buffer_types{};
  std::vector<MemoryLayout> memory_layouts{};
  std::optional<Formula> low{};
  std::optional<Formula> high{};
  bool broadcasts = false;
  /// No value stands twice in a row.
  bool is_distinct = false;
  bool is_overwritten = false;
};

/// The user's own code is at fault: exit status 2. It is no InvalidInput, which a search passes
/// over.
struct DeclarationMistake : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using HostTensors = std::span<const HostTensor* const>;

/// One size of a call, such as "t0.2" for a dim of its first input, or "batch_size".
struct NamedExtent {
  std::string name;
  int64_t value;
};

/// A recorded call that makes sense, with a shape and suitable data for each input.
struct FittedCall {
  StepArguments arguments;
  std::vector<Shape> shapes;
  std::vector<Data> data;
};

/// The Python side of some declarations. Any thread may call it. Each call may throw
/// DeclarationMistake or HarnessError.
class Declarer {
 public:
  virtual ~Declarer() = default;
  /// Throws BrokenRule for a call that `accepts` turns down, or that is too large.
  virtual std::vector<Shape> result_shapes(const Step& step, InputTypes inputs) = 0;
  /// Nothing for such a call.
  virtual std::optional<Measurement> measure(const Step& step, HostTensors inputs,
                                             Rounding rounding) = 0;
  /// For each result, whether it is another right answer than the reference's.
  virtual std::vector<bool> allows(const Step& step, HostTensors inputs, HostTensors results) = 0;
  /// What the library's own golden function gives, if it has one that takes the call.
  virtual std::vector<MeasuredResult> golden(const Step& step, HostTensors inputs) = 0;

  // For a recorded call. Both throw BrokenRule if there is no such call.
  virtual std::vector<NamedExtent> extents(const Step& step, InputTypes inputs) = 0;
  virtual FittedCall fitted(const Step& step, InputTypes inputs,
                            const std::optional<NamedExtent>& change) = 0;
};

struct Declaration {
  /// Null for an op that is known only from a stored case. All else is then empty.
  std::shared_ptr<Declarer> declarer{};
  /// "FILE:LINE"
  std::string place{};
  std::vector<DeclaredInput> inputs{};
  std::vector<Variable> variables{};
  bool has_reference = false;
  bool is_exact = false;
  /// It takes a step's "memory".
  bool places_results = false;
  /// One of TT-NN's own. Its layouts and memories are then only the usual ones, and others are
  /// tried too.
  bool is_in_catalogue = false;
  /// A function of TT-NN as a model has called it. Its steps hold all arguments as data, and it is
  /// never drawn.
  bool is_recorded = false;
};

/// Null unless the op is declared.
inline const Declaration* declaration_of(Op op) { return signature_of(op).declaration.get(); }
inline constexpr std::string_view kRecordedSuffix = "-recorded";
inline bool is_recorded(Op op) {
  return declaration_of(op) != nullptr && declaration_of(op)->is_recorded;
}
/// The recorded calls that are read from now on are judged by it.
void judge_recorded_calls_by(std::shared_ptr<Declarer> declarer);
/// False for an op that is known only from a stored case.
bool is_loaded(Op op);
bool has_declared_call(const OpCase& test_case);
/// Throws InvalidInput at `place` if the case has a user's op that is not loaded. One of TT-NN's is
/// simply refused by any other backend.
void require_declarations(const OpCase& test_case, const std::string& place);

/// Adds the row for one entry of a Python process's list. Throws InvalidInput.
Op add_declared_op(const JsonNode& entry, std::shared_ptr<Declarer> declarer);
/// The declared op of just this name. An unknown one gets a row that is enough to read, write and
/// show its calls. Throws InvalidInput.
Op stored_op(const std::string& name);

/// A call that keeps to its declaration.
struct DeclaredCall {
  Numbers numbers{};
  StepArguments arguments{};
  Shape leading{};
  /// For each tensor that it takes, the declared input and the shape.
  std::vector<const DeclaredInput*> inputs{};
  std::vector<Shape> shapes{};
};

/// The whole numbers that a variable may take, once those before it are known.
struct IntegerSteps {
  int64_t least;
  int64_t most;
  int64_t step;
};
IntegerSteps steps_of(const Variable& variable, const Numbers& numbers);

/// The call that is nearest to these wishes. `dims` are for the variables that are not written, and
/// `shapes`, if any, for what is free in each tensor. Throws BrokenRule if a range is empty.
DeclaredCall nearest_call(const Declaration& declaration, const StepArguments& arguments,
                          const Numbers& dims, const Shape& leading,
                          const std::vector<Shape>& shapes = {});
/// The same, with the dims that these shapes show.
DeclaredCall nearest_call(const Step& step, const std::vector<Shape>& shapes);
std::vector<Shape> shapes_of(InputTypes inputs);

/// What a tensor has that the input does not take, such as "row_major layout".
std::optional<std::string> misfit(const Declaration& declaration, const DeclaredInput& input,
                                  const TensorType& type);
/// Checks a step against its declaration. Throws BrokenRule.
std::vector<Shape> declared_result_shapes(const Step& step, InputTypes inputs);
/// Which of a valid step's inputs it writes over.
std::vector<size_t> overwritten_inputs(const Step& step, InputTypes inputs);

}  // namespace tilecheck
