#pragma once

#include <optional>
#include <span>

#include "properties/engine/judge.hpp"

/// What the targets whose inputs are case files share. `--fault=NAME` switches a planted fault on,
/// and `--known=SIGNATURE` passes over a finding.
namespace tilecheck::fuzz {

/// Nothing if the bytes are no valid case.
std::optional<Case> case_in(const uint8_t* data, size_t size);

/// Gives the length of the text, or 0, which libFuzzer takes for no mutation, if it does not fit.
size_t put_case(const Case& test_case, uint8_t* data, size_t room, bool is_valid = true);

/// Runs the case on the simulator and tells libFuzzer its features. A new finding ends the process
/// with the lines that `tilecheck fuzz` reads.
void run_case(const Case& test_case, std::span<const Twin> twins = {});

}  // namespace tilecheck::fuzz
