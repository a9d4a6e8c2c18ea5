#include "cli/output/named_files.hpp"

#include <fmt/format.h>

#include "case/case_file.hpp"
#include "case/limits.hpp"
#include "core/error.hpp"
#include "core/files.hpp"

namespace tilecheck::cli {

void refuse_to_overwrite(const char* option, const std::string& path) {
  throw InvalidInput(option, path + " exists, and is left as it is; choose another name");
}

void write_or_refuse(const char* option, const std::string& path, std::string_view bytes) {
  if (!write_new_file(path, bytes)) refuse_to_overwrite(option, path);
}

std::string case_file_text(const char* option, const Case& test_case) {
  std::string text = to_json(test_case);
  if (std::ssize(text) > limits::kFileBytes) {
    throw InvalidInput(option, fmt::format("a case file holds at most {} MiB, and lists the values "
                                           "of .npy files; give smaller or random tensors",
                                           limits::kFileBytes >> 20));
  }
  return text;
}

}  // namespace tilecheck::cli
