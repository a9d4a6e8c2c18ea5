#include <fmt/format.h>

#include <algorithm>

#include "case/case_file.hpp"
#include "case/json.hpp"
#include "neuron/kernel/call.hpp"
#include "neuron/kernel/text.hpp"

namespace tilecheck::loops {
namespace {

/// Nothing if the key is left out.
std::vector<JsonNode> items(const JsonNode& object, std::string_view key) {
  std::vector<JsonNode> nodes;
  if (!object.has(key)) return nodes;
  const JsonNode list = object[key];
  for (size_t i = 0; i < list.size(); ++i) nodes.push_back(list.item(i));
  return nodes;
}

/// Messages show it, so it must not be able to steer a terminal.
std::string read_shown_text(const JsonNode& node) {
  if (std::ranges::any_of(node.text(), is_control)) node.fail("it holds a control character");
  return node.text();
}

bool read_flag(const JsonNode& object, std::string_view key) {
  return object.has(key) && object[key].boolean();
}

int32_t read_count(const JsonNode& object, std::string_view key, int64_t end) {
  const int64_t count = object.has(key) ? object[key].integer() : 0;
  if (count < 0 || count >= end) object[key].fail(fmt::format("expected 0 to {}", end - 1));
  return static_cast<int32_t>(count);
}

Indirection read_indirection(const JsonNode& node) {
  node.allow_keys({"dim", "stride", "limit", "skip"});
  return {node["dim"].integer(), node.has("stride") ? node["stride"].integer() : 1,
          node["limit"].integer(), read_flag(node, "skip")};
}

/// A bare number may stand for its text.
std::string expression_text(const JsonNode& node) {
  return node.is_number() ? node.dump() : node.text();
}

Transform read_transform(const JsonNode& node) {
  Transform transform{node["transform"].name<TransformKind>("transform")};
  const TransformKind kind = transform.kind;
  const std::string_view target = acts_on_buffer(kind) ? "buffer" : "loop";
  const std::string_view amount = amount_key(kind);
  const bool pairs = kind == TransformKind::interchange || kind == TransformKind::fuse;
  std::vector<std::string_view> keys{"transform", target};
  if (!amount.empty()) keys.push_back(amount);
  if (pairs) keys.emplace_back("with");
  if (kind == TransformKind::pipeline) keys.emplace_back("stage");
  node.allow_keys(keys);
  transform.target = node[target].text();
  if (pairs) transform.with = node["with"].text();
  if (!amount.empty() && (kind != TransformKind::pipeline || node.has(amount)))
    transform.amount = node[amount].integer();
  if (node.has("stage")) transform.stage = node["stage"].integer();
  return transform;
}

class KernelReader {
 public:
  explicit KernelReader(const std::optional<std::string>& folder) : folder_(folder) {}

  LoopKernel read(const JsonNode& node) && {
    node.allow_keys({"name", "file", "dialect", "buffers", "body", "remarks"});
    if (node.has("name")) kernel_.name = node["name"].text();
    if (node.has("file")) kernel_.file = read_shown_text(node["file"]);
    if (node.has("dialect")) kernel_.dialect = node["dialect"].name<Dialect>("dialect");
    read_scope(node, kNone);
    for (const JsonNode& item : items(node, "remarks")) read_remark(item);
    tidy(kernel_);
    return std::move(kernel_);
  }

 private:
  void read_scope(const JsonNode& node, Id scope) {
    const size_t first_buffer = kernel_.buffers.size();
    for (const JsonNode& item : items(node, "buffers")) read_buffer(item, scope);
    const size_t end_buffer = kernel_.buffers.size();
    const JsonNode body = node["body"];
    for (size_t i = 0; i < body.size(); ++i) {
      const JsonNode item = body.item(i);
      if (item.has("loop")) {
        read_loop(item, scope);
      } else {
        read_statement(item, scope);
      }
    }
    for (size_t id = first_buffer; id < end_buffer; ++id)
      visible_.buffers.erase(kernel_.buffers[id].name);
  }

  Source read_source(const JsonNode& node) {
    if (++item_count_ > limit::kItems)
      node.fail(fmt::format("more than the limit of {} items in a kernel", limit::kItems));
    Source source;
    if (node.has("file") && node["file"].text() != kernel_.file)
      source.file = read_shown_text(node["file"]);
    if (node.has("line")) source.line = node["line"].integer();
    if (source.line < 0) node["line"].fail("a line cannot be negative");
    return source;
  }

  void read_remark(const JsonNode& node) {
    node.allow_keys({"kind", "detail", "message", "warning", "file", "line"});
    kernel_.remarks.push_back({node["kind"].name<FindingKind>("kind"),
                               node.has("detail") ? read_shown_text(node["detail"]) : "",
                               read_shown_text(node["message"]), read_flag(node, "warning"),
                               read_source(node)});
  }

  Index read_index(const JsonNode& node) const {
    return parse_index(expression_text(node), visible_, node.place());
  }

