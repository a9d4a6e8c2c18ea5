#include "report/nki_source.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "neuron/kernel/kernel.hpp"
#include "neuron/kernel/text.hpp"

namespace tilecheck {
namespace {

using namespace loops;

/// Python's keywords, and the names that the module itself needs.
constexpr auto kReserved =
    spellings("False", "None", "True", "and", "as", "assert", "async", "await", "break", "class",
              "continue", "def", "del", "elif", "else", "except", "finally", "for", "from",
              "global", "if", "import", "in", "is", "lambda", "nonlocal", "not", "or", "pass",
              "raise", "return", "try", "while", "with", "yield", "nki", "nl", "nisa", "ncc", "np",
              "min", "max", "pick", "idx", "pdim_size", "fdim_size");

/// Python has one namespace for loops and buffers.
LoopKernel with_python_names(LoopKernel kernel) {
  std::set<std::string> taken(kReserved.begin(), kReserved.end());
  const auto rename = [&](std::string& name) {
    while (!taken.insert(name).second) name += '_';
  };
  for (Buffer& buffer : kernel.buffers) rename(buffer.name);
  for (Loop& loop : kernel.loops) rename(loop.name);
  rename(kernel.name);
  return kernel;
}

/// NKI can accumulate only with `+=` and `loop_reduce`. Any other way is written as an assignment,
/// which is a dependence.
LoopKernel with_honest_loops(LoopKernel kernel) {
  for (const Statement& statement : kernel.statements) {
    if (statement.accumulate.value_or(Function::add) == Function::add || !statement.over.empty())
      continue;
    for (Id id = statement.loop; id != kernel.buffers[statement.dst.buffer].scope;
         id = kernel.loops[id].parent) {
      if (kernel.loops[id].kind == LoopKind::affine) kernel.loops[id].kind = LoopKind::sequential;
    }
  }
  return kernel;
}

std::string placement(const Buffer& buffer, const LoopKernel& kernel) {
  if (!buffer.on_chip()) return buffer.scope == kNone ? "nl.shared_hbm" : "nl.private_hbm";
  if (!buffer.address) return fmt::format("nl.{}", name_of(buffer.space));
  // Lanes are printed as _0, _1 and so on, and the inner function takes the block indices by those
  // names.
  std::vector<std::string> blocks;
  blocks.reserve(buffer.partition_dim);
  for (int64_t dim = 0; dim < buffer.partition_dim; ++dim)
    blocks.push_back(fmt::format("_{}", dim));
  const std::string partition = to_text(buffer.address->partition, kernel);
  const std::string offset = to_text(buffer.address->offset, kernel);
  const std::string place =
      buffer.space == Space::sbuf
          ? fmt::format("({}, {})", partition, offset)
          : fmt::format("(({}) // {}, {}, 0)", offset, Profile::kBankBytes, partition);
  return fmt::format("ncc.{}.alloc(lambda idx, pdim_size, fdim_size: {})", name_of(buffer.space),
                     blocks.empty()
                         ? place
                         : fmt::format("(lambda {}: {})(*idx)", fmt::join(blocks, ", "), place));
}

std::string declaration(const Buffer& buffer, const LoopKernel& kernel) {
  std::vector<std::string> extents;
  for (int64_t dim = 0; dim < rank_of(buffer.shape); ++dim) {
    const bool marked = dim == buffer.partition_dim && dim > 0;
    extents.push_back(marked ? fmt::format("nl.par_dim({})", buffer.shape[dim])
                             : std::to_string(buffer.shape[dim]));
  }
  return fmt::format("{} = nl.ndarray(({}{}), dtype=nl.{}, buffer={})", buffer.name,
                     fmt::join(extents, ", "), extents.size() == 1 ? "," : "", name_of(buffer.type),
                     placement(buffer, kernel));
}

class FunctionWriter {
 public:
  explicit FunctionWriter(const LoopKernel& kernel)
      : kernel_(with_honest_loops(with_python_names(kernel))) {}

  std::string write() && {
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    for (const Buffer& buffer : kernel_.buffers) {
      if (buffer.data) inputs.push_back(buffer.name);
      if (buffer.output) outputs.push_back(buffer.name);
    }
    for (const Transform& transform : kernel_.transforms) line("# " + to_json(transform));
    line("@nki.jit");
    line(fmt::format("def {}({}):", kernel_.name, fmt::join(inputs, ", ")));
    open(kNone);
    const auto visit = [&](Id id) {
      for (const std::string& text : nki_statement(kernel_.statements[id], kernel_)) line(text);
    };
    walk(kernel_, {[&](Id id) { enter(id); }, visit, [&](Id /*loop*/) { --depth_; }});
    line(outputs.empty() ? "return" : fmt::format("return {}", fmt::join(outputs, ", ")));
    return std::move(text_);
  }

 private:
  void line(const std::string& text) { text_ += std::string(4 * depth_, ' ') + text + "\n"; }

  void enter(Id id) {
    const Loop& loop = kernel_.loops[id];
    const bool is_grid = loop.kind == LoopKind::grid;
    line(fmt::format("for {} in nl.{}_range({}):{}", loop.name,
                     is_grid ? "affine" : name_of(loop.kind), loop.extent,
                     is_grid ? "  # an axis of the launch grid" : ""));
    open(id);
  }

  void open(Id scope) {
    ++depth_;
    for (; next_buffer_ < kernel_.buffers.size() && kernel_.buffers[next_buffer_].scope == scope;
         ++next_buffer_) {
      const Buffer& buffer = kernel_.buffers[next_buffer_];
      line(buffer.data ? fmt::format("# {}: {}:{}", buffer.name, fmt::join(buffer.shape, "x"),
                                     name_of(buffer.type))
                       : declaration(buffer, kernel_));
    }
  }

  LoopKernel kernel_;
  std::string text_;
  size_t depth_ = 0;
  size_t next_buffer_ = 0;
};

}  // namespace

std::string nki_function(const LoopKernel& kernel) { return FunctionWriter(kernel).write(); }

std::string nki_module(const LoopKernel& kernel) {
  const std::string function = nki_function(kernel);
  const bool picks = function.find("pick(") != std::string::npos;
  return fmt::format(
      "import neuronxcc.nki as nki\n"
      "{}"
      "import neuronxcc.nki.isa as nisa\n"
      "import neuronxcc.nki.language as nl\n"
      "import numpy as np\n\n\n{}{}",
      kernel.has_addresses() ? "import neuronxcc.nki.compiler as ncc\n" : "",
      picks ? "def pick(n, *items):\n    return items[n % len(items)]\n\n\n" : "", function);
}

}  // namespace tilecheck
