// The vendor's compiler brings this header. Replayed Tensix instructions do nothing in a skeleton.

#pragma once

namespace lltt {

enum ExecBool : bool { NoExec, Exec };

template <ExecBool = NoExec>
void record(unsigned, unsigned) {}
inline void replay(unsigned, unsigned) {}
constexpr uint32_t replay_insn(unsigned, unsigned) { return 0; }

}  // namespace lltt
