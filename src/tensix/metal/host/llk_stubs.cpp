#include "tensix/metal/host/llk_stubs.hpp"

#include <fmt/format.h>

#include <cctype>
#include <set>

#include "core/files.hpp"
#include "tensix/metal/host/toolchain.hpp"

namespace tilecheck::metal {
namespace {

namespace fs = std::filesystem;

/// The names that follow `before` and are followed by a parenthesis.
void add_names(std::string_view text, std::string_view before, std::string_view prefix,
               std::set<std::string>& names) {
  const std::string start = std::string(before) + std::string(prefix);
  for (size_t at = 0; (at = text.find(start, at)) != std::string::npos;) {
    const size_t first = at + before.size();
    for (at = first; at < text.size() && (std::isalnum(text[at]) != 0 || text[at] == '_');) ++at;
    if (text.substr(at, 1) == "(") names.emplace(text.substr(first, at - first));
  }
}

void add_functions(std::string_view text, std::set<std::string>& names) {
  for (const char* before : {"void ", "void\n"}) {
    for (const char* prefix : {"llk_", "_llk_"}) add_names(text, before, prefix, names);
  }
}

/// The compute API names some of these outside any thread's macro.
std::string enums_in(const std::string& text) {
  std::string enums;
  for (size_t at = 0; (at = text.find("\nenum class ", at)) != std::string::npos; ++at)
    enums += text.substr(at, text.find("};", at) + 2 - at);
  return enums + "\n";
}

/// These hold types and tables, and no instructions.
bool is_kept(const std::string& name) {
  return std::set<std::string>{"llk_defs.h",
                               "llk_param_structs.h",
                               "llk_operands.h",
                               "llk_outputs.h",
                               "llk_sfpu_types.h",
                               "llk_assert.h",
                               "llk_fast_untilize_common.h"}
      .contains(name);
}

}  // namespace

void write_llk_stubs(const fs::path& root, const std::string& arch, const fs::path& runtime) {
  const fs::path metal = root / "tt_metal/hw/ckernels" / arch / "metal";
  const fs::path library = root / "tt_metal/tt-llk" / ("tt_llk_" + arch);
  std::set<std::string> functions;
  std::set<std::string> macros;
  std::string notes = "#include \"../llk_calls.hpp\"\n";
  for (const fs::path& folder : {metal / "llk_api", metal / "llk_api/llk_sfpu", metal / "llk_io",
                                 library / "llk_lib", library / "common/inc"}) {
    for (const auto& file : fs::recursive_directory_iterator(folder)) {
      const fs::path name = file.path().lexically_relative(folder);
      const bool is_plain =
          folder.filename() == "inc" && name.string().find("sfpu") == std::string::npos;
      if (!file.is_regular_file() || is_plain || is_kept(name.filename())) continue;
      const std::string text = read_whole(file);
      add_functions(text, functions);
      add_names(text, "#define ", "SFPU_", macros);
      replace_file(runtime / "llk" / name, "");
      if (folder.filename() == "llk_lib" && !name.has_parent_path()) notes += enums_in(text);
    }
  }

  std::set<std::string> modelled;
  for (const char* file : {"unpack.hpp", "math.hpp", "pack.hpp"})
    add_functions(read_whole(runtime / file), modelled);
  for (const std::string& name : functions) {
    if (modelled.contains(name)) continue;
    notes += fmt::format("#define TILECHECK_AT_{} , TILECHECK_NOTE,\n", name);
    notes += fmt::format(
        "template <auto...> void {0}(auto&&...) {{ ::tilecheck::metal::note(\"{0}\"); }}\n", name);
  }
  for (const std::string& name : macros)
    notes += fmt::format("#define {0}(...) tilecheck::metal::note(\"{0}\")\n", name);
  replace_file(runtime / "llk/llk_notes.hpp", notes);
}

}  // namespace tilecheck::metal
