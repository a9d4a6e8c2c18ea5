#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "case/chip.hpp"
#include "case/op.hpp"
#include "core/host_tensor.hpp"

namespace tilecheck {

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

/// The values that the host hands over for a tensor. Floats are float32, and narrowing them to
/// the dtype is the receiver's job. Stored cases depend on every bit: see docs/case-format.md.
HostTensor host_values(const Data& data, const Shape& shape, DType dtype);

/// Axes, counts, choices, flags and ops are all whole numbers. The first alternative is no value.
using AttributeValue = std::variant<std::monostate, Ints, Scalar, double, std::string>;

/// The attributes of a declared op, each with its value as JSON, in the order of their names.
using StepArguments = std::vector<std::pair<std::string, std::string>>;

struct Step {
  Op op = Op::input;
  std::vector<std::string> in{};
  /// The results' names: new tensors, or with `into` an existing one.
  std::vector<std::string> out{};
  bool into = false;
  int64_t queue = 0;
  /// In the order of the op's signature. One that is left out, or at its default, has no value.
  std::vector<AttributeValue> attributes{};

  // What the step asks of its results, as far as its op lets it.
  Shape shape{};
  std::optional<DType> dtype{};
  std::optional<Layout> layout{};
  std::optional<Size2> tile{};
  std::optional<MemoryConfig> memory{};
  /// Of an upload.
  Data data{};

  // Of a declared op. A case keeps its results' shapes, so that it opens without the declaration.
  StepArguments arguments{};
  std::vector<Shape> result_shapes{};

  /// Whether the op has this attribute, and the step a value other than its default.
  bool gives(std::string_view key) const;
  /// The step's value or else the default. No value if the op has no such attribute.
  const AttributeValue& get(std::string_view key) const;
  void set(std::string_view key, AttributeValue value);

  // The first two require a value. The others are empty without one.
  int64_t integer(std::string_view key) const { return list(key).at(0); }
  double real(std::string_view key) const { return std::get<double>(get(key)); }
  const Ints& list(std::string_view key) const;
  std::optional<Scalar> scalar(std::string_view key) const;
  std::string text(std::string_view key) const;

  bool operator==(const Step&) const = default;
};

/// The `input` step that makes a tensor of this type, saying no more than it must.
Step input_step(std::string name, const TensorType& type, Data data = {});

/// Ops on a Tensix, one step after another.
struct OpCase {
  DeviceConfig device{};
  /// Decides when transfers land and which kernel runs next. A case file calls it "schedule".
  uint64_t timing_seed = 0;
  std::vector<Step> steps{};
  /// The name of the kernel author's executable that has its device op.
  std::string custom_op{};

  bool operator==(const OpCase&) const = default;
};

/// The steps that run a program.
int64_t op_count(const OpCase& test_case);

}  // namespace tilecheck
