// reshard, to_memory_config and the two interleaved <-> sharded ops.

#include <algorithm>

#include "tensix/ops/ops.hpp"
#include "tensix/ops/transfer.hpp"
#include "tensix/tensor/arithmetic.hpp"

namespace tilecheck::ops {
namespace {

constexpr int64_t kScratchBytes = 4096;
constexpr int64_t kTransfersPerBarrier = 256;

/// The fast paths run on the cores of the side that is in L1, and move bytes without unpacking.
struct ReshardConfig {
  CallSpecs tensors;
  /// Whether that side is the output.
  bool pulls;

  CbIndex scratch = 0;
};

/// Moves bytes between a core's own shard and the other tensor: directly where the two addresses
/// are congruent, and otherwise through scratch.
class Mover {
 public:
  Mover(Kernel& kernel, const ReshardConfig& config)
      : kernel_(kernel),
        pulls_(config.pulls),
        scratch_(kernel.scratch_address(config.scratch)),
        next_(scratch_) {}

  void move(int64_t local, NocAddress remote, int64_t bytes) {
    const int64_t alignment = kernel_.chip().alignment(pulls_ ? remote.type : BufferType::l1);
    if (congruent_address(local, remote.address, alignment) == local)
      return transfer(local, remote, bytes);
    for (int64_t done = 0, count = 0; done < bytes; done += count) {
      count = std::min(bytes - done, kScratchBytes - alignment);
      if (next_ + alignment + count > scratch_ + kScratchBytes) finish();
      const int64_t staged = congruent_address(next_, remote.address + done, alignment);
      next_ = staged + count;
      if (pulls_) {
        arrivals_.push_back({staged, local + done, count});
      } else {
        kernel_.copy_l1(local + done, staged, count);
      }
      transfer(staged, remote + done, count);
    }
  }

  void finish() {
    kernel_.read_barrier();
    kernel_.write_barrier();
    for (const Arrival& arrival : arrivals_)
      kernel_.copy_l1(arrival.staged, arrival.local, arrival.bytes);
    arrivals_.clear();
    next_ = scratch_;
    transfers_ = 0;
  }

 private:
  struct Arrival {
    int64_t staged;
    int64_t local;
    int64_t bytes;
  };

  void transfer(int64_t local, NocAddress remote, int64_t bytes) {
    if (pulls_) {
      kernel_.noc_read(remote, local, bytes);
    } else {
      kernel_.noc_write(local, remote, bytes);
    }
    if (++transfers_ == kTransfersPerBarrier) finish();
  }

