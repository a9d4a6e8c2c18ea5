#include "properties/oracles/stand_in.hpp"

#include "core/error.hpp"
#include "ref/bounds.hpp"

namespace tilecheck {

ref::Expected expected_of(const StandIn& stand_in, const Step& step, ref::Inputs inputs,
                          const TensorType& result) {
  std::vector<Values> values;
  for (const HostTensor* input : inputs) values.emplace_back(*input);
  const int64_t count = element_count(result.shape);
  HostTensor exact{result.shape, result.dtype, std::vector<uint32_t>(count)};
  ref::BoundedTensor bounded(result.shape, result.dtype);
  bool has_bounds = false;
  for (int64_t i = 0; i < count; ++i) {
    const auto [value, error] = stand_in.reference(step, values, coordinates_of(i, result.shape));
    if (!is_float(result.dtype)) {
      if (!std::isfinite(value)) throw HarnessError("the reference function gave no integer");
      exact.words[i] = static_cast<uint32_t>(static_cast<int64_t>(std::fmod(value, 0x1p32)));
      continue;
    }
    exact.words[i] = as_word(static_cast<float>(value));
    has_bounds = has_bounds || error;
    bounded.set(i, error == INFINITY ? ref::Bounded::anything(value)
                                     : ref::Bounded::within(value, error.value_or(0)));
  }
  return has_bounds ? std::move(bounded).finish() : ref::Expected{ref::stored(std::move(exact))};
}

}  // namespace tilecheck
