#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <string>
#include <vector>

#include "properties/loops/oracles.hpp"
#include "tests/support.hpp"

/// Short ways to write kernels. In all of them ' stands for ".
namespace tilecheck {

using Texts = std::vector<std::string>;

inline std::string buffer(const std::string& name, const std::string& space, const Shape& shape,
                          const std::string& more = "'dtype': 'float32'") {
  return fmt::format("{{'name': '{}', 'space': '{}', 'shape': {}, {}}}", name, space,
                     to_text(shape), more);
}

inline std::string tile(const std::string& name, const Shape& shape = {2, 4}) {
  return buffer(name, "sbuf", shape);
}

/// The input x, which counts up from 0, and the output y.
inline Texts x_and_y(const Shape& x, const Shape& y, const Texts& others = {}) {
  Texts buffers{buffer("x", "hbm", x, "'dtype': 'float32', 'data': {'fill': 'iota'}"),
                buffer("y", "hbm", y, "'dtype': 'float32', 'output': true")};
  buffers.insert(buffers.end(), others.begin(), others.end());
  return buffers;
}

inline std::string op(const std::string& name, const Shape& grid, const std::string& dst,
                      const Texts& src, const std::string& more = "") {
  return fmt::format("{{'op': '{}', 'grid': {}, 'dst': '{}', 'src': [{}]{}{}}}", name,
                     to_text(grid), dst,
                     src.empty() ? "" : fmt::format("'{}'", fmt::join(src, "', '")),
                     more.empty() ? "" : ", ", more);
}

inline std::string loop(const std::string& name, const std::string& kind, int extent,
                        const Texts& body, const Texts& buffers = {}) {
  return fmt::format(
      "{{'loop': '{}', 'kind': '{}', 'extent': {}, 'line': 7, 'buffers': [{}], 'body': [{}]}}",
      name, kind, extent, fmt::join(buffers, ", "), fmt::join(body, ", "));
}

inline Case kernel_case(const Texts& buffers, const Texts& body, const std::string& transforms = "",
                        const std::string& arch = "neuroncore_v2") {
  std::string text = fmt::format(
      "{{'device': {{'arch': '{}'}}, 'kernel': {{'file': 'k.py', 'buffers': [{}], 'body': [{}]}}, "
      "'transforms': [{}]}}",
      arch, fmt::join(buffers, ", "), fmt::join(body, ", "), transforms);
  std::ranges::replace(text, '\'', '"');
  return parse_case(text);
}

inline Texts signatures(const std::vector<Finding>& findings) {
  Texts texts;
  for (const Finding& finding : findings) texts.push_back(finding.signature());
  return texts;
}

/// What the engines left in the buffer at this position.
inline std::vector<double> values_of(const Verdict& verdict, loops::Id id = 1) {
  const HostTensor& tensor = verdict.kernel->run->values.at(id);
  std::vector<double> values(tensor.words.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = tensor.value(i);
  return values;
}

}  // namespace tilecheck
