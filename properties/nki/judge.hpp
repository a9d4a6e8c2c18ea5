#pragma once

#include "backend/nki_tracer.hpp"
#include "properties/engine/world.hpp"
#include "properties/loops/oracles.hpp"

namespace tilecheck {

/// Traces a call, judges its kernel, and compares the outputs with the user's reference. Throws
/// TraceStopped.
Verdict judge_call(const loops::LoopCase& test_case, Backend& backend, const JudgeOptions& options);

/// The verdict on a call that cannot be traced: a finding if the kernel is broken on its arguments,
/// and else a refusal.
Verdict verdict_on(const TraceStopped& stop);

/// Hands over "arg0"... as the kernel finds them, and "out0"... if it has run.
void for_each_tensor(const Verdict& verdict,
                     const std::function<void(const std::string& name, const HostTensor&)>& visit);

/// The case with the trace that the verdict is on, if that is a new one.
Case as_traced(const Case& test_case, const Verdict& verdict);

inline bool is_nki_call(const Case& test_case) {
  return test_case.world() == WorldKind::loops && test_case.loops().call != nullptr;
}

bool is_unjudged(const Verdict& verdict);

/// Calls of users' NKI kernels. They are loop cases with a `call`.
const World& nki_world();

}  // namespace tilecheck
