#pragma once

#include <bit>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "case/chip.hpp"
#include "case/op.hpp"
#include "case/tensor_type.hpp"

namespace tilecheck {

inline constexpr int64_t kFormatVersion = 1;

/// A number as the case wrote it: an integer is exact, and anything else counts as a float32.
struct Scalar {
  bool is_integer = true;
  int64_t integer = 0;
  float real = 0;

  static Scalar of_integer(int64_t value) { return {true, value, static_cast<float>(value)}; }
  static Scalar of_real(float value) { return {false, 0, value}; }

  /// For an integer tensor, where validation has let through only whole numbers.
  int64_t whole() const { return is_integer ? integer : static_cast<int64_t>(real); }
  bool operator==(const Scalar& other) const {
    return is_integer == other.is_integer && integer == other.integer &&
           std::bit_cast<uint32_t>(real) == std::bit_cast<uint32_t>(other.real);
  }
};

enum class Fill : uint8_t { random, iota, edges, sparse, mask };
inline constexpr std::array<std::string_view, 5> kFillNames{"random", "iota", "edges", "sparse",
                                                            "mask"};
constexpr Names names_of(Fill /*tag*/) { return kFillNames; }

struct Data {
  Fill fill = Fill::random;
  uint64_t seed = 0;
  std::optional<double> low{};
  std::optional<double> high{};
  /// Listed in the case or loaded from its .npy file. They take the place of the fill.
  std::optional<std::vector<double>> values{};
  /// Of the sparse fill: along every axis, one element in this many is not zero.
  int64_t period = 1;
  bool operator==(const Data& other) const;
};

enum class UpsampleMode : uint8_t { nearest, bilinear };
inline constexpr std::array<std::string_view, 2> kUpsampleModeNames{"nearest", "bilinear"};
constexpr Names names_of(UpsampleMode /*tag*/) { return kUpsampleModeNames; }

struct Padding {
  int64_t before = 0;
  int64_t after = 0;
  bool operator==(const Padding&) const = default;
};

struct Step {
  Op op = Op::input;
  std::vector<std::string> in{};
  /// The result's name: a new tensor, or with `into` an existing one.
  std::string out{};
  bool into = false;
  int64_t queue = 0;

  // Attributes. Those that the op's signature does not list keep their defaults.
  Shape shape{};
  std::optional<DType> dtype{};
  std::optional<Layout> layout{};
  std::optional<Size2> tile{};
  std::optional<MemoryConfig> memory{};
  Data data{};
  Ints dims{};
  int64_t dim = 0;
  int64_t dim0 = 0;
  int64_t dim1 = 0;
  Ints begins{};
  Ints ends{};
  /// Empty means 1 along every dim.
  Ints step{};
  std::vector<Padding> padding{};
  Scalar value{};
  Ints repeat_counts{};
  int64_t repeats = 1;
  Size2 scale{1, 1};
  UpsampleMode mode = UpsampleMode::nearest;
  std::optional<Scalar> scalar{};
  std::optional<Op> input_a_activation{};
  std::vector<Op> activations{};
  bool keepdim = false;
  double epsilon = 1e-5;
  int64_t num_groups = 1;
  std::string event{};
  std::string trace{};

  bool operator==(const Step&) const = default;
};

namespace loops {
struct Kernel;
}

/// Copies share the kernel, and compare by its value.
struct SharedKernel : std::shared_ptr<const loops::Kernel> {
  bool operator==(const SharedKernel& other) const;
};

struct Case {
  std::string note{};
  DeviceConfig device{};
  uint64_t schedule = 0;
  std::vector<Step> steps{};
  /// In place of `device` and `steps`.
  SharedKernel kernel{};
  /// Cases that a new backend process runs first, for the state that they leave behind.
  std::vector<Case> history{};
  /// It passes only if this many runs all do.
  int64_t repeat = 1;
  /// The kernel author's program whose op stands in for the one that the steps name.
  std::string custom_op{};
  bool operator==(const Case&) const = default;
};

/// Calls `visit` with a pointer to the member of Step that holds the attribute.
template <class Visitor>
void with_member(Attribute attribute, const Visitor& visit) {
  switch (attribute) {
    case Attribute::shape: return visit(&Step::shape);
    case Attribute::dtype: return visit(&Step::dtype);
    case Attribute::layout: return visit(&Step::layout);
    case Attribute::tile: return visit(&Step::tile);
    case Attribute::memory: return visit(&Step::memory);
    case Attribute::data: return visit(&Step::data);
    case Attribute::dims: return visit(&Step::dims);
    case Attribute::dim: return visit(&Step::dim);
    case Attribute::dim0: return visit(&Step::dim0);
    case Attribute::dim1: return visit(&Step::dim1);
    case Attribute::begins: return visit(&Step::begins);
    case Attribute::ends: return visit(&Step::ends);
    case Attribute::step: return visit(&Step::step);
    case Attribute::padding: return visit(&Step::padding);
    case Attribute::value: return visit(&Step::value);
    case Attribute::repeat_counts: return visit(&Step::repeat_counts);
    case Attribute::repeats: return visit(&Step::repeats);
    case Attribute::scale: return visit(&Step::scale);
    case Attribute::mode: return visit(&Step::mode);
    case Attribute::scalar: return visit(&Step::scalar);
    case Attribute::input_a_activation: return visit(&Step::input_a_activation);
    case Attribute::activations: return visit(&Step::activations);
    case Attribute::keepdim: return visit(&Step::keepdim);
    case Attribute::epsilon: return visit(&Step::epsilon);
    case Attribute::num_groups: return visit(&Step::num_groups);
    case Attribute::event: return visit(&Step::event);
    case Attribute::trace: return visit(&Step::trace);
  }
}

/// The `input` step that makes a tensor of this type, saying no more than it must.
Step input_step(std::string name, const TensorType& type, Data data = {});

/// Why a case with a `custom_op` means nothing to any other program.
std::string needs_own_program(const Case& test_case);

/// Whether a failure of it needs earlier cases, or shows only now and then.
inline bool is_elusive(const Case& test_case) {
  return !test_case.history.empty() || test_case.repeat > 1;
}

/// The steps that run a program.
int64_t op_count(const Case& test_case);

}  // namespace tilecheck
