#include "ref/loops/storage.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "core/vectorised.hpp"

namespace tilecheck::ref {
namespace {

using namespace loops;

std::vector<bool> buffers_kept_as_bytes(const LoopKernel& kernel) {
  std::vector<std::vector<Id>> copies(kernel.buffers.size());
  std::vector<Id> due;
  for (const Statement& statement : kernel.statements) {
    std::vector<const Access*> accesses = statement.reads();
    accesses.push_back(&statement.dst);
    for (const Access* access : accesses) {
      if (access->type) due.push_back(access->buffer);
    }
    if (!kernel.copies_bits(statement)) continue;
    copies[accesses[0]->buffer].push_back(statement.dst.buffer);
    copies[statement.dst.buffer].push_back(accesses[0]->buffer);
  }
  std::vector<bool> is_bytes(kernel.buffers.size());
  while (!due.empty()) {
    const Id buffer = due.back();
    due.pop_back();
    if (!is_bytes[buffer]) due.insert(due.end(), copies[buffer].begin(), copies[buffer].end());
    is_bytes[buffer] = true;
  }
  return is_bytes;
}

Ints places_of_bytes(const Ints& elements, Type type) {
  const int64_t size = bytes_of(type);
  Ints places(elements.size() * size);
  for (size_t i = 0; i < elements.size(); ++i)
    std::iota(&places[i * size], &places[i * size] + size, elements[i] * size);
  return places;
}

Values bytes_from(const Values& stored, Type type) {
  const int64_t size = bytes_of(type);
  Values bytes(stored.size() * size);
  for (size_t i = 0; i < stored.size(); ++i) {
    const uint32_t bits = is_undefined(stored[i]) ? 0 : bits_of(type, stored[i]);
    for (int64_t byte = 0; byte < size; ++byte)
      bytes[i * size + byte] = is_undefined(stored[i]) ? stored[i] : bits >> 8 * byte & 255U;
  }
  return bytes;
}

Values values_from(const Values& bytes, Type type) {
  const int64_t size = bytes_of(type);
  Values values(bytes.size() / size);
  for (size_t i = 0; i < values.size(); ++i) {
    const auto own = std::span(bytes).subspan(i * size, size);
    const auto undefined = std::ranges::find_if(own, is_undefined);
    uint32_t bits = 0;
    for (int64_t byte = 0; undefined == own.end() && byte < size; ++byte)
      bits |= static_cast<uint32_t>(own[byte]) << 8 * byte;
    values[i] = undefined == own.end() ? value_of_bits(type, bits) : *undefined;
  }
  return values;
}

}  // namespace

bool has_undefined(const Values& values) {
  return vectorised([all = std::span(values)] {
    int64_t count = 0;
    for (const double value : all) count += is_undefined(value) ? 1 : 0;
    return count > 0;
  });
}

void replace_unwritten(Values& values, double replacement) {
  vectorised([all = std::span(values), replacement] {
    for (double& value : all) value = is_unwritten(value) ? replacement : value;
  });
}

Storage::Storage(const LoopKernel& kernel, const Interpretation& how)
    : kernel_(kernel),
      how_(how),
      is_bytes_(buffers_kept_as_bytes(kernel)),
      accesses_(kernel.buffers.size()) {
  for (const Statement& statement : kernel.statements) {
    accesses_[statement.dst.buffer] += kernel.trips(statement.loop);
    for (const Access* access : statement.reads())
      accesses_[access->buffer] += kernel.trips(statement.loop);
  }
  for (Id id = 0; id < std::ssize(kernel.buffers); ++id) {
    const Buffer& buffer = kernel.buffers[id];
    if (!buffer.data) continue;
    const HostTensor host = host_values(buffer);
    Values values(host.words.size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = stored_value(buffer.type, host.value(i));
    arrays_[{id, 0}].cells = is_bytes_[id] ? bytes_from(values, buffer.type) : std::move(values);
  }
}

Storage::Array& Storage::array_of(Id id, const LoopValues& loops) {
  const Buffer& buffer = kernel_.buffers[id];
  const auto [entry, is_new] =
      arrays_.try_emplace({id, trip_through(kernel_, buffer.scope, loops)});
  if (is_new) {
    const int64_t cells = element_count(buffer.shape) * (is_bytes_[id] ? bytes_of(buffer.type) : 1);
    entry->second = {Values(cells, kUnwritten), accesses_[id] / kernel_.trips(buffer.scope)};
  }
  return entry->second;
}

void Storage::count_access(Id id, const LoopValues& loops) {
  const Buffer& buffer = kernel_.buffers[id];
  if (!buffer.is_argument() && --array_of(id, loops).accesses_left == 0)
    arrays_.erase({id, trip_through(kernel_, buffer.scope, loops)});
}

Values Storage::peek(Instance instance, const LoopValues& loops, const Access& access,
                     const Ints& elements, bool as_bits) {
  const Values& cells = array_of(access.buffer, loops).cells;
  const auto at = [&](const Ints& places) {
    for (Watcher* watcher : how_.watchers) watcher->reads(instance, access.buffer, places, cells);
    const auto values = std::views::transform(
        places, [from = cells.data()](int64_t place) -> const double& { return from[place]; });
    return Values(values.begin(), values.end());
  };
  if (!is_bytes_[access.buffer]) return at(elements);
  const Type type = kernel_.type_of(access);
  Values bytes = at(places_of_bytes(elements, type));
  return as_bits ? std::move(bytes) : values_from(bytes, type);
}

Values Storage::read(Instance instance, const LoopValues& loops, const Access& access,
                     const Ints& elements, bool as_bits) {
  Values values = peek(instance, loops, access, elements, as_bits);
  count_access(access.buffer, loops);
  replace_unwritten(values, BlindRead{instance.statement, access.buffer}.value());
  return values;
}

void Storage::convert(Values& values, Type type, bool is_bytes) const {
  const auto each = [&](auto stored) {
    for (double& value : values) value = is_undefined(value) ? value : stored(value);
  };
  if (how_.rounds && type == Type::float32 && !has_undefined(values)) {
    vectorised([all = std::span(values)] {
      for (double& value : all) value = stored_value(Type::float32, value);
    });
  } else if (how_.rounds || is_integer(type)) {
    each([=](double value) { return stored_value(type, value); });
  } else if (is_bytes) {
    each([=](double value) {
      const double nearest = stored_value(type, value);
      const double other = stored_value(type, 2 * value - nearest);
      return std::isfinite(nearest) && std::isfinite(other) ? other : nearest;
    });
  }
}

void Storage::write(Instance instance, const LoopValues& loops, const Access& access,
                    const Ints& elements, Values values, bool as_bits) {
  Values& cells = array_of(access.buffer, loops).cells;
  const auto put = [&](const Ints& places, const Values& given) {
    for (Watcher* watcher : how_.watchers)
      watcher->writes(instance, access.buffer, places, cells, given);
    for (size_t i = 0; i < given.size(); ++i) cells[places[i]] = given[i];
  };
  const Type type = kernel_.type_of(access);
  if (!as_bits) convert(values, type, is_bytes_[access.buffer]);
  if (!is_bytes_[access.buffer]) {
    put(elements, values);
  } else {
    put(places_of_bytes(elements, type), as_bits ? std::move(values) : bytes_from(values, type));
  }
  count_access(access.buffer, loops);
}

KernelValues Storage::arguments() && {
  KernelValues all;
  for (Id id = 0; id < std::ssize(kernel_.buffers); ++id) {
    const Buffer& buffer = kernel_.buffers[id];
    if (!buffer.is_argument()) continue;
    Values& cells = array_of(id, {}).cells;
    all[id] = is_bytes_[id] ? values_from(cells, buffer.type) : std::move(cells);
  }
  return all;
}

}  // namespace tilecheck::ref
