// Raw bytes as an external backend's output: a greeting, then its replies for one small case.
// Whatever is not rejected cleanly must be safe to generate cases for, and to judge.

#include <algorithm>
#include <cstring>

#include "backend/protocol.hpp"
#include "case/case_file.hpp"
#include "properties/engine/judge.hpp"
#include "properties/ops/generate.hpp"

using namespace tilecheck;

namespace {

class Transcript : public Backend {
 public:
  explicit Transcript(std::string_view bytes)
      : rest_(bytes), greeting_(protocol::read_greeting(next_line())) {}

  const Capabilities& capabilities() const override { return greeting_.capabilities; }

  /// Each step has a reply, and its result is then fetched.
  Run run(const Case& test_case, RunOptions /*options*/) override {
    Run run(test_case.plan());
    for (size_t step = 0; step < run.steps.size(); ++step) {
      protocol::Reply reply = protocol::read_reply(next_line(), false);
      if (!reply.results.empty()) run.tensors[step] = reply.results[0];
      if (!reply.refusal) reply = protocol::read_reply(next_line(), true);
      if (reply.refusal) {
        (run.refusal = reply.refusal)->step = step;
        break;
      }
      if (reply.bytes > std::ssize(rest_)) throw InvalidInput("", "the tensor is cut short");
      reply.tensor.words.resize(reply.bytes / 4);
      if (reply.bytes > 0) std::memcpy(reply.tensor.words.data(), rest_.data(), reply.bytes);
      rest_.remove_prefix(reply.bytes);
      run.snapshots[{step, step}] = std::make_shared<const HostTensor>(std::move(reply.tensor));
    }
    return run;
  }

 private:
  std::string next_line() {
    const std::string line(rest_.substr(0, rest_.find('\n')));
    rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
    return line;
  }

  std::string_view rest_;
  protocol::Greeting greeting_;
};

void generate_for(const Capabilities& offer, uint64_t seed) {
  const Scope scope{.dtypes = offer.usable_dtypes(), .max_elements = 64, .backend = offer};
  if (scope.usable_ops().empty()) return;
  Choices choices(seed);
  const Case generated = generate_program(choices, scope);
  invariant(parse_case(to_json(generated)) == generated, "cases for any backend are valid");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // The input's bytes spell "AAAABBBB", so that the seed is plain text.
  static const Case asked = parse_case(R"({"steps": [
    {"op": "input", "out": "x", "shape": [2], "dtype": "float32",
     "data": {"values": [12.078431, 48.564705]}},
    {"op": "relu", "in": ["x"], "out": "y"}]})");
  try {
    Transcript backend({reinterpret_cast<const char*>(data), size});
    generate_for(backend.capabilities(), size);
    judge(asked, backend);
  } catch (const InvalidInput&) {
    return 0;
  }
  return 0;
}
