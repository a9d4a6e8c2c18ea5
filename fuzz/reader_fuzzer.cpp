// Raw bytes for the case reader. They must be rejected cleanly, or give a case that survives being
// written and read again and whose sizes can be worked out.

#include "case/case_file.hpp"
#include "case/validate.hpp"
#include "core/host_tensor.hpp"
#include "tensix/tensor/tensor_spec.hpp"

using namespace tilecheck;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  Case test_case;
  try {
    if (bytes.starts_with("\x93")) parse_npy(bytes, "input");
    test_case = parse_case(bytes);
  } catch (const InvalidInput&) {
    return 0;
  }
  invariant(parse_case(to_json(test_case)) == test_case, "a case reads back as it was written");
  if (test_case.world() != WorldKind::ops) return 0;
  const Plan& plan = test_case.plan();
  workload_of(test_case.ops(), plan);
  for (const PlannedTensor& tensor : plan.tensors) {
    const TensorSizes sizes = TensorSpec(tensor.type, plan.chip).sizes();
    invariant(sizes.num_pages <= sizes.num_device_pages, "every page has a slot");
  }
  return 0;
}
