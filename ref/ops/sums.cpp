// The ops that add values up.

#include <algorithm>

#include "ref/ops/meaning.hpp"

namespace tilecheck::ref {
namespace {

/// A sum as it grows, term by term.
struct RunningSum {
  Terms terms;
  Grain grain;
  /// Of an integer sum, which wraps.
  uint32_t whole = 0;

  void add(const HostTensor& x, size_t position) {
    const double term = x.value(position);
    terms.sum += term;
    // An infinity makes the sum one, and takes no part in its error.
    terms.size += std::isfinite(term) ? std::abs(term) : 0;
    terms.squares += term * term;
    terms.peak = std::max(terms.peak, std::abs(terms.sum));
    terms.count += term != 0 ? 1 : 0;
    grain.add(x.words[position]);
    whole += x.words[position];
  }

  /// Adding k terms in float32, in any order, errs by at most about k units times their sizes.
  Bounded worst_case(double divisor) const {
    const double error = (terms.count + 2) * kUnit * terms.size;
    if (terms.size + error > FLT_MAX) return Bounded::anything(terms.sum / divisor);
    return Bounded::within(terms.sum / divisor, error / divisor + FLT_TRUE_MIN);
  }
};

/// One element of an op that adds values up.
struct Total {
  RunningSum sum;
  /// Its terms, with the zeros.
  size_t length = 0;
  double divisor = 1;
};

struct Totals {
  Shape shape;
  std::vector<Total> elements{};
};

Totals sums(const Question& question) {
  Totals totals{reduced_shape(question.step, question.x().shape)};
  for_each_reduced_set(question.step, question.x().shape, [&](const Positions& set) {
    Total& total = totals.elements.emplace_back(Total{.length = set.size()});
    for (const size_t i : set) total.sum.add(question.x(), i);
  });
  return totals;
}

Totals means(const Question& question) {
  Totals totals = sums(question);
  for (Total& total : totals.elements) total.divisor = static_cast<double>(total.length);
  return totals;
}

Totals running_sums(const Question& question) {
  const HostTensor& x = question.x();
  Totals totals{x.shape, std::vector<Total>(x.words.size())};
  if (x.words.empty()) return totals;
  for_each_line(x.shape, wrap_dim(question.step.integer("dim"), x.shape),
                [&](const Positions& line) {
                  Total total;
                  for (const size_t i : line) {
                    total.sum.add(x, i);
                    ++total.length;
                    totals.elements[i] = total;
                  }
                });
  return totals;
}

Expected exact_totals(const Totals& totals, DType dtype) {
  if (!is_float(dtype)) {
    HostTensor result{totals.shape, dtype, {}};
    for (const Total& total : totals.elements) result.words.push_back(total.sum.whole);
    return {stored(std::move(result))};
  }
  BoundedTensor result(totals.shape, dtype);
  for (size_t i = 0; i < totals.elements.size(); ++i)
    result.set(i, totals.elements[i].sum.worst_case(totals.elements[i].divisor));
  return std::move(result).finish();
}

Estimate estimate_totals(const Accuracy& accuracy, const Totals& totals) {
  Estimate estimate;
  for (const auto& [sum, length, divisor] : totals.elements) {
    // A mean multiplies by a rounded reciprocal.
    const bool scales_exactly = divisor == 1 || std::has_single_bit(length);
    add_sum(estimate, accuracy, sum.terms, static_cast<double>(length), divisor,
            scales_exactly && adds_exactly(sum.terms, sum.grain));
  }
  return estimate;
}

int64_t reduced_terms(const Question& question) {
  const Shape& shape = question.x().shape;
  return element_count(shape) / element_count(reduced_shape(question.step, shape));
}

template <Totals (*kTotals)(const Question&)>
Meaning adding(Adder adder) {
  return {Kind::mixes,
          [](const Question& question) { return exact_totals(kTotals(question), question.dtype); },
          carry_sum,
          [](const Accuracy& accuracy, const Question& question, const Shape& /*shape*/) {
            return estimate_totals(accuracy, kTotals(question));
          },
          adder,
          reduced_terms};
}

}  // namespace

Meanings sum_meanings() {
  return {{"sum", adding<sums>({.keeps_float32 = true})},
          {"mean", adding<means>({.keeps_float32 = true})},
          {"cumsum", adding<running_sums>({.keeps_float32 = true})}};
}

}  // namespace tilecheck::ref
