#include "tensix/metal/helpers.hpp"

#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <tuple>

namespace tilecheck::metal {
namespace {

struct Helper {
  std::string name;
  std::function<void(Processor&)> run;
};

/// Reads arguments in order. One of 64 bits takes two registers.
struct Arguments {
  Processor& processor;
  size_t next = 0;
  Mark worst = kKnown;

  template <class T>
  T take() {
    std::array<uint32_t, sizeof(T) / 4> words{};
    for (uint32_t& word : words) {
      word = processor.argument(next).value;
      worst = std::max(worst, worst_of(processor.argument(next++).marks));
    }
    return std::bit_cast<T>(words);
  }
};

template <class Result, class... Parameters>
Helper helper_from(std::string name, Result (*function)(Parameters...)) {
  return {std::move(name), [function](Processor& processor) {
            Arguments arguments{processor};
            const auto words = std::bit_cast<std::array<uint32_t, sizeof(Result) / 4>>(
                std::apply(function, std::tuple{arguments.take<Parameters>()...}));
            for (size_t i = 0; i < words.size(); ++i)
              processor.argument(i) = {words[i], on_every_byte(arguments.worst)};
          }};
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (!(value < static_cast<From>(Limits::max()))) return Limits::max();
    if (value < static_cast<From>(Limits::min())) return Limits::min();
  }
  return static_cast<To>(value);
}

template <class Float, int32_t kUnordered>
int32_t compare(Float a, Float b) {
  return a < b ? -1 : a == b ? 0 : a > b ? 1 : kUnordered;
}

/// `mode` is libgcc's name for the type, and `suffix` libm's.
template <class Float>
void add_floats(std::vector<Helper>& all, const std::string& mode, const std::string& suffix) {
  using F = Float;
  const auto add = [&](std::string name, auto function) {
    all.push_back(helper_from(std::move(name), +function));
  };
  add("__add" + mode + "3", [](F a, F b) { return a + b; });
  add("__sub" + mode + "3", [](F a, F b) { return a - b; });
  add("__mul" + mode + "3", [](F a, F b) { return a * b; });
  add("__div" + mode + "3", [](F a, F b) { return a / b; });
  for (const char* name : {"__eq", "__ne", "__lt", "__le"}) add(name + mode + "2", compare<F, 1>);
  for (const char* name : {"__gt", "__ge"}) add(name + mode + "2", compare<F, -1>);
  add("__unord" + mode + "2", [](F a, F b) { return std::isunordered(a, b) ? 1 : 0; });
  add("__fix" + mode + "si", convert<int32_t, F>);
  add("__fix" + mode + "di", convert<int64_t, F>);
  add("__fixuns" + mode + "si", convert<uint32_t, F>);
  add("__fixuns" + mode + "di", convert<uint64_t, F>);
  add("__floatsi" + mode, convert<F, int32_t>);
  add("__floatdi" + mode, convert<F, int64_t>);
  add("__floatunsi" + mode, convert<F, uint32_t>);
  add("__floatundi" + mode, convert<F, uint64_t>);
  add("sqrt" + suffix, [](F a) { return std::sqrt(a); });
  add("floor" + suffix, [](F a) { return std::floor(a); });
  add("ceil" + suffix, [](F a) { return std::ceil(a); });
  add("trunc" + suffix, [](F a) { return std::trunc(a); });
  add("round" + suffix, [](F a) { return std::round(a); });
  add("rint" + suffix, [](F a) { return std::rint(a); });
  add("nearbyint" + suffix, [](F a) { return std::nearbyint(a); });
  add("exp" + suffix, [](F a) { return std::exp(a); });
  add("log" + suffix, [](F a) { return std::log(a); });
  add("log2" + suffix, [](F a) { return std::log2(a); });
  add("pow" + suffix, [](F a, F b) { return std::pow(a, b); });
  add("fmod" + suffix, [](F a, F b) { return std::fmod(a, b); });
  add("fmin" + suffix, [](F a, F b) { return std::fmin(a, b); });
  add("fmax" + suffix, [](F a, F b) { return std::fmax(a, b); });
}

int64_t signed_quotient(int64_t a, int64_t b) {
  if (b == -1) return static_cast<int64_t>(0 - static_cast<uint64_t>(a));
  return b == 0 ? -1 : a / b;
}

int64_t signed_remainder(int64_t a, int64_t b) { return b == 0 ? a : b == -1 ? 0 : a % b; }

const std::vector<Helper>& helpers() {
  static const std::vector<Helper> table = [] {
    std::vector<Helper> all{
        helper_from(
            "__udivdi3", +[](uint64_t a, uint64_t b) { return b == 0 ? ~b : a / b; }),
        helper_from(
            "__umoddi3", +[](uint64_t a, uint64_t b) { return b == 0 ? a : a % b; }),
        helper_from("__divdi3", signed_quotient),
        helper_from("__moddi3", signed_remainder),
        helper_from("__extendsfdf2", convert<double, float>),
        helper_from("__truncdfsf2", convert<float, double>)};
    add_floats<float>(all, "sf", "f");
    add_floats<double>(all, "df", "");
    return all;
  }();
  return table;
}

}  // namespace

std::vector<std::string> helper_names() {
  std::vector<std::string> names;
  names.reserve(helpers().size());
  for (const Helper& helper : helpers()) names.push_back(helper.name);
  return names;
}

bool run_helper(Processor& processor) {
  const size_t index =
      static_cast<size_t>(processor.service()) - static_cast<size_t>(Service::first_helper);
  if (index >= helpers().size()) return false;
  helpers()[index].run(processor);
  return true;
}

}  // namespace tilecheck::metal
