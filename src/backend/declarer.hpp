#pragma once

#include "backend/choice.hpp"
#include "case/json.hpp"

namespace tilecheck {

/// What the Python side says beside its declarations.
struct LoadedOps {
  /// One of the files imports ttnn.
  bool uses_ttnn = false;
  /// Puts an internal request to it, with the bytes that follow that.
  std::function<JsonDocument(const Json& request, const std::string& bytes)> ask{};
};

/// Runs the files of --ops, and adds a row for each op that they declare, and for TT-NN's own if
/// `with_catalogue`. Call it before any thread starts. Throws DeclarationMistake or HarnessError.
LoadedOps load_declarations(const BackendChoice& choice, bool with_catalogue);

/// Puts one of the internal requests of tilecheck/_declarer.py to the process that declared `op`.
JsonDocument ask_declarer(Op op, const Json& request);

}  // namespace tilecheck