  void read_buffer(const JsonNode& node, Id scope) {
    node.allow_keys({"name", "space", "shape", "dtype", "partition_dim", "data", "output",
                     "address", "core", "scratch", "partial", "file", "line"});
    Buffer buffer{node["name"].text(), node["space"].name<Space>("space"),
                  node["shape"].map(&JsonNode::integer)};
    buffer.scope = scope;
    buffer.source = read_source(node);
    if (node.has("dtype")) buffer.type = node["dtype"].name<Type>("dtype");
    if (node.has("partition_dim")) buffer.partition_dim = node["partition_dim"].integer();
    if (node.has("data")) buffer.data = read_data(node["data"], folder_, buffer.shape);
    buffer.output = read_flag(node, "output");
    buffer.core = read_count(node, "core", limit::kCores);
    buffer.is_scratch = read_flag(node, "scratch");
    buffer.is_partial = read_flag(node, "partial");
    if (node.has("address")) {
      const JsonNode address = node["address"];
      address.allow_keys({"offset", "partition"});
      buffer.address = {read_index(address["offset"]),
                        address.has("partition") ? read_index(address["partition"]) : Index{}};
    }
    if (!visible_.buffers.emplace(buffer.name, kernel_.buffers.size()).second)
      node["name"].fail(in_quotes(buffer.name) + " is used twice");
    kernel_.buffers.push_back(std::move(buffer));
  }

  void read_loop(const JsonNode& node, Id parent) {
    node.allow_keys({"loop", "kind", "extent", "buffers", "body", "file", "line"});
    const auto id = static_cast<Id>(kernel_.loops.size());
    const std::string& name = node["loop"].text();
    kernel_.loops.push_back(
        {name, node.has("kind") ? node["kind"].name<LoopKind>("loop kind") : LoopKind::sequential,
         node["extent"].integer(), parent, read_source(node)});
    if (!visible_.loops.emplace(name, id).second)
      node["loop"].fail(in_quotes(name) + " is used twice");
    read_scope(node, id);
    visible_.loops.erase(name);
  }

  void read_folds(const JsonNode& node, Statement& statement) const {
    if (node.has("combine")) {
      const bool several = node["combine"].is_list();
      for (const JsonNode& item : several ? items(node, "combine") : std::vector{node["combine"]})
        statement.combine.push_back(item.name<Function>("function"));
    }
    if (node.has("accumulate"))
      statement.accumulate = node["accumulate"].name<Function>("function");
    for (const JsonNode& item : items(node, "over")) {
      const auto loop = visible_.loops.find(item.text());
      if (loop == visible_.loops.end())
        item.fail("no loop named " + in_quotes(item.text()) + " is around the statement");
      statement.over.push_back(loop->second);
    }
  }

  void read_statement(const JsonNode& node, Id loop) {
    node.allow_keys({"op", "grid", "dst", "src", "mask", "combine", "accumulate", "over", "engine",
                     "indirect", "float32", "activation", "continues", "core", "phase", "file",
                     "line"});
    Statement statement{node["op"].name<Opcode>("op"), node["grid"].map(&JsonNode::integer),
                        parse_access(node["dst"].text(), visible_, node["dst"].place())};
    statement.loop = loop;
    statement.source = read_source(node);
    for (const JsonNode& item : items(node, "src"))
      statement.src.push_back(parse_value(expression_text(item), visible_, item.place()));
    for (const JsonNode& item : items(node, "mask")) {
      for (Index& condition : parse_condition(item.text(), visible_, item.place()))
        statement.mask.push_back(std::move(condition));
    }
    read_folds(node, statement);
    if (node.has("engine")) statement.engine = node["engine"].name<Engine>("engine");
    if (is_indirect(statement.op)) {
      statement.indirection = read_indirection(node["indirect"]);
    } else if (node.has("indirect")) {
      node["indirect"].fail("only gather and scatter take it");
    }
    statement.in_float32 = read_flag(node, "float32");
    statement.is_activation = read_flag(node, "activation");
    statement.continues = read_flag(node, "continues");
    statement.core = read_count(node, "core", limit::kCores);
    statement.phase = read_count(node, "phase", limit::kIndex);
    kernel_.statements.push_back(std::move(statement));
  }

  const std::optional<std::string>& folder_;
  LoopKernel kernel_;
  Visible visible_;
  int64_t item_count_ = 0;
};

}  // namespace

Case read_loop_case(const JsonNode& root, const CaseFolder& folder) {
  root.allow_keys({"version", "note", "device", "schedule", "nki", "kernel", "transforms"});
  LoopKernel kernel = KernelReader(folder).read(root["kernel"]);
  if (root.has("device")) {
    const JsonNode device = root["device"];
    device.allow_keys({"arch"});
    if (device.has("arch")) kernel.core = device["arch"].name<NeuronCore>("arch for a loop kernel");
  }
  for (const JsonNode& item : items(root, "transforms"))
    kernel.transforms.push_back(read_transform(item));
  validate(kernel);
  std::shared_ptr<NkiCall> call;
  if (root.has("nki")) {
    call = std::make_shared<NkiCall>(read_call(root["nki"]));
    call->folder = folder.value_or("");
  }
  return case_of(std::move(kernel), root.has("schedule") ? root["schedule"].seed() : 0, call);
}

}  // namespace tilecheck::loops