  Kernel& kernel_;
  bool pulls_;
  int64_t scratch_;
  int64_t next_;
  int64_t transfers_ = 0;
  std::vector<Arrival> arrivals_;
};

int64_t row_pitch(const TensorSpec& spec) {
  return spec.shard_in_pages().width * spec.sizes().aligned_page_bytes;
}

/// Column segment by column segment, each down all the rows with a pitch for either side.
void move_width_shard(const Kernel& kernel, Mover& mover, const Accessor& local,
                      const Accessor& remote) {
  const Rect columns = local.spec.shard_elements(kernel.arg(0));
  const bool tiled = local.spec.type().tiled();
  int64_t remote_pitch = row_pitch(remote.spec);
  if (!tiled && kernel.has(Fault::reshard_dram_stride))
    remote_pitch = round_up(remote.spec.sizes().page_bytes, kernel.chip().l1_alignment);
  for (int64_t col = columns.col, count = 0; col < columns.col_end(); col += count) {
    const ElementLocation near = local.spec.locate(0, col);
    const ElementLocation far = remote.spec.locate(0, col);
    count = std::min(remote.spec.sizes().page_shape.width - far.index, columns.col_end() - col);
    const auto start = [&](const ElementLocation& place) {
      return bytes_for(local.spec.dtype(), place.index);
    };
    const int64_t bytes =
        tiled ? local.spec.sizes().page_bytes : bytes_for(local.spec.dtype(), count);
    for (int64_t row = 0; row < local.spec.page_grid().height; ++row) {
      mover.move(local.at(near.page, start(near)).address + row * row_pitch(local.spec),
                 remote.at(far.page, start(far)) + row * remote_pitch, bytes);
    }
  }
}

/// The pages that two shards have in common are consecutive in both.
void move_height_shard(const Kernel& kernel, Mover& mover, const Accessor& local,
                       const Accessor& remote) {
  Rect pages = local.spec.shard_pages(kernel.arg(0));
  if (kernel.has(Fault::uneven_last_shard)) pages.row = kernel.arg(0) * pages.rows;
  const int64_t remote_rows = remote.spec.shard_in_pages().height;
  const int64_t page_bytes = local.spec.sizes().page_bytes;
  const int64_t local_pitch = (kernel.has(Fault::height_reshard_local_pitch) ? remote : local)
                                  .spec.sizes()
                                  .aligned_page_bytes;
  const int64_t remote_pitch = remote.spec.sizes().aligned_page_bytes;
  for (int64_t row = pages.row, rows = 0; row < pages.row_end(); row += rows) {
    rows = std::min(remote_rows - row % remote_rows, pages.row_end() - row);
    const int64_t near = local.at(local.spec.locate_page(row, 0)).address;
    const NocAddress far = remote.at(remote.spec.locate_page(row, 0));
    if (local_pitch == remote_pitch) {
      mover.move(near, far, rows * pages.cols * local_pitch);
      continue;
    }
    for (int64_t page = 0; page < rows * pages.cols; ++page) {
      mover.move(near + page * local_pitch, far + page * remote_pitch, page_bytes);
    }
  }
}

Task move_shard(Kernel& kernel, const ReshardConfig& config) {
  const Accessor input{*config.tensors.inputs[0], kernel.common_args()[0]};
  const Accessor output{*config.tensors.output, kernel.common_args()[config.tensors.output_arg()]};
  const Accessor& local = config.pulls ? output : input;
  const Accessor& remote = config.pulls ? input : output;
  Mover mover(kernel, config);
  if (local.spec.type().memory.memory_layout == MemoryLayout::width_sharded) {
    move_width_shard(kernel, mover, local, remote);
  } else {
    move_height_shard(kernel, mover, local, remote);
  }
  mover.finish();
  co_return;
}

Program build_fast_path(const OpCall& call) {
  const bool pulls = call.output->type() == BufferType::l1;
  const auto config = std::make_shared<ReshardConfig>(ReshardConfig{CallSpecs(call), pulls});
  Program program;
  config->scratch = program.add_scratch("scratch", kScratchBytes);
  const std::vector<int64_t>& cores = (pulls ? call.output : call.inputs[0])->spec->banks();
  for (uint32_t shard = 0; shard < cores.size(); ++shard) {
    program.cores.push_back(
        {cores[shard] - (call.has(Fault::reshard_cores_from_origin) ? std::ranges::min(cores) : 0),
         {shard}});
  }
  program.kernels.push_back({pulls ? "reader" : "writer",
                             [config](Kernel& kernel) { return move_shard(kernel, *config); }});
  return program;
}

void placement(const OpCall& call) {
  if (!reshards_without_unpacking(call)) return relayout(call);
  const bool by_width =
      call.input_spec().type().memory.memory_layout == MemoryLayout::width_sharded;
  launch(call, by_width ? "width reshard" : "height reshard", {},
         [&] { return build_fast_path(call); });
}

}  // namespace

bool reshards_without_unpacking(const OpCall& call) {
  const MemoryConfig& from = call.input_spec().type().memory;
  const MemoryConfig& to = call.output->spec->type().memory;
  return from.memory_layout == to.memory_layout && from.sharded() &&
         from.memory_layout != MemoryLayout::block_sharded && !from.is_nd() &&
         (from.buffer_type == BufferType::l1 || to.buffer_type == BufferType::l1);
}

Functions placement_functions() { return {{"placement", placement}}; }

}  // namespace tilecheck::ops
