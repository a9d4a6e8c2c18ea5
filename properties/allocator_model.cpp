// The bank allocator against a model that keeps one flag for each aligned unit.

#include <fmt/format.h>
#include <rapidcheck.h>
#include <rapidcheck/state.h>

#include <algorithm>

#include "properties/rapid.hpp"
#include "tensix/device/allocator.hpp"

namespace tilecheck {
namespace {

constexpr int64_t kUnit = 32;
constexpr int64_t kBase = 3 * kUnit;
constexpr int64_t kUnits = 48;

struct Disagreement : std::runtime_error {
  using runtime_error::runtime_error;
};

void expect_same(const char* what, int64_t real, int64_t modelled) {
  if (real != modelled)
    throw Disagreement(fmt::format("{} is {}, but should be {}", what, real, modelled));
}

struct Block {
  int64_t first;
  int64_t units;
};

struct Model {
  std::array<bool, kUnits> taken{};
  std::vector<Block> blocks;

  std::optional<int64_t> find(int64_t units, bool bottom_up) const {
    for (int64_t i = 0; i + units <= kUnits; ++i) {
      const int64_t first = bottom_up ? i : kUnits - units - i;
      if (std::count(taken.begin() + first, taken.begin() + first + units, true) == 0) return first;
    }
    return std::nullopt;
  }

  void mark(Block block, bool value) {
    std::fill_n(taken.begin() + block.first, block.units, value);
  }

  void check(const BankAllocator& allocator) const {
    int64_t largest = 0;
    while (largest < kUnits && find(largest + 1, true)) ++largest;
    const int64_t lowest = std::ranges::find(taken, true) - taken.begin();
    expect_same("the use", allocator.used(), std::ranges::count(taken, true) * kUnit);
    expect_same("the largest free block", allocator.largest_free(), largest * kUnit);
    expect_same("the lowest address in use",
                allocator.lowest_occupied().value_or(kBase + kUnits * kUnit),
                kBase + lowest * kUnit);
  }
};

using AllocatorCommand = rc::state::Command<Model, BankAllocator>;

struct Allocate : AllocatorCommand {
  int64_t units = *rc::gen::inRange<int64_t>(1, 16);
  bool bottom_up = *rc::gen::arbitrary<bool>();

  void apply(Model& model) const override {
    if (const auto first = model.find(units, bottom_up))
      model.mark(model.blocks.emplace_back(Block{*first, units}), true);
  }
  void run(const Model& model, BankAllocator& allocator) const override {
    const std::optional<int64_t> first = model.find(units, bottom_up);
    expect_same("the new address", allocator.allocate(units * kUnit, bottom_up).value_or(-1),
                first ? kBase + *first * kUnit : -1);
    nextState(model).check(allocator);
  }
  void show(std::ostream& out) const override {
    out << "allocate " << units * kUnit << (bottom_up ? " bottom-up" : " top-down");
  }
};

struct Free : AllocatorCommand {
  size_t choice = *rc::gen::inRange<size_t>(0, 64);

  void apply(Model& model) const override {
    if (model.blocks.empty()) return;
    const auto block = model.blocks.begin() + static_cast<ptrdiff_t>(choice % model.blocks.size());
    model.mark(*block, false);
    model.blocks.erase(block);
  }
  void run(const Model& model, BankAllocator& allocator) const override {
    if (!model.blocks.empty())
      allocator.free(kBase + model.blocks[choice % model.blocks.size()].first * kUnit);
    nextState(model).check(allocator);
  }
  void show(std::ostream& out) const override {
    out << "free live block " << choice << ", counting round";
  }
};

}  // namespace

std::optional<std::string> falsify_allocator(uint64_t seed, int count) {
  const auto lists = rc::gen::scale(
      0.3, rc::state::gen::commands(Model{},
                                    rc::state::gen::execOneOfWithArgs<Allocate, Allocate, Free>()));
  const auto problem_with = [](const auto& commands) -> std::optional<std::string> {
    BankAllocator allocator(kBase, kBase + kUnits * kUnit, kUnit);
    try {
      rc::state::runAll(commands, Model{}, allocator);
      return std::nullopt;
    } catch (const Disagreement& error) {
      return fmt::format("{}, after:\n{}", error.what(), rc::toString(commands));
    }
  };
  return failure_report(lists, problem_with, seed, count);
}

}  // namespace tilecheck
