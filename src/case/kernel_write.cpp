#include <fmt/format.h>

#include "case/case_file.hpp"
#include "case/json_string.hpp"
#include "case/kernel_file.hpp"
#include "case/kernel_text.hpp"
#include "case/kernel_walk.hpp"

namespace tilecheck::loops {
namespace {

std::string member(std::string_view key, std::string_view json) {
  return fmt::format(", \"{}\": {}", key, json);
}

std::string text_member(std::string_view key, std::string_view text) {
  return member(key, json_string(text));
}

/// Nothing for an empty list.
template <class Item, class ToText>
std::string list_member(std::string_view key, const std::vector<Item>& items, const ToText& text) {
  std::string list;
  for (const Item& item : items) list += (list.empty() ? "" : ", ") + json_string(text(item));
  return items.empty() ? "" : member(key, "[" + list + "]");
}

std::string source_members(const Source& source) {
  return (source.file.empty() ? "" : text_member("file", source.file)) +
         (source.line == 0 ? "" : member("line", std::to_string(source.line)));
}

std::string buffer_json(const Buffer& buffer, const Kernel& kernel) {
  std::string json = "{\"name\": " + json_string(buffer.name) +
                     text_member("space", name_of(buffer.space)) +
                     member("shape", tilecheck::to_text(buffer.shape)) +
                     text_member("dtype", name_of(buffer.type));
  if (buffer.partition_dim != 0)
    json += member("partition_dim", std::to_string(buffer.partition_dim));
  if (buffer.data) json += member("data", tilecheck::to_json(*buffer.data));
  if (buffer.output) json += member("output", "true");
  if (const auto& address = buffer.address) {
    json += member("address", fmt::format(R"({{"offset": "{}", "partition": "{}"}})",
                                          to_text(address->offset, kernel),
                                          to_text(address->partition, kernel)));
  }
  return json + source_members(buffer.source) + "}";
}

std::string statement_json(const Statement& statement, const Kernel& kernel) {
  std::string json = "{\"op\": " + json_string(name_of(statement.op)) +
                     member("grid", tilecheck::to_text(statement.grid)) +
                     text_member("dst", to_text(statement.dst, kernel));
  json += list_member("src", statement.src, [&](const Value& it) { return to_text(it, kernel); });
  json += list_member("mask", statement.mask,
                      [&](const Index& it) { return condition_text(it, kernel); });
  json += statement.combine.size() == 1
              ? text_member("combine", name_of(statement.combine[0]))
              : list_member("combine", statement.combine, name_of<Function>);
  if (statement.accumulate) json += text_member("accumulate", name_of(*statement.accumulate));
  json += list_member("over", statement.over, [&](Id id) { return kernel.loops[id].name; });
  if (statement.engine) json += text_member("engine", name_of(*statement.engine));
  return json + source_members(statement.source) + "}";
}

/// One buffer, loop head or statement a line.
class KernelWriter {
 public:
  explicit KernelWriter(const Kernel& kernel) : kernel_(kernel) {}

  std::string write() && {
    json_ = "{\"name\": " + json_string(kernel_.name);
    if (!kernel_.file.empty()) json_ += text_member("file", kernel_.file);
    if (kernel_.dialect != Dialect::legacy)
      json_ += text_member("dialect", name_of(kernel_.dialect));
    open_scope(kNone);
    walk(kernel_, {[&](Id loop) { open_loop(loop); },
                   [&](Id id) { add_item(statement_json(kernel_.statements[id], kernel_)); },
                   [&](Id /*loop*/) { close_scope(); }});
    close_scope();
    return std::move(json_);
  }

 private:
  void new_line(const std::string& text) { json_ += "\n" + std::string(indent_, ' ') + text; }

  void add_item(const std::string& text) {
    if (json_.back() != '[') json_ += ',';
    new_line(text);
  }

  void open_loop(Id id) {
    const Loop& loop = kernel_.loops[id];
    add_item("{\"loop\": " + json_string(loop.name) + text_member("kind", name_of(loop.kind)) +
             member("extent", std::to_string(loop.extent)) + source_members(loop.source));
    open_scope(id);
  }

  void open_scope(Id scope) {
    const auto is_declared_here = [&] {
      return next_buffer_ < kernel_.buffers.size() && kernel_.buffers[next_buffer_].scope == scope;
    };
    if (is_declared_here()) {
      json_ += member("buffers", "[");
      indent_ += 2;
      for (; is_declared_here(); ++next_buffer_)
        add_item(buffer_json(kernel_.buffers[next_buffer_], kernel_));
      indent_ -= 2;
      new_line("]");
    }
    json_ += member("body", "[");
    indent_ += 2;
  }

  void close_scope() {
    indent_ -= 2;
    new_line("]}");
  }

  const Kernel& kernel_;
  std::string json_;
  size_t indent_ = 2;
  size_t next_buffer_ = 0;
};

}  // namespace

std::string_view amount_key(TransformKind kind) {
  switch (kind) {
    case TransformKind::split:
    case TransformKind::unroll: return "factor";
    case TransformKind::permute: return "seed";
    case TransformKind::pipeline: return "depth";
    case TransformKind::multi_buffer: return "copies";
    default: return "";
  }
}

std::string to_json(const Transform& transform) {
  std::string json =
      "{\"transform\": " + json_string(name_of(transform.kind)) +
      text_member(acts_on_buffer(transform.kind) ? "buffer" : "loop", transform.target);
  if (!transform.with.empty()) json += text_member("with", transform.with);
  if (const std::string_view key = amount_key(transform.kind); !key.empty())
    json += member(key, std::to_string(transform.amount));
  if (transform.stage != 1) json += member("stage", std::to_string(transform.stage));
  return json + "}";
}

std::string json_members(const Kernel& kernel) {
  std::string json = "  \"kernel\": " + KernelWriter(kernel).write();
  if (kernel.transforms.empty()) return json;
  std::string list;
  for (const Transform& transform : kernel.transforms)
    list += (list.empty() ? "\n    " : ",\n    ") + to_json(transform);
  return json + ",\n  \"transforms\": [" + list + "\n  ]";
}

}  // namespace tilecheck::loops
