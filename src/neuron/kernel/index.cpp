#include "neuron/kernel/index.hpp"

#include <algorithm>

namespace tilecheck::loops {
namespace {

using Kind = Term::Kind;

bool is_constant(const Index& index) { return index.terms.empty(); }

int64_t modulo(int64_t a, int64_t b) { return (a % b + b) % b; }

int64_t folded(Kind kind, int64_t a, int64_t b) {
  switch (kind) {
    case Kind::quotient: return (a - modulo(a, b)) / b;
    case Kind::remainder: return modulo(a, b);
    case Kind::min: return std::min(a, b);
    default: return std::max(a, b);
  }
}

}  // namespace

Index Index::of(int64_t value) { return {value}; }
Index Index::loop(Id id) { return {0, {Term{Kind::loop, id}}}; }
Index Index::lane(Id id) { return {0, {Term{Kind::lane, id}}}; }

int64_t Index::lane_scale(Id lane) const {
  for (const Term& term : terms) {
    if (term.kind == Kind::lane && term.id == lane) return term.scale;
  }
  return 0;
}

bool Index::operator==(const Index& other) const {
  return constant == other.constant && terms == other.terms;
}

Index operator+(Index a, const Index& b) {
  a.constant += b.constant;
  for (const Term& term : b.terms) {
    const auto like = std::ranges::find_if(a.terms, [&](const Term& other) {
      return other.kind == term.kind && other.id == term.id && other.arguments == term.arguments;
    });
    if (like == a.terms.end()) {
      a.terms.push_back(term);
      continue;
    }
    like->scale += term.scale;
    if (like->scale == 0) a.terms.erase(like);
  }
  return a;
}

Index operator+(Index a, int64_t b) {
  a.constant += b;
  return a;
}

Index operator-(Index a, const Index& b) { return std::move(a) + -1 * b; }

Index operator*(int64_t scale, Index a) {
  if (scale == 0) return {};
  a.constant *= scale;
  for (Term& term : a.terms) term.scale *= scale;
  return a;
}

Index apply(Kind kind, std::vector<Index> arguments) {
  const Index& a = arguments.at(0);
  const Index& b = arguments.at(1);
  if (kind == Kind::pick) {
    if (is_constant(a)) return arguments[1 + modulo(a.constant, std::ssize(arguments) - 1)];
  } else if (kind == Kind::product) {
    if (is_constant(a)) return a.constant * b;
    if (is_constant(b)) return b.constant * a;
  } else if (is_constant(a) && is_constant(b)) {
    return Index::of(folded(kind, a.constant, b.constant));
  }
  return {0, {Term{kind, 0, 1, std::move(arguments)}}};
}

bool any_variable(const Index& index, const std::function<bool(const Term&)>& test) {
  const auto within = [&](const Index& argument) { return any_variable(argument, test); };
  return std::ranges::any_of(index.terms, [&](const Term& term) {
    return term.arguments.empty() ? test(term) : std::ranges::any_of(term.arguments, within);
  });
}

Index substituted(const Index& index, const Replacement& replacement) {
  Index sum = Index::of(index.constant);
  for (const Term& term : index.terms) {
    if (term.arguments.empty()) {
      const std::optional<Index> other = replacement(term);
      sum = std::move(sum) + (other ? term.scale * *other : Index{0, {term}});
      continue;
    }
    std::vector<Index> arguments = term.arguments;
    for (Index& argument : arguments) argument = substituted(argument, replacement);
    sum = std::move(sum) + term.scale * apply(term.kind, std::move(arguments));
  }
  return sum;
}

}  // namespace tilecheck::loops
