#pragma once

#include <bitset>
#include <cstdint>
#include <span>
#include <string_view>

#include "core/names.hpp"

namespace tilecheck {

/// Planted mistakes that test the harness. One that is a line long is switched at the place
/// where it would be made. The others are variants of their ops, in faults/variants.
enum class Fault : uint8_t {
  reshard_dram_stride,
  height_reshard_local_pitch,
  slice_row_stride,
  read_staged_for_l1,
  write_ignores_row_offset,
  uneven_last_shard,
  idle_cores_write,
  shards_by_bounding_box,
  reshard_cores_from_origin,
  cb_sized_for_output,
  shard_row_rounded,
  cb_holds_whole_row,
  hidden_page_rounding,
  reserve_by_data_pages,
  reshape_counts_input_tiles,
  leftover_blocks_dropped,
  sum_includes_padding,
  matmul_includes_padding,
  layer_norm_padded_count,
  repeat_padded_width,
  concat_width_is_dim_3,
  concat_appends_shards,
  repeat_interleave_needs_rank_2,
  pad_front_from_wrong_dim,
  slice_ignores_width_start,
  repeat_interleave_via_bfloat16,
  transpose_int32_as_float,
  one_element_operand_bfloat16,
  pad_fill_packed_bfloat16,
  bilinear_unchecked_channels,
  cache_key_volume,
  cache_key_without_shape,
  concat_stale_address,
  where_stale_strides,
  repeated_operand_cached,
  scratch_reused_in_flight,
  signal_before_barrier,
  shared_scratch,
  trace_temporaries_freed,
  inner_op_on_default_queue,
  repeat_interleave_on_host,
  untilize_odd_row_on_host,
  repeat_args_per_copy,
  scalar_via_host_tensor,
  reshape_on_one_core,
  scalar_in_cache_key,
  lost_loop_war,
  wait_deleted_with_instruction,
  copy_aliases_source,
  too_few_buffer_copies,
  split_drops_tail,
  stale_accumulator,
  psum_reads_chained,
  fuse_ignores_anti,
  psum_counted_in_bytes,
  untilize_wide_integers,
  concat_rank_7_tiles,
  concat_batched_padded_rows,
  unary_col_major_block_floats,
  dram_heights_to_l1_widths,
  permute_to_short_sharded_rows,
  matmul_col_major_heights,
  slice_step_on_tall_tiles,
  bilinear_odd_columns,
  typecast_key_without_dtype,
  slice_wide_float32_rows,
  shard_rows_of_16_bytes,
};
Names names_of(Fault tag);

struct FaultInfo {
  Fault fault;
  std::string_view name;
  std::string_view fault_class;
  /// The public report that it is modelled on, if there is one.
  std::string_view report;
  std::string_view summary;

  /// It needs three or more conditions at once, and no search was tuned on it.
  bool is_deep() const { return fault_class == "deep"; }
};

std::span<const FaultInfo> all_faults();

class Faults {
 public:
  Faults() = default;
  explicit Faults(Fault fault) { add(fault); }

  void add(Fault fault) { on_.set(static_cast<size_t>(fault)); }
  bool any() const { return on_.any(); }
  bool has(Fault fault) const { return on_[static_cast<size_t>(fault)]; }

 private:
  std::bitset<128> on_;
};

}  // namespace tilecheck
