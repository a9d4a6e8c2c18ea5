#include <nlohmann/json.hpp>

#include "case/case_file.hpp"
#include "neuron/kernel/call.hpp"
#include "neuron/kernel/text.hpp"

namespace tilecheck::loops {
namespace {

Json with_source(Json json, const Source& source) {
  if (!source.file.empty()) json["file"] = source.file;
  if (source.line != 0) json["line"] = source.line;
  return json;
}

Json buffer_json(const Buffer& buffer, const LoopKernel& kernel) {
  Json json{{"name", buffer.name},
            {"space", name_of(buffer.space)},
            {"shape", buffer.shape},
            {"dtype", name_of(buffer.type)}};
  if (buffer.partition_dim != 0) json["partition_dim"] = buffer.partition_dim;
  if (buffer.data) json["data"] = json_of(*buffer.data);
  if (buffer.output) json["output"] = true;
  if (buffer.is_partial) json["partial"] = true;
  if (buffer.is_scratch) json["scratch"] = true;
  if (buffer.core != 0) json["core"] = buffer.core;
  if (const auto& address = buffer.address)
    json["address"] = {{"offset", to_text(address->offset, kernel)},
                       {"partition", to_text(address->partition, kernel)}};
  return with_source(std::move(json), buffer.source);
}

Json statement_json(const Statement& statement, const LoopKernel& kernel) {
  Json json{{"op", name_of(statement.op)},
            {"grid", statement.grid},
            {"dst", to_text(statement.dst, kernel)}};
  for (const Value& value : statement.src) json["src"].push_back(to_text(value, kernel));
  for (const Index& mask : statement.mask) json["mask"].push_back(condition_text(mask, kernel));
  for (const Function function : statement.combine) json["combine"].push_back(name_of(function));
  if (statement.combine.size() == 1) json["combine"] = name_of(statement.combine[0]);
  if (statement.accumulate) json["accumulate"] = name_of(*statement.accumulate);
  for (const Id loop : statement.over) json["over"].push_back(kernel.loops[loop].name);
  if (statement.engine) json["engine"] = name_of(*statement.engine);
  if (is_indirect(statement.op)) {
    const auto& [dim, stride, bound, skips] = statement.indirection;
    json["indirect"] = {{"dim", dim}, {"stride", stride}, {"limit", bound}, {"skip", skips}};
  }
  if (statement.in_float32) json["float32"] = true;
  if (statement.is_activation) json["activation"] = true;
  if (statement.continues) json["continues"] = true;
  if (statement.core != 0) json["core"] = statement.core;
  if (statement.phase != 0) json["phase"] = statement.phase;
  return with_source(std::move(json), statement.source);
}

Json remark_json(const Remark& remark) {
  Json json{{"kind", name_of(remark.kind)}, {"detail", remark.detail}, {"message", remark.message}};
  if (remark.is_warning) json["warning"] = true;
  return with_source(std::move(json), remark.source);
}

Json transform_json(const Transform& transform) {
  Json json{{"transform", name_of(transform.kind)},
            {acts_on_buffer(transform.kind) ? "buffer" : "loop", transform.target}};
  if (!transform.with.empty()) json["with"] = transform.with;
  if (const std::string key(amount_key(transform.kind)); !key.empty()) json[key] = transform.amount;
  if (transform.stage != 1) json["stage"] = transform.stage;
  return json;
}

Json nest_json(const LoopKernel& kernel) {
  // The kernel, and then each loop that the walk is inside.
  std::vector<Json> open;
  auto buffer = kernel.buffers.begin();
  const auto begin_scope = [&](Id scope, Json head) {
    for (; buffer != kernel.buffers.end() && buffer->scope == scope; ++buffer)
      head["buffers"].push_back(buffer_json(*buffer, kernel));
    head["body"] = Json::array();
    open.push_back(std::move(head));
  };
  const auto enter = [&](Id id) {
    const Loop& loop = kernel.loops[id];
    begin_scope(
        id,
        with_source({{"loop", loop.name}, {"kind", name_of(loop.kind)}, {"extent", loop.extent}},
                    loop.source));
  };
  const auto visit = [&](Id id) {
    open.back()["body"].push_back(statement_json(kernel.statements[id], kernel));
  };
  const auto leave = [&](Id /*loop*/) {
    open[open.size() - 2]["body"].push_back(std::move(open.back()));
    open.pop_back();
  };
  Json head = with_source({{"name", kernel.name}}, {kernel.file});
  if (kernel.dialect != Dialect::legacy) head["dialect"] = name_of(kernel.dialect);
  begin_scope(kNone, std::move(head));
  walk(kernel, {enter, visit, leave});
  for (const Remark& remark : kernel.remarks) open[0]["remarks"].push_back(remark_json(remark));
  return std::move(open[0]);
}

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

std::string to_json(const Transform& transform) { return one_line(transform_json(transform)); }

void write_members(const LoopCase& loop_case, Json& root) {
  const LoopKernel& kernel = loop_case.kernel;
  root["device"] = {{"arch", name_of(kernel.core)}};
  if (loop_case.timing_seed != 0) root["schedule"] = loop_case.timing_seed;
  if (loop_case.call) root["nki"] = json_of(*loop_case.call);
  root["kernel"] = nest_json(kernel);
  for (const Transform& transform : kernel.transforms)
    root["transforms"].push_back(transform_json(transform));
}

}  // namespace tilecheck::loops
