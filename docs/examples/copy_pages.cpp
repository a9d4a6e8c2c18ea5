// A Metalium kernel that copies its share of one tensor's pages to another.

#include "api/dataflow/dataflow_api.h"

void kernel_main() {
  constexpr uint32_t page_bytes = get_compile_time_arg_val(0);
  constexpr auto source_args = TensorAccessorArgs<1>();
  constexpr auto target_args = TensorAccessorArgs<source_args.next_compile_time_args_offset()>();
  const auto source = TensorAccessor(source_args, get_arg_val<uint32_t>(0), page_bytes);
  const auto target = TensorAccessor(target_args, get_arg_val<uint32_t>(1), page_bytes);
  const uint32_t first = get_arg_val<uint32_t>(2);
  const uint32_t end = get_arg_val<uint32_t>(3);
  const uint32_t slot = get_write_ptr(0);

  for (uint32_t page = first; page < end; ++page) {
    noc_async_read(source.get_noc_addr(page), slot, page_bytes);
    noc_async_read_barrier();
    noc_async_write(slot, target.get_noc_addr(page), page_bytes);
    noc_async_writes_flushed();
  }
  noc_async_write_barrier();
}
