#include "faults/variants/variants.hpp"

namespace tilecheck {

bool run_faulty_variant(const OpCall& call) {
  using namespace variants;
  static const std::array tables{detours(), wrong_views(), wrong_programs(), deep_faults()};
  for (const std::vector<Variant>& table : tables) {
    for (const auto& [fault, op, applies, run] : table) {
      if (!call.has(fault) || (op != name_of(call.step.op) && op != family_of(call.step.op)) ||
          !applies(call))
        continue;
      run(call);
      return true;
    }
  }
  return false;
}

}  // namespace tilecheck
