#include "neuron/kernel/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace tilecheck::loops {
namespace {

using Kind = Term::Kind;

template <class Item>
std::string list_text(const std::vector<Item>& items, const LoopKernel& kernel) {
  std::string text;
  for (const Item& item : items) text += (text.empty() ? "" : ", ") + to_text(item, kernel);
  return text;
}

std::string operand_text(const Index& index, const LoopKernel& kernel) {
  const std::string text = to_text(index, kernel);
  return text.find_first_of(" *-") == std::string::npos ? text : "(" + text + ")";
}

/// Without its scale.
std::string term_text(const Term& term, const LoopKernel& kernel, bool alone) {
  const auto infix = [&](std::string_view sign) {
    const std::string text = fmt::format("{} {} {}", operand_text(term.arguments[0], kernel), sign,
                                         operand_text(term.arguments[1], kernel));
    return alone ? text : "(" + text + ")";
  };
  switch (term.kind) {
    case Kind::loop: return kernel.loops[term.id].name;
    case Kind::lane: return fmt::format("_{}", term.id);
    case Kind::product: return infix("*");
    case Kind::quotient: return infix("//");
    case Kind::remainder: return infix("%");
    case Kind::min: return "min(" + list_text(term.arguments, kernel) + ")";
    case Kind::max: return "max(" + list_text(term.arguments, kernel) + ")";
    default: return "pick(" + list_text(term.arguments, kernel) + ")";
  }
}

std::string line_text(const Source& source) {
  if (source.file.empty()) return fmt::format("line {}", source.line);
  return fmt::format("line {} of {}", source.line, source.file);
}

}  // namespace

std::string to_text(const Index& index, const LoopKernel& kernel) {
  std::string text;
  const auto add = [&](int64_t sign, const std::string& part) {
    if (text.empty()) {
      text = (sign < 0 ? "-" : "") + part;
    } else {
      text += (sign < 0 ? " - " : " + ") + part;
    }
  };
  for (const Term& term : index.terms) {
    const int64_t size = std::abs(term.scale);
    add(term.scale,
        (size == 1 ? "" : fmt::format("{}*", size)) + term_text(term, kernel, term.scale == 1));
  }
  if (index.constant != 0 || text.empty())
    add(index.constant, std::to_string(std::abs(index.constant)));
  return text;
}

std::string to_text(const Access& access, const LoopKernel& kernel) {
  return fmt::format(
      "{}{}{}[{}]", kernel.buffers[access.buffer].name,
      access.type ? fmt::format(".view({})", name_of(*access.type)) : "",
      access.view.empty() ? "" : fmt::format(".reshape({})", fmt::join(access.view, ", ")),
      list_text(access.indices, kernel));
}

std::string to_text(const Value& value, const LoopKernel& kernel) {
  switch (value.kind) {
    case Value::Kind::access: return to_text(value.access, kernel);
    case Value::Kind::number: return fmt::format("{}", value.number);
    case Value::Kind::index: return "index(" + to_text(value.index, kernel) + ")";
    default:
      return fmt::format("{}({})", name_of(value.function), list_text(value.arguments, kernel));
  }
}

std::string condition_text(const Index& condition, const LoopKernel& kernel) {
  const Index variable = condition + -condition.constant;
  if (!variable.terms.empty() && variable.terms[0].scale < 0)
    return fmt::format("{} < {}", to_text(-1 * variable, kernel), condition.constant + 1);
  return fmt::format("{} >= {}", to_text(variable, kernel), -condition.constant);
}

std::string statement_name(Id statement, const LoopKernel& kernel) {
  const Statement& it = kernel.statements[statement];
  const std::string_view op = it.op == Opcode::elementwise && it.src[0].kind == Value::Kind::call
                                  ? name_of(it.src[0].function)
                                  : name_of(it.op);
  const Buffer& dst = kernel.buffers[it.dst.buffer];
  return fmt::format(
      "the {}{} ({})", dst.is_scratch ? "instruction" : op,
      dst.is_scratch ? "" : " into " + dst.name,
      it.source.line > 0 ? line_text(it.source) : fmt::format("statement {}", statement));
}

std::string iteration_text(Instance instance, const LoopKernel& kernel) {
  std::string text;
  int64_t rest = instance.iteration;
  for (Id id = kernel.statements[instance.statement].loop; id != kNone;) {
    const Loop& loop = kernel.loops[id];
    text = fmt::format("{}={}{}{}", loop.name, rest % loop.extent, text.empty() ? "" : ", ", text);
    rest /= loop.extent;
    id = loop.parent;
  }
  return text;
}

std::string instance_name(Instance instance, const LoopKernel& kernel) {
  const std::string iteration = iteration_text(instance, kernel);
  return statement_name(instance.statement, kernel) + (iteration.empty() ? "" : " at " + iteration);
}

std::string loop_name(Id loop, const LoopKernel& kernel) {
  const Loop& it = kernel.loops[loop];
  return "loop " + it.name + (it.source.line > 0 ? " (" + line_text(it.source) + ")" : "");
}

Finding finding_at(const Source& source, const LoopKernel& kernel, FindingKind kind,
                   std::string detail, std::string message) {
  Finding finding{.kind = kind, .detail = std::move(detail), .message = std::move(message)};
  if (source.line == 0) return finding;
  const std::string& file = source.file.empty() ? kernel.file : source.file;
  if (!file.empty()) finding.source = fmt::format("{}:{}", file, source.line);
  finding.line = source.line;
  return finding;
}

}  // namespace tilecheck::loops
