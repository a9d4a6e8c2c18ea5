// The other end is tilecheck/_declarer.py. Their messages are internal.
#include "backend/declarer.hpp"

#include <fmt/format.h>
#include <cstring>
#include <mutex>
#include <nlohmann/json.hpp>

#include "case/case_file.hpp"
#include "case/declaration.hpp"
#include "case/rules.hpp"
#include "core/child_process.hpp"

namespace tilecheck {
namespace {

constexpr double kSecondsForAReference = 300;
constexpr size_t kMostShapesKept = 1 << 16;

/// A reply, and the float64 values after it.
struct DeclarerReply {
  JsonDocument document;
  std::string bytes;
  size_t taken = 0;

  JsonNode root() const { return document.root("the declarations"); }

  std::vector<double> take(int64_t count) {
    std::vector<double> values(count);
    if (8 * values.size() > bytes.size() - taken)
      throw HarnessError("a reference's values are cut short");
    if (count > 0) std::memcpy(values.data(), bytes.data() + taken, 8 * values.size());
    taken += 8 * values.size();
    return values;
  }

  std::vector<MeasuredResult> results() {
    return root()["results"].map([&](const JsonNode& node) {
      MeasuredResult result{node["shape"].map(&JsonNode::integer), node["integer"].boolean()};
      const int64_t count = element_count(result.shape);
      result.values = take(count);
      if (!node["sampled"].boolean()) return result;
      result.scatter = take(count);
      result.lean = take(count);
      return result;
    });
  }
};

/// `tensors` are the call's inputs, and then any results.
template <class Tensors>
Json call_request(const char* kind, const Step& step, const Tensors& tensors) {
  std::vector<Shape> inputs(step.in.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = tensors[i]->shape;
  const DeclaredCall call = nearest_call(step, inputs);
  Json request{{"request", kind},
               {"op", name_of(step.op)},
               {"numbers", call.numbers},
               {"inputs", inputs.size()}};
  for (const auto& [key, value] : call.arguments) request["arguments"][key] = Json::parse(value);
  for (const auto* tensor : tensors)
    request["tensors"].push_back({{"shape", tensor->shape}, {"dtype", name_of(tensor->dtype)}});
  return request;
}

std::string words_of(HostTensors tensors) {
  std::string bytes;
  for (const HostTensor* tensor : tensors)
    bytes.append(reinterpret_cast<const char*>(tensor->words.data()), 4 * tensor->words.size());
  return bytes;
}

class PythonDeclarer : public Declarer {
 public:
  explicit PythonDeclarer(std::unique_ptr<ChildProcess> child) : child_(std::move(child)) {}

  std::vector<Shape> result_shapes(const Step& step, InputTypes inputs) override {
    const Json request = call_request("shapes", step, inputs);
    const std::scoped_lock lock(shapes_mutex_);
    if (shapes_.size() > kMostShapesKept) shapes_.clear();
    const std::string key = request.dump();
    if (!shapes_.contains(key)) shapes_.emplace(key, ask(request).document);
    const JsonNode reply = shapes_.at(key).root("");
    if (reply.has("rejected")) reject("", "{}", reply["rejected"].text());
    return reply["shapes"].map([](const JsonNode& shape) { return shape.map(&JsonNode::integer); });
  }

  std::optional<Measurement> measure(const Step& step, HostTensors inputs,
                                     Rounding rounding) override {
    Json request = call_request("measure", step, inputs);
    request.update({{"unit", rounding.unit}, {"samples", rounding.samples}});
    DeclarerReply reply = ask(request, words_of(inputs));
    const JsonNode root = reply.root();
    if (root.has("rejected")) return std::nullopt;
    const JsonNode stated = root["accuracy"];
    return Measurement{
        .results = reply.results(),
        .accuracy = {stated["roundings"].number(), stated["ulps"].number(), stated["rtol"].number(),
                     stated["atol"].number(), stated["in_bfloat16"].boolean()},
        .products = root["products"].integer(),
        .terms = root["terms"].integer(),
        .only_adds = root["only_adds"].boolean()};
  }

  std::vector<bool> allows(const Step& step, HostTensors inputs, HostTensors results) override {
    std::vector<const HostTensor*> all(inputs.begin(), inputs.end());
    all.insert(all.end(), results.begin(), results.end());
    const DeclarerReply reply = ask(call_request("allows", step, all), words_of(all));
    if (reply.root().has("rejected")) return std::vector<bool>(results.size());
    return reply.root()["allowed"].map(&JsonNode::boolean);
  }

  std::vector<MeasuredResult> golden(const Step& step, HostTensors inputs) override {
    if (is_recorded(step.op)) return {};
    return ask(call_request("golden", step, inputs), words_of(inputs)).results();
  }

  std::vector<NamedExtent> extents(const Step& step, InputTypes inputs) override {
    return ask_unless_rejected(call_request("extents", step, inputs))
        .root()["extents"]
        .map([](const JsonNode& pair) {
          return NamedExtent{pair.item(0).text(), pair.item(1).integer()};
        });
  }

  FittedCall fitted(const Step& step, InputTypes inputs,
                    const std::optional<NamedExtent>& change) override {
    Json request = call_request("resize", step, inputs);
    if (change) request["extent"] = Json::array({change->name, change->value});
    const JsonDocument reply = parse_json(ask_unless_rejected(request).bytes, "the declarations");
    const JsonNode root = reply.root("");
    FittedCall call;
    for (const std::string& key : root["arguments"].keys())
      call.arguments.emplace_back(key, root["arguments"][key].dump());
    for (size_t i = 0; i < inputs.size(); ++i) {
      call.shapes.push_back(root["shapes"].item(i).map(&JsonNode::integer));
      call.data.push_back(read_data(root["data"].item(i), {}, call.shapes[i]));
    }
    return call;
  }

  DeclarerReply ask(Json request, const std::string& bytes = "") {
    const std::scoped_lock lock(child_mutex_);
    request["bytes"] = bytes.size();
    try {
      child_->allow(kSecondsForAReference);
      child_->write(one_line(request) + "\n" + bytes);
      DeclarerReply reply{parse_json_line(child_->read_line())};
      reply.bytes = child_->read(reply.root()["bytes"].integer());
      if (reply.root().has("mistake")) throw DeclarationMistake(reply.root()["mistake"].text());
      if (reply.root().has("error")) throw HarnessError(reply.root()["error"].text());
      return reply;
    } catch (const ChildLost& lost) {
      child_->end(lost.cause == ChildLost::Cause::ended ? 1 : 0);
      throw HarnessError(fmt::format(
          "the Python process with the declarations {}{}\n{}",
          lost.cause == ChildLost::Cause::silent ? "gave no answer" : "ended",
          request.contains("op") ? " in the reference of " + request["op"].get<std::string>() : "",
          child_->last_errors()));
    }
  }

 private:
  DeclarerReply ask_unless_rejected(const Json& request) {
    DeclarerReply reply = ask(request);
    if (reply.root().has("rejected")) reject("", "{}", reply.root()["rejected"].text());
    return reply;
  }

  std::mutex child_mutex_;
  std::unique_ptr<ChildProcess> child_;
  std::mutex shapes_mutex_;
  std::map<std::string, JsonDocument> shapes_;
};

}  // namespace

LoadedOps load_declarations(const BackendChoice& choice, bool with_catalogue) {
  const auto declarer = std::make_shared<PythonDeclarer>(
      choice.peers.empty() ? std::make_unique<ChildProcess>(python_command(choice, "_declarer"))
                           : std::make_unique<ChildProcess>(choice.peers.at(0)));
  const DeclarerReply reply = declarer->ask(
      {{"request", "load"}, {"files", choice.op_files}, {"catalogue", with_catalogue}});
  // The list may be longer than a line can be.
  const JsonDocument list = parse_json(reply.bytes, "the declarations");
  const JsonNode ops = list.root("")["ops"];
  for (size_t i = 0; i < ops.size(); ++i) add_declared_op(ops.item(i), declarer);
  if (with_catalogue) judge_recorded_calls_by(declarer);
  return {reply.root()["uses_ttnn"].boolean(),
          [declarer](const Json& request, const std::string& bytes) {
            return parse_json(declarer->ask(request, bytes).bytes, "the declarations");
          }};
}

JsonDocument ask_declarer(Op op, const Json& request) {
  const std::string bytes =
      dynamic_cast<PythonDeclarer&>(*declaration_of(op)->declarer).ask(request).bytes;
  return parse_json(bytes, "the declarations");
}

}  // namespace tilecheck
