#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "neuron/kernel/text.hpp"
#include "ref/loops/points.hpp"
#include "report/nki_source.hpp"

namespace tilecheck {
namespace {

using namespace loops;
using ref::lanes_between;
using Lanes = std::vector<Id>;
using Words = std::vector<std::string>;

std::string joined(const Words& words, std::string_view glue = ", ") {
  return fmt::format("{}", fmt::join(words, glue));
}

std::string function_name(Function function) {
  return function == Function::gelu_tanh ? "nl.gelu_apprx_tanh"
                                         : fmt::format("nl.{}", name_of(function));
}

std::string number_text(double number) {
  if (std::isfinite(number)) return fmt::format("{}", number);
  return fmt::format("{}np.{}", number < 0 ? "-" : "", std::isnan(number) ? "nan" : "inf");
}

/// An index grid has its lanes as axes, so lanes in another order, or fewer, need another grid.
class StatementWriter {
 public:
  StatementWriter(const Statement& statement, const LoopKernel& kernel)
      : statement_(statement), kernel_(kernel), all_(lanes_between(0, statement.grid.size())) {}

  Words lines() && {
    const Opcode op = statement_.op;
    Lanes lanes = all_;
    if (op == Opcode::matmul) lanes.erase(lanes.begin());
    if (op == Opcode::reduce)
      std::erase_if(lanes, [&](Id lane) { return lane > 0 && !statement_.dst.mentions(lane); });
    std::string line = assignment(lanes);
    lines_.push_back(std::move(line));
    return std::move(lines_);
  }

 private:
  /// The text with its lanes renamed to those of a grid over `lanes`, which it declares.
  std::string on_grid(std::string text, const Lanes& lanes) {
    const bool is_new = std::ranges::count(grids_, lanes) == 0;
    const auto letter =
        static_cast<char>('p' + (std::ranges::find(grids_, lanes) - grids_.begin()));
    bool uses_lanes = false;
    for (size_t at = 0; (at = text.find('_', at)) != std::string::npos; ++at) {
      if (at > 0 &&
          (std::isalnum(static_cast<unsigned char>(text[at - 1])) != 0 || text[at - 1] == '_'))
        continue;
      text.insert(++at, 1, letter);
      uses_lanes = true;
    }
    if (!uses_lanes || !is_new) return text;
    grids_.push_back(lanes);
    Words names;
    Words ranges;
    for (const Id lane : lanes) {
      names.push_back(fmt::format("_{}{}", letter, lane));
      ranges.push_back(fmt::format("0:{}", statement_.grid[lane]));
    }
    lines_.push_back(
        lanes.size() == 1
            ? fmt::format("{} = nl.arange({})[:, None]", names[0], statement_.grid[lanes[0]])
            : fmt::format("{} = nl.mgrid[{}]", joined(names), joined(ranges)));
    return text;
  }

  /// Slices, if the access takes the lanes in order, each alone in its dim and with a step of 1.
  std::optional<Words> slices(const Access& access, const Lanes& lanes) const {
    Words words;
    size_t next = 0;
    for (size_t dim = 0; dim < access.indices.size(); ++dim) {
      Index start = access.indices[dim];
      const bool steps = next < lanes.size() && start.lane_scale(lanes[next]) == 1;
      if (steps) start = std::move(start) - Index::lane(lanes[next]);
      // A lane of extent 1 need not be mentioned, and takes the last dim that it can.
      const bool is_sliced = steps || (lanes.size() - next == access.indices.size() - dim &&
                                       statement_.grid[lanes[next]] == 1);
      if (any_variable(start, [](const Term& it) { return it.kind == Term::Kind::lane; }))
        return std::nullopt;
      const int64_t size = is_sliced ? statement_.grid[lanes[next++]] : 0;
      if (!is_sliced) {
        words.push_back(to_text(start, kernel_));
      } else if (!start.terms.empty()) {
        words.push_back(fmt::format("nl.ds({}, {})", to_text(start, kernel_), size));
      } else {
        const bool whole = start.constant == 0 && size == kernel_.shape_of(access)[dim];
        words.push_back(whole ? ":" : fmt::format("{}:{}", start.constant, start.constant + size));
      }
    }
    return next == lanes.size() ? std::optional(words) : std::nullopt;
  }

