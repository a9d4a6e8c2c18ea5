#include "case/signature.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <charconv>
#include <set>
#include <sstream>

#include "case/rows.hpp"

namespace tilecheck {
namespace {

std::vector<OpSignature> command_rows() {
  const Attribute event{"event", AttributeType::name};
  const Attribute trace{"trace", AttributeType::name};

  const auto as_asked = [](const Step& step, InputTypes) { return std::vector<Shape>{step.shape}; };
  // clang-format off
  std::vector<OpSignature> commands{
    {.op = Op::input, .name = "input", .shape = Takes::required, .dtype = Takes::optional, .layout = Takes::optional, .shapes = as_asked},
    {.op = Op::write, .name = "write"},
    {.op = Op::read, .name = "read", .inputs = {{"x"}}},
    {.op = Op::deallocate, .name = "deallocate", .inputs = {{"x"}}, .takes_a_list = true, .results = {}},
    {.op = Op::record_event, .name = "record_event", .attributes = {event}, .results = {}},
    {.op = Op::wait_for_event, .name = "wait_for_event", .attributes = {event}, .results = {}},
    {.op = Op::begin_trace, .name = "begin_trace", .attributes = {trace}, .results = {}},
    {.op = Op::end_trace, .name = "end_trace", .attributes = {trace}, .results = {}},
    {.op = Op::execute_trace, .name = "execute_trace", .attributes = {trace}, .results = {}},
  };
  // clang-format on
  for (OpSignature& command : commands) command.runs_a_program = false;
  return commands;
}

bool is_identifier(const std::string& text) {
  return !text.empty() && std::ssize(text) <= limits::kNameBytes &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
}

bool is_declarable(const std::string& text) {
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-';
  };
  return !text.empty() && std::ssize(text) <= limits::kNameBytes &&
         std::ranges::all_of(text, is_allowed);
}

void check_row(const OpSignature& row, Names taken) {
  const auto require = [&](bool holds, const std::string& cause) {
    if (!holds) throw InvalidInput("the op " + in_quotes(row.name), cause);
  };
  require(row.declaration ? is_declarable(row.name) : is_identifier(row.name),
          row.declaration ? "a name has only letters, digits, _, . and -"
                          : "a name has only small letters, digits and _");
  require(std::ssize(taken) < limits::kOps, "there are too many ops");
  require(std::ranges::count(taken, row.name) == 0, "there is one of that name already");
  require(!row.runs_a_program || (row.shapes && row.least_inputs() > 0),
          "it needs an input, and a rule for its results' shapes");
  std::set<std::string> keys{"op",    "in",    "out",    "into", "queue",  "note",
                             "shape", "dtype", "layout", "tile", "memory", "data"};
  for (const Attribute& attribute : row.attributes) {
    require(is_identifier(attribute.key) && keys.insert(attribute.key).second,
            in_quotes(attribute.key) + " is taken, or is no name for an attribute");
    require(attribute.least <= attribute.most, in_quotes(attribute.key) + " has an empty range");
  }
}

struct Registry {
  /// Both by Op. A row stays where it is when more are added.
  std::vector<std::unique_ptr<const OpSignature>> rows{static_cast<size_t>(Op::ge) + 1};
  std::vector<std::string_view> names{rows.size()};
  std::vector<Op> device_ops;
  size_t built_in_count = 0;

  Registry() {
    // Spans of these stay valid.
    names.reserve(limits::kOps);
    device_ops.reserve(limits::kOps);
    for (const auto table : {command_rows, rows::movement_rows, rows::arithmetic_rows}) {
      for (OpSignature& row : table()) {
        row.is_built_in = true;
        add(std::move(row));
      }
    }
    built_in_count = device_ops.size();
    invariant(std::ranges::count(names, "") == 0, "every member of Op has a row");
  }

  Op add(OpSignature row) {
    check_row(row, names);
    const Op op = row.op.emplace(row.op.value_or(static_cast<Op>(rows.size())));
    const auto number = static_cast<size_t>(op);
    if (row.family.empty()) row.family = row.name;
    if (row.runs_a_program) device_ops.push_back(op);
    rows.resize(std::max(rows.size(), number + 1));
    names.resize(rows.size());
    rows[number] = std::make_unique<const OpSignature>(std::move(row));
    names[number] = rows[number]->name;
    return op;
  }
};

Registry& registry() {
  static Registry instance;
  return instance;
}

}  // namespace

Dims::Dims(std::string_view text) : has_leading(text.starts_with("...")) {
  std::istringstream words(std::string(text.substr(has_leading ? 3 : 0)));
  for (std::string word; words >> word;) names.push_back(word);
}

std::optional<int64_t> Extents::find(const std::string& name) const {
  if (int64_t number = 0;
      std::from_chars(name.data(), name.data() + name.size(), number).ec == std::errc{})
    return number;
  const auto found = named_.find(name);
  return found == named_.end() ? std::nullopt : std::optional(found->second);
}

bool Extents::bind(const Dims& dims, const Shape& shape) {
  const int64_t extra = rank_of(shape) - std::ssize(dims.names);
  if (extra < 0 || (extra > 0 && !dims.has_leading)) return false;
  if (dims.has_leading) {
    const Shape front(shape.begin(), shape.begin() + extra);
    if (leading_.value_or(front) != front) return false;
    leading_ = front;
  }
  for (size_t i = 0; i < dims.names.size(); ++i) {
    const int64_t extent = shape[extra + i];
    if (find(dims.names[i]).value_or(extent) != extent) return false;
    named_[dims.names[i]] = extent;
  }
  return true;
}

size_t OpSignature::index_of(std::string_view key) const {
  return std::ranges::find(attributes, key, &Attribute::key) - attributes.begin();
}

bool OpSignature::has_indices() const {
  return std::ranges::count(results, Role::indices) > 0 ||
         std::ranges::count(inputs, Role::indices, &Input::role) > 0;
}

int64_t OpSignature::least_inputs() const {
  return std::ranges::find(inputs, true, &Input::optional) - inputs.begin();
}

int64_t OpSignature::most_inputs() const {
  return takes_a_list ? limits::kInputsPerStep : std::ssize(inputs);
}

const OpSignature& signature_of(Op op) { return *registry().rows[static_cast<size_t>(op)]; }
Op add_op(OpSignature signature) { return registry().add(std::move(signature)); }
Names names_of(Op /*tag*/) { return registry().names; }
std::string_view family_of(Op op) { return signature_of(op).family; }
bool is_device_op(Op op) { return signature_of(op).runs_a_program; }
const std::vector<Op>& device_ops() { return registry().device_ops; }

std::span<const Op> built_in_ops() {
  return std::span(device_ops()).first(registry().built_in_count);
}

std::vector<Op> ops_called(std::string_view name) {
  std::vector<Op> ops = device_ops();
  std::erase_if(ops, [](Op op) { return signature_of(op).declaration != nullptr; });
  std::erase_if(ops, [&](Op op) { return name_of(op) != name && family_of(op) != name; });
  invariant(!ops.empty(), "a table names only ops and families that there are");
  return ops;
}

void require_entry(Op op, bool has_one, const char* what) {
  if (!has_one && signature_of(op).is_built_in)
    throw HarnessError(fmt::format("the op {} has no {}", name_of(op), what));
}

}  // namespace tilecheck
