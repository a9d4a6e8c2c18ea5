#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/error.hpp"
#include "neuron/kernel/text.hpp"

namespace tilecheck::loops {
namespace {

using Kind = Term::Kind;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_letter(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

class Parser {
 public:
  Parser(std::string_view text, const Visible& visible, const std::string& place)
      : text_(text), visible_(visible), place_(place) {
    if (std::ssize(text) > limit::kExpressionBytes)
      fail(fmt::format("longer than the limit of {} bytes", limit::kExpressionBytes));
  }

  template <class Result>
  Result whole(Result (Parser::*rule)()) {
    Result result = (this->*rule)();
    if (!rest().empty()) fail("expected the end");
    return result;
  }

  Index sum() {
    descend();
    Index total = product();
    for (bool plus = take("+"); plus || take("-"); plus = take("+"))
      total = bounded(std::move(total) + (plus ? 1 : -1) * product());
    --depth_;
    return total;
  }

  std::vector<Index> condition() {
    const Index left = sum();
    if (take("<=")) return {sum() - left};
    if (take(">=")) return {left - sum()};
    if (take("<")) return {sum() - left + -1};
    if (take(">")) return {left - sum() + -1};
    if (!take("==")) fail("expected <, <=, >, >= or ==");
    const Index difference = left - sum();
    return {difference, -1 * difference};
  }

  Access access() { return access_to(word()); }

  Value value() {
    const size_t start = at_;
    const std::string_view name = word();
    if (rest().starts_with('[') || rest().starts_with(".reshape") || rest().starts_with(".view"))
      return Value::of(access_to(name));
    if (take("(")) return call(name);
    at_ = start;
    return Value::of(number());
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    throw InvalidInput(place_,
                       fmt::format("{}, at column {} of {}", cause, at_ + 1, in_quotes(text_)));
  }

  void descend() {
    // Validation holds the result to the limit. Its text may need more brackets than that.
    if (++depth_ > 4 * limit::kExpressionDepth)
      fail(fmt::format("nested deeper than the limit of {}", limit::kExpressionDepth));
  }

  std::string_view rest() {
    at_ = std::min(text_.find_first_not_of(" \t", at_), text_.size());
    return text_.substr(at_);
  }

  bool take(std::string_view token) {
    if (!rest().starts_with(token)) return false;
    at_ += token.size();
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) fail(fmt::format("expected \"{}\"", token));
  }

  std::string_view word() {
    const std::string_view text = rest();
    const size_t length = std::ranges::find_if_not(text, is_word_letter) - text.begin();
    at_ += length;
    return text.substr(0, length);
  }

  Id find(const std::map<std::string, Id, std::less<>>& known, std::string_view name,
          std::string_view what) const {
    if (const auto found = known.find(name); found != known.end()) return found->second;
    if (name.empty()) fail(fmt::format("expected a {}", what));
    fail(fmt::format("no {} named {} is in scope", what, in_quotes(name)));
  }

  /// Keeps every number small enough to be multiplied by another.
  Index bounded(Index index) const {
    const auto too_large = [](int64_t number) { return std::abs(number) > limit::kIndex; };
    if (too_large(index.constant) || std::ranges::any_of(index.terms, too_large, &Term::scale))
      fail(fmt::format("a number is beyond the limit of {}", limit::kIndex));
    return index;
  }

  int64_t integer(std::string_view digits) const {
    int64_t number = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    if (error != std::errc{} || end != digits.end() || number > limit::kIndex)
      fail(fmt::format("expected an integer of at most {}", limit::kIndex));
    return number;
  }

  double number() {
    const std::string_view text = rest();
    double result = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), result);
    if (error != std::errc{}) fail("expected an access, a number or a function");
    at_ += end - text.begin();
    return std::isnan(result) ? NAN : result;
  }

  std::vector<Index> list(std::string_view closer) {
    std::vector<Index> items{sum()};
    while (take(",")) items.push_back(sum());
    expect(closer);
    return items;
  }

  Index product() {
    const int64_t outer_depth = depth_;
    Index result = atom();
    while (true) {
      Kind kind = Kind::product;
      if (take("//")) {
        kind = Kind::quotient;
      } else if (take("%")) {
        kind = Kind::remainder;
      } else if (!take("*")) {
        break;
      }
      Index right = atom();
      if (kind != Kind::product && (!right.terms.empty() || right.constant <= 0))
        fail("a divisor must be a positive constant");
      // A chain of these nests just as brackets do.
      if (!result.terms.empty() && (kind != Kind::product || !right.terms.empty())) descend();
      result = bounded(apply(kind, {std::move(result), std::move(right)}));
    }
    depth_ = outer_depth;
    return result;
  }

  Index atom() {
    int64_t sign = 1;
    while (take("-")) sign = -sign;
    if (!take("(")) return sign * named(word());
    Index inner = sum();
    expect(")");
    return sign * std::move(inner);
  }

  Index named(std::string_view name) {
    if (name.empty()) fail("expected an index");
    if (is_digit(name[0])) return Index::of(integer(name));
    if (name.size() == 2 && name[0] == '_' && is_digit(name[1])) return Index::lane(name[1] - '0');
    if (!take("(")) return Index::loop(find(visible_.loops, name, "loop"));
    constexpr auto kCalls = spellings("min", "max", "pick");
    const Kind kind = std::array{Kind::min, Kind::max, Kind::pick}.at(
        find_name(name, kCalls, "index function", place_));
    std::vector<Index> arguments = list(")");
    if (kind == Kind::pick ? arguments.size() < 2 : arguments.size() != 2)
      fail(fmt::format("{} takes 2 {}arguments", name, kind == Kind::pick ? "or more " : ""));
    return apply(kind, std::move(arguments));
  }

  Access access_to(std::string_view name) {
    Access result{find(visible_.buffers, name, "buffer")};
    if (take(".view")) {
      expect("(");
      result.type = parse_name<Type>(word(), "dtype", place_);
      expect(")");
    }
    if (take(".reshape")) {
      expect("(");
      for (const Index& extent : list(")")) {
        if (!extent.terms.empty()) fail("the extents of a view must be constants");
        result.view.push_back(extent.constant);
      }
    }
    expect("[");
    result.indices = list("]");
    return result;
  }

  Value call(std::string_view name) {
    if (name == "index") {
      Index index = sum();
      expect(")");
      return Value::of(std::move(index));
    }
    const auto function = parse_name<Function>(name, "function", place_);
    descend();
    std::vector<Value> arguments{value()};
    while (take(",")) arguments.push_back(value());
    expect(")");
    --depth_;
    return Value::of(function, std::move(arguments));
  }

  std::string_view text_;
  const Visible& visible_;
  const std::string& place_;
  size_t at_ = 0;
  int64_t depth_ = 0;
};

}  // namespace

Index parse_index(std::string_view text, const Visible& visible, const std::string& place) {
  return Parser(text, visible, place).whole(&Parser::sum);
}

Access parse_access(std::string_view text, const Visible& visible, const std::string& place) {
  return Parser(text, visible, place).whole(&Parser::access);
}

Value parse_value(std::string_view text, const Visible& visible, const std::string& place) {
  return Parser(text, visible, place).whole(&Parser::value);
}

std::vector<Index> parse_condition(std::string_view text, const Visible& visible,
                                   const std::string& place) {
  return Parser(text, visible, place).whole(&Parser::condition);
}

}  // namespace tilecheck::loops