  bool is_moved_by_index(const Access& access) const {
    return is_indirect(statement_.op) &&
           &access ==
               (statement_.op == Opcode::gather ? &statement_.src[0].access : &statement_.dst);
  }

  std::string operand(const Access& access, const Lanes& lanes) {
    std::string text = kernel_.buffers[access.buffer].name;
    if (access.type) text += fmt::format(".view(nl.{})", name_of(*access.type));
    if (!access.view.empty()) text += fmt::format(".reshape(({},))", fmt::join(access.view, ", "));
    std::optional<Words> words = statement_.mask.empty() && !is_moved_by_index(access)
                                     ? slices(access, lanes)
                                     : std::nullopt;
    if (!words) {
      words.emplace();
      for (const Index& index : access.indices) words->push_back(to_text(index, kernel_));
      if (is_moved_by_index(access)) {
        words->at(statement_.indirection.dim) += fmt::format(
            " + {}*{}", statement_.indirection.stride, to_text(statement_.src[1].access, kernel_));
      }
      // A lane that is left out must still give the operand its extent.
      for (const Id lane : lanes) {
        if (!access.mentions(lane)) words->back() += fmt::format(" + 0*_{}", lane);
      }
    }
    return text + "[" + on_grid(joined(*words), lanes) + "]";
  }

  /// The conditions that keep to these lanes.
  std::string mask(const Lanes& lanes) {
    Words conditions;
    for (const Index& condition : statement_.mask) {
      const bool needs_others = any_variable(condition, [&](const Term& it) {
        return it.kind == Term::Kind::lane && std::ranges::count(lanes, it.id) == 0;
      });
      if (needs_others) continue;
      // Python would make a plain bool of a comparison of two numbers.
      const std::string lane = condition.terms.empty() ? fmt::format("0*_{} + ", lanes.at(0)) : "";
      conditions.push_back("(" + lane + condition_text(condition, kernel_) + ")");
    }
    return on_grid(joined(conditions, " & "), lanes);
  }

  std::string call(const std::string& function, Words arguments, const Lanes& lanes) {
    if (const std::string text = mask(lanes); !text.empty()) arguments.push_back("mask=" + text);
    return function + "(" + joined(arguments) + ")";
  }

  std::string filled(double number) const {
    return fmt::format("nl.full(({},), {}, dtype=nl.float32)", fmt::join(statement_.grid, ", "),
                       number_text(number));
  }

  /// `as_tile` rules out a bare number.
  std::string value(const Value& it, bool as_tile = true) {
    if (it.kind == Value::Kind::access) return operand(it.access, all_);
    if (it.kind == Value::Kind::number) return as_tile ? filled(it.number) : number_text(it.number);
    if (it.kind == Value::Kind::index) {
      std::string text = to_text(it.index, kernel_);
      for (const Id lane : all_)
        text += it.index.lane_scale(lane) == 0 ? fmt::format(" + 0*_{}", lane) : "";
      return fmt::format("nisa.iota({}, dtype=nl.int32)", on_grid(text, all_));
    }
    Words arguments;
    for (const Value& argument : it.arguments)
      arguments.push_back(value(argument, arguments.empty()));
    const bool is_outermost = statement_.op == Opcode::elementwise && &it == statement_.src.data();
    if (!is_outermost || statement_.accumulate) arguments.emplace_back("dtype=nl.float32");
    return call(function_name(it.function), arguments, all_);
  }

  std::string matmul() {
    const Id moving = statement_.first_moving_lane();
    Lanes moving_lanes = lanes_between(moving - 1, all_.size());
    moving_lanes[0] = 0;
    Words operands;
    for (const Lanes& lanes : {lanes_between(0, moving), moving_lanes}) {
      std::string text = operand(statement_.src[operands.size()].access, lanes);
      const std::string condition = mask(lanes);
      operands.push_back(condition.empty() ? text : text + "[" + condition + "]");
    }
    return "nisa.nc_matmul(" + joined(operands) + ")";
  }

