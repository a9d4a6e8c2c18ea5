#include "ref/ops/reference.hpp"

#include <algorithm>
#include <cmath>

#include "ref/ops/meaning.hpp"

namespace tilecheck::ref {

bool Expected::accepts(size_t position, uint32_t word) const {
  if (word == nearest.words[position] || is_open(position)) return true;
  if (const auto tied = ties.group_of.find(position); tied != ties.group_of.end())
    return std::ranges::binary_search(ties.groups[tied->second], word);
  if (!is_float(nearest.dtype)) return false;
  const float value = as_float(word);
  if (std::isnan(value)) return std::isnan(as_float(nearest.words[position]));
  if (zero_has_either_sign && value == as_float(nearest.words[position])) return true;
  return !low.empty() && value >= low[position] && value <= high[position];
}

const Meaning& meaning_of(const Step& step) {
  static const OpTable<Meaning> meanings("meaning in the reference",
                                         {movement_meanings(),
                                          elementwise_meanings(),
                                          sum_meanings(),
                                          selection_meanings(),
                                          norm_meanings(),
                                          {{"matmul", matmul_meaning()}}});
  // A read is a copy to the host.
  const Meaning& meaning = meanings.at(step.op == Op::read ? Op::to_memory_config : step.op);
  return meaning.other_mode != nullptr && step.gives("mode") ? *meaning.other_mode : meaning;
}

bool is_elementwise(const Step& step) { return meaning_of(step).kind == Kind::elementwise; }

HostTensor unrounded(const Question& question) {
  std::vector<HostTensor> wide;
  std::vector<const HostTensor*> pointers;
  wide.reserve(question.inputs.size());
  for (const HostTensor* input : question.inputs) {
    pointers.push_back(&wide.emplace_back(*input));
    if (is_float(input->dtype)) wide.back().dtype = DType::float32;
  }
  return meaning_of(question.step)
      .exact({question.step, pointers, DType::float32, question.result})
      .nearest;
}

}  // namespace tilecheck::ref
