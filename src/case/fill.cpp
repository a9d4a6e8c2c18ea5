#include "case/step.hpp"
#include "core/random.hpp"
#include "core/vectorised.hpp"

namespace tilecheck {
namespace {

// Zeros, ones, infinities, NaN, the largest finite values, the smallest normal, denormals, two
// bfloat16 rounding ties, and the edge of exp's range.
constexpr std::array<uint32_t, 16> kFloatEdges{
    0x00000000, 0x80000000, 0x3f800000, 0xbf800000, 0x7f800000, 0xff800000, 0x7fc00000, 0x7f7f0000,
    0xff7fffff, 0x00800000, 0x00010000, 0x80000001, 0x3f808000, 0x3f818000, 0x42b20000, 0xc2b20000};
constexpr std::array<uint32_t, 16> kIntegerEdges{
    0,     1,      2,      0xffffffff, 0x7f,    0x80,      0xff,       0x100,
    0x101, 0x7fff, 0x8000, 0xffff,     0x10000, 0x1000001, 0x7fffffff, 0x80000000};

double uniform(uint64_t z, double low, double high) {
  return low + static_cast<double>(static_cast<int32_t>(z >> 40)) * 0x1p-24 * (high - low);
}

/// With no branch, so that its loop vectorises.
uint32_t either(bool first, uint32_t a, uint32_t b) { return b ^ ((a ^ b) & -uint32_t{first}); }

template <class Function>
void fill_by_index(HostTensor& tensor, const Function& word_at) {
  for (size_t i = 0; i < tensor.words.size(); ++i) tensor.words[i] = word_at(i);
}

/// Each word is a function of its own word of the seed's stream.
template <class Function>
void fill_from_stream(HostTensor& tensor, uint64_t seed, const Function& word_from) {
  vectorised([words = std::span(tensor.words), seed, word_from] {
    Random random(seed);
    for (uint32_t& word : words) word = word_from(random.next());
  });
}

void fill_random_floats(HostTensor& tensor, const Data& data) {
  const double low = data.low.value_or(-1);
  const double high = data.high.value_or(1);
  // Rounding here keeps `high` out of the range.
  const auto narrow = [to_bfloat16 = tensor.dtype == DType::bfloat16 ? 0xffffU : 0U](double value) {
    const uint32_t word = as_word(static_cast<float>(value));
    return (word + ((0x7fff + (word >> 16 & 1)) & to_bfloat16)) & ~to_bfloat16;
  };
  fill_from_stream(tensor, data.seed, [=, lowest = narrow(low)](uint64_t z) {
    const uint32_t word = narrow(uniform(z, low, high));
    return either(as_float(word) < high, word, lowest);
  });
}

/// Diagonals that run through the last element. So every line along any axis has few terms, a few
/// neighbouring lines have a term at every position, and the very last term always counts.
void fill_sparse(HostTensor& tensor, const Data& data) {
  const auto high = static_cast<float>(data.high.value_or(2));
  const std::array<float, 4> values{high, -high, high / 2, -high / 2};
  const int64_t width = extent_from_end(tensor.shape, 1);
  const int64_t count = std::ssize(tensor.words);
  for (int64_t row_end = count; row_end > 0; row_end -= width) {
    int64_t from_last = 0;
    for (const int64_t back : coordinates_of(count - row_end, tensor.shape)) from_last += back;
    const int64_t skipped = (data.period - from_last % data.period) % data.period;
    for (int64_t i = row_end - 1 - skipped; i >= row_end - width; i -= data.period)
      tensor.words[i] = as_word(values.at(random_word(data.seed, i) % values.size()));
  }
  if (count > 0) tensor.words.back() = as_word(high);
}

void fill_floats(HostTensor& tensor, const Data& data) {
  if (data.values) {
    fill_by_index(tensor, [&](size_t i) { return as_word(static_cast<float>((*data.values)[i])); });
  } else if (data.fill == Fill::iota) {
    fill_by_index(tensor, [](size_t i) { return as_word(static_cast<float>(i)); });
  } else if (data.fill == Fill::edges) {
    fill_from_stream(tensor, data.seed, [](uint64_t z) {
      const auto bits = static_cast<int32_t>(z & 255);
      const uint32_t plain = as_word(static_cast<float>(uniform(z, -8, 8)));
      return either(bits % 16 == 0, kFloatEdges[bits >> 4], either(bits % 16 == 1, z >> 32, plain));
    });
  } else if (data.fill == Fill::sparse) {
    fill_sparse(tensor, data);
  } else {
    fill_random_floats(tensor, data);
  }
}

void fill_integers(HostTensor& tensor, const Data& data) {
  const IntegerRange range = integer_range(tensor.dtype);
  const int64_t low = data.low ? static_cast<int64_t>(*data.low) : range.low;
  const int64_t high = data.high ? static_cast<int64_t>(*data.high) : range.high;
  const auto mask = static_cast<uint32_t>(range.high - range.low - 1);
  if (data.values) {
    fill_by_index(tensor, [&](size_t i) { return static_cast<int64_t>((*data.values)[i]) & mask; });
  } else if (data.fill == Fill::iota) {
    fill_by_index(tensor, [=](size_t i) { return i & mask; });
  } else if (data.fill == Fill::edges) {
    fill_from_stream(tensor, data.seed, [=](uint64_t z) {
      return either(z % 2 == 0, kIntegerEdges[z >> 4 & 15], z >> 32) & mask;
    });
  } else {
    fill_from_stream(tensor, data.seed, [=](uint64_t z) {
      return (low + ((z >> 32) * static_cast<uint64_t>(high - low) >> 32)) & mask;
    });
  }
  if (tensor.dtype != DType::int8) return;
  for (uint32_t& word : tensor.words) word = (word ^ 0x80) - 0x80;
}

HostTensor filled(const Data& data, const Shape& shape, DType dtype) {
  HostTensor tensor{shape, dtype, std::vector<uint32_t>(element_count(shape))};
  if (!data.values && data.fill == Fill::mask) {
    const uint32_t one = is_float(dtype) ? as_word(1) : 1;
    fill_from_stream(tensor, data.seed, [one](uint64_t z) { return either(z >> 63 != 0, one, 0); });
  } else if (is_float(dtype)) {
    fill_floats(tensor, data);
  } else {
    fill_integers(tensor, data);
  }
  return tensor;
}

}  // namespace

HostTensor host_values(const Data& data, const Shape& shape, DType dtype) {
  constexpr int64_t kMostKeptElements = 1 << 16;
  if (data.values || element_count(shape) > kMostKeptElements) return filled(data, shape, dtype);
  // The backend, the oracle and any second run each ask for the same values, so the last are kept.
  thread_local std::array<std::optional<std::pair<Data, HostTensor>>, 4> kept;
  thread_local size_t next = 0;
  for (const auto& entry : kept) {
    if (entry && entry->first == data && entry->second.dtype == dtype &&
        entry->second.shape == shape)
      return entry->second;
  }
  return kept.at(next++ % kept.size()).emplace(data, filled(data, shape, dtype)).second;
}

}  // namespace tilecheck