  std::string reduction() {
    Lanes axes = all_;
    std::erase_if(axes, [&](Id lane) { return statement_.dst.mentions(lane); });
    return call("nisa.tensor_reduce",
                {function_name(statement_.combine[0]), value(statement_.src[0]),
                 fmt::format("axis=[{}]", fmt::join(axes, ", "))},
                all_);
  }

  /// NKI takes a number or one column for the initial value.
  std::string scan() {
    Words arguments{value(statement_.src[0]), value(statement_.src[1])};
    Statement start = statement_;
    start.grid.back() = 1;
    start.mask.clear();
    StatementWriter column(start, kernel_);
    // Its grids get other names than ours, of which the mask may need one more.
    column.grids_.resize(grids_.size() + 1);
    arguments.push_back(column.value(start.src[2], false));
    lines_.insert(lines_.end(), column.lines_.begin(), column.lines_.end());
    for (const Function function : statement_.combine) arguments.push_back(function_name(function));
    return call("nisa.tensor_tensor_scan", arguments, all_);
  }

  std::string result() {
    const std::string shape = fmt::format("({},)", fmt::join(statement_.grid, ", "));
    const std::string dtype =
        fmt::format("dtype=nl.{}", name_of(kernel_.buffers[statement_.dst.buffer].type));
    switch (statement_.op) {
      case Opcode::clear: return fmt::format("nl.zeros({}, {}, buffer=nl.psum)", shape, dtype);
      case Opcode::memset:
        return call("nisa.memset", {shape, value(statement_.src[0], false), dtype}, all_);
      case Opcode::matmul: return matmul();
      case Opcode::reduce: return reduction();
      case Opcode::scan: return scan();
      default: break;
    }
    const Value& source = statement_.src[0];
    if (source.kind == Value::Kind::call) return value(source);
    if (statement_.op == Opcode::transpose && all_.size() == 2 && statement_.mask.empty())
      return "nisa.nc_transpose(" + operand(source.access, {1, 0}) + ")";
    const bool loads =
        source.kind == Value::Kind::access && !kernel_.buffers[source.access.buffer].on_chip();
    return call(loads ? "nl.load" : "nl.copy", {value(source)}, all_);
  }

  std::string assignment(const Lanes& lanes) {
    const std::string dst = operand(statement_.dst, lanes);
    if (!kernel_.buffers[statement_.dst.buffer].on_chip() && !statement_.accumulate)
      return call(
          "nl.store",
          {dst, "value=" + (statement_.op == Opcode::store ? value(statement_.src[0]) : result())},
          all_);
    if (statement_.engine == Engine::dma && statement_.op == Opcode::copy && !statement_.accumulate)
      return call("nisa.dma_copy", {"dst=" + dst, "src=" + value(statement_.src[0])}, all_);
    const std::string right = result();
    if (!statement_.accumulate) return dst + " = " + right;
    const std::string function = function_name(*statement_.accumulate);
    if (statement_.over.empty()) {
      if (statement_.accumulate == Function::add) return dst + " += " + right;
      return dst + " = " + call(function, {dst, right}, lanes);
    }
    Words loops;
    for (const Id loop : statement_.over) loops.push_back(kernel_.loops[loop].name);
    return dst + " = " +
           call("nl.loop_reduce", {right, "op=" + function, "loop_indices=[" + joined(loops) + "]"},
                lanes);
  }

  const Statement& statement_;
  const LoopKernel& kernel_;
  Lanes all_;
  std::vector<Lanes> grids_;
  Words lines_;
};

}  // namespace

std::vector<std::string> nki_statement(const Statement& statement, const LoopKernel& kernel) {
  return StatementWriter(statement, kernel).lines();
}

}  // namespace tilecheck
