#pragma once

#include <string>
#include <vector>

#include "case/op.hpp"

namespace tilecheck {

/// The ops that one word of --op stands for: an op with its other forms, a family, or a pattern
/// with
/// * and ?. Throws InvalidInput if there is none.
std::vector<Op> ops_meant_by(const std::string& word);
/// The same for all the words. With none, it gives the ops that the files of --ops declare.
std::vector<Op> ops_meant_by(const std::vector<std::string>& words);
/// Sorted, and with each op's name spelt properly.
std::vector<std::string> proper_op_words(const std::vector<std::string>& words);

}  // namespace tilecheck
