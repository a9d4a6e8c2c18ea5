#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>

#include "core/error.hpp"
#include "core/host_tensor.hpp"

namespace tilecheck {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

uint64_t unsigned_at(std::string_view bytes, bool big_endian) {
  uint64_t bits = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    bits = bits << 8 | static_cast<unsigned char>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return bits;
}

double half_value(uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  double size = std::ldexp(exponent == 0 ? fraction : fraction + 1024, std::max(exponent, 1) - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return (bits >> 15) != 0 ? -size : size;
}

double element_value(char kind, size_t size, uint64_t bits) {
  if (kind == 'V') return as_float(static_cast<uint32_t>(bits << 16));
  if (kind == 'f' && size == 2) return half_value(bits);
  if (kind == 'f' && size == 4) return as_float(static_cast<uint32_t>(bits));
  if (kind == 'f') return std::bit_cast<double>(bits);
  if (kind != 'i') return static_cast<double>(bits);
  const size_t unused = 64 - 8 * size;
  return static_cast<double>(static_cast<int64_t>(bits << unused) >> unused);
}

/// The header's text after "'key':".
std::string_view field(std::string_view header, std::string_view key, const std::string& place) {
  const size_t start = header.find_first_not_of(' ', header.find(':', header.find(key)) + 1);
  if (header.find(key) == std::string_view::npos || start == std::string_view::npos) {
    throw InvalidInput(place, fmt::format("the .npy header has no {}", key));
  }
  return header.substr(start);
}

Shape parse_shape(std::string_view text, const std::string& place) {
  Shape shape;
  text = text.substr(0, text.find(')'));
  for (size_t at = 0; (at = text.find_first_not_of("(, ", at)) != std::string_view::npos;) {
    int64_t extent = 0;
    const auto [end, error] = std::from_chars(text.data() + at, text.data() + text.size(), extent);
    if (error != std::errc{} || extent < 0 || extent > kSaturated) {
      throw InvalidInput(place, "the .npy header has a bad shape");
    }
    shape.push_back(extent);
    at = static_cast<size_t>(end - text.data());
  }
  return shape;
}

size_t column_major_position(int64_t position, const Shape& shape) {
  const Ints coordinates = coordinates_of(position, shape);
  int64_t stored = 0;
  for (size_t axis = shape.size(); axis-- > 0;) stored = stored * shape[axis] + coordinates[axis];
  return static_cast<size_t>(stored);
}

}  // namespace

NpyArray parse_npy(std::string_view bytes, const std::string& place) {
  if (!bytes.starts_with(kMagic) || bytes.size() < 12) throw InvalidInput(place, "not a .npy file");
  const size_t length_bytes = bytes[6] == 1 ? 2 : 4;
  const size_t header_bytes = unsigned_at(bytes.substr(8, length_bytes), false);
  const std::string_view header = bytes.substr(8 + length_bytes, header_bytes);
  const std::string_view body = bytes.substr(8 + length_bytes + header.size());

  const std::string_view type = field(header, "descr", place).substr(1, 4);
  // NumPy has no code for the bfloat16 of ml_dtypes, and saves it as two raw bytes: V2.
  constexpr std::string_view kKnown = " f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8 b1 V2 ";
  if (type.size() < 4 || type[3] != '\'' ||
      kKnown.find(fmt::format(" {} ", type.substr(1, 2))) == std::string_view::npos) {
    throw InvalidInput(place, "the array must hold floats, integers or booleans");
  }
  const auto size = static_cast<size_t>(type[2] - '0');
  const bool column_major = field(header, "fortran_order", place).starts_with("True");
  NpyArray array{parse_shape(field(header, "shape", place), place), {}};
  const int64_t count = element_count(array.shape);
  if (saturating_multiply(count, static_cast<int64_t>(size)) != std::ssize(body)) {
    throw InvalidInput(place, fmt::format("{} bytes of data do not fill the shape {}", body.size(),
                                          to_text(array.shape)));
  }
  array.values.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    const size_t stored = column_major ? column_major_position(i, array.shape) : i;
    const uint64_t bits = unsigned_at(body.substr(stored * size, size), type[0] == '>');
    array.values.push_back(element_value(type[1], size, bits));
  }
  return array;
}

std::string to_npy(const HostTensor& tensor) {
  std::string_view type = "<f4";
  if (tensor.dtype == DType::int32) type = "<i4";
  if (tensor.dtype == DType::uint32) type = "<u4";
  if (tensor.dtype == DType::uint16) type = "<u2";
  if (tensor.dtype == DType::uint8) type = "|u1";
  if (tensor.dtype == DType::int8) type = "|i1";
  std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", type,
                  fmt::join(tensor.shape, ", "), tensor.shape.size() == 1 ? "," : "");
  header.append(63 - (header.size() + 10) % 64, ' ') += '\n';

  std::string bytes(kMagic);
  bytes += {1, 0, static_cast<char>(header.size() & 255), static_cast<char>(header.size() >> 8)};
  bytes += header;
  const auto size = static_cast<size_t>(type[2] - '0');
  size_t at = bytes.size();
  bytes.resize(at + tensor.words.size() * size);
  for (const uint32_t word : tensor.words) {
    std::memcpy(&bytes[at], &word, size);
    at += size;
  }
  return bytes;
}

}  // namespace tilecheck
