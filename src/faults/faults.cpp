#include "faults/faults.hpp"

#include <array>

namespace tilecheck {
namespace {

// clang-format off
constexpr auto kFaults = std::to_array<FaultInfo>({
  {Fault::reshard_dram_stride, "reshard-dram-stride", "page-stride", "tt-metal#49590",
   "The width reshard steps through DRAM rows by the pitch that they would have in L1."},
  {Fault::height_reshard_local_pitch, "height-reshard-local-pitch", "page-stride", "tt-metal#12184",
   "The height reshard steps through L1 rows by their DRAM pitch."},
  {Fault::slice_row_stride, "slice-row-stride", "page-stride", "tt-metal#50714",
   "A sharded row-major slice takes the output's row length for the input's."},
  {Fault::read_staged_for_l1, "read-staged-for-l1", "misaligned-transfer", "tt-metal#6197",
   "Reads from DRAM are staged with only the alignment that L1 needs."},
  {Fault::write_ignores_row_offset, "write-ignores-row-offset", "misaligned-transfer", "tt-metal#15602",
   "A write into the middle of a row is staged at an aligned address."},
  {Fault::uneven_last_shard, "uneven-last-shard", "uneven-shard", "tt-metal#12083",
   "The height reshard places a shard by its own height, which is short for the last."},
  {Fault::idle_cores_write, "idle-cores-write", "write-past-output", "tt-metal#57231",
   "sharded_to_interleaved gives work to the cores of a block grid that hold nothing."},
  {Fault::shards_by_bounding_box, "shards-by-bounding-box", "core-mapping", "tt-metal#56176",
   "Shards are laid over the bounding box of a grid of several rectangles."},
  {Fault::reshard_cores_from_origin, "reshard-cores-from-origin", "core-mapping", "tt-metal#56176",
   "The reshard kernels run on cores counted from (0, 0), not on the shards' own."},
  {Fault::cb_sized_for_output, "cb-sized-for-output", "cb-overrun", "tt-metal#42967",
   "matmul sizes both operand buffers by the output's width."},
  {Fault::shard_row_rounded, "shard-row-rounded", "cb-overrun", "tt-metal#19610",
   "The writer rounds a row of an L1 shard up to 16 elements."},
  {Fault::cb_holds_whole_row, "cb-holds-whole-row", "cb-exceeds-l1", "tt-metal#18997",
   "A reduction's buffer is sized for the whole dim."},
  {Fault::hidden_page_rounding, "hidden-page-rounding", "size-accounting", "tt-metal#7614",
   "The allocator rounds L1 pages to the DRAM alignment, and the tensor does not say so."},
  {Fault::reserve_by_data_pages, "reserve-by-data-pages", "size-accounting", "tt-metal#15337",
   "A bank's share is worked out from the pages that hold data, not from the shard."},
  {Fault::reshape_counts_input_tiles, "reshape-counts-input-tiles", "cb-count-mismatch", "tt-metal#52828",
   "The reshape writer counts its work from the padded input."},
  {Fault::leftover_blocks_dropped, "leftover-blocks-dropped", "work-split", "tt-metal#54798",
   "Every core gets the same count of blocks, and the remainder is lost."},
  {Fault::sum_includes_padding, "sum-includes-padding", "dirty-padding", "tt-metal#16272",
   "sum takes tile padding to be zero, and adds it."},
  {Fault::matmul_includes_padding, "matmul-includes-padding", "dirty-padding", "tt-metal#39270",
   "matmul runs along the padded depth."},
  {Fault::layer_norm_padded_count, "layer-norm-padded-count", "padded-for-logical", "tt-metal#28365",
   "layer_norm divides by the padded width."},
  {Fault::repeat_padded_width, "repeat-padded-width", "padded-for-logical", "tt-metal#11168",
   "repeat copies the padded width."},
  {Fault::concat_width_is_dim_3, "concat-width-is-dim-3", "rank-assumption", "tt-metal#55032",
   "A height-sharded concat takes dim 2 for the height at rank 3."},
  {Fault::concat_appends_shards, "concat-appends-shards", "rank-assumption", "tt-metal#56603",
   "A width-sharded concat along the height ignores the leading dims."},
  {Fault::repeat_interleave_needs_rank_2, "repeat-interleave-needs-rank-2", "rank-assumption", "tt-metal#43726",
   "repeat_interleave cannot take a rank-1 tensor."},
  {Fault::pad_front_from_wrong_dim, "pad-front-from-wrong-dim", "offset-arithmetic", "tt-metal#49492",
   "A height-sharded pad reads the width's front padding from another dim."},
  {Fault::slice_ignores_width_start, "slice-ignores-width-start", "offset-arithmetic", "tt-metal#50714",
   "A sharded row-major slice never adds the start along the width."},
  {Fault::repeat_interleave_via_bfloat16, "repeat-interleave-via-bfloat16", "lossy-dtype-path", "tt-metal#44115",
   "repeat_interleave takes 32-bit and integer types through bfloat16."},
  {Fault::transpose_int32_as_float, "transpose-int32-as-float", "lossy-dtype-path", "tt-metal#19950",
   "A permute that moves the last dim takes int32 through float."},
  {Fault::one_element_operand_bfloat16, "one-element-operand-bfloat16", "lossy-dtype-path", "tt-metal#16352",
   "A one-element float32 operand goes down a bfloat16 path."},
  {Fault::pad_fill_packed_bfloat16, "pad-fill-packed-bfloat16", "scalar-packing", "tt-metal#54223",
   "A float32 fill is packed as two bfloat16 halves."},
  {Fault::bilinear_unchecked_channels, "bilinear-unchecked-channels", "missing-validation", "tt-metal#21814",
   "The sharded bilinear kernel needs whole groups of 32 channels, and nothing checks."},
  {Fault::cache_key_volume, "cache-key-volume", "cache-key", "tt-metal#34596",
   "A unary op's key holds the volume and not the shape."},
  {Fault::cache_key_without_shape, "cache-key-without-shape", "cache-key", "tt-metal#54138",
   "A binary op's key leaves out the shape of a sharded tensor."},
  {Fault::concat_stale_address, "concat-stale-address", "cache-stale-args", "tt-metal#10524",
   "A sharded concat's cache hit does not patch the output's address."},
  {Fault::where_stale_strides, "where-stale-strides", "cache-stale-args", "tt-metal#55167",
   "Equal volumes share a where program, and a hit keeps the old strides."},
  {Fault::repeated_operand_cached, "repeated-operand-cached", "aliasing", "tt-metal#55605",
   "A program built for op(x, x) reads one address, and is reused for op(x, y)."},
  {Fault::scratch_reused_in_flight, "scratch-reused-in-flight", "missing-barrier", "tt-metal#50784",
   "The writer refills its scratch without waiting for the writes from it."},
  {Fault::signal_before_barrier, "signal-before-barrier", "missing-barrier", "tt-metal#50784",
   "group_norm signals that its moments have arrived before the write barrier."},
  {Fault::shared_scratch, "shared-scratch", "shared-cb-race", "tt-metal#51217",
   "Reader and writer stage unaligned rows through one scratch."},
  {Fault::trace_temporaries_freed, "trace-temporaries-freed", "trace-overlap", "tt-metal#54032",
   "An op's temporary is freed during capture, so a later tensor can land on it."},
  {Fault::inner_op_on_default_queue, "inner-op-on-default-queue", "queue-order", "tt-metal#28543",
   "A norm does not hand its queue to its second program."},
  {Fault::repeat_interleave_on_host, "repeat-interleave-on-host", "host-fallback", "tt-metal#6516",
   "repeat_interleave on the last two dims silently falls back to the host."},
  {Fault::untilize_odd_row_on_host, "untilize-odd-row-on-host", "host-fallback", "tt-metal#7020",
   "to_layout runs on the host when a row is no multiple of 4 bytes."},
  {Fault::repeat_args_per_copy, "repeat-args-per-copy", "arg-limit", "tt-metal#6361",
   "repeat passes runtime arguments for every copy."},
  {Fault::scalar_via_host_tensor, "scalar-via-host-tensor", "perf-cliff", "tt-metal#13644",
   "A scalar operand is made into a tensor on the host, uploaded and repeated."},
  {Fault::reshape_on_one_core, "reshape-on-one-core", "perf-cliff", "tt-metal#6849",
   "A reshape in tile layout runs on a single core."},
  {Fault::scalar_in_cache_key, "scalar-in-cache-key", "perf-cliff", "tt-metal#56743",
   "Every new scalar builds a new program."},
});
// clang-format on

constexpr auto kNames = [] {
  std::array<std::string_view, kFaults.size()> names;
  for (const FaultInfo& info : kFaults) names.at(static_cast<size_t>(info.fault)) = info.name;
  return names;
}();

}  // namespace

std::span<const FaultInfo> all_faults() { return kFaults; }
Names names_of(Fault /*tag*/) { return kNames; }

}  // namespace tilecheck
