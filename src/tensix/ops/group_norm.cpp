// group_norm's statistics, reduced across cores. Each worker sums up its own rectangle of the
// input: its shard, where the input is sharded in L1. The first worker is also the root, which
// invites the others in turn to send their moments to its inbox, and merges them.

#include <algorithm>
#include <cmath>

#include "tensix/device/program.hpp"
#include "tensix/ops/ops.hpp"
#include "tensix/ops/transfer.hpp"
#include "tensix/tensor/arithmetic.hpp"

namespace tilecheck::ops {
namespace {

constexpr int64_t kGroupsPerRound = 32;
constexpr int64_t kPieceLanes = 1024;
// Semaphores.
constexpr int64_t kInvited = 0;
constexpr int64_t kArrived = 1;

struct Moments {
  double count = 0;
  double mean = 0;
  /// The sum of squared deviations.
  double spread = 0;

  void merge(const Moments& other) {
    if (other.count == 0) return;
    const double gap = other.mean - mean;
    const double share = other.count / (count + other.count);
    spread += other.spread + gap * gap * count * share;
    mean += gap * share;
    count += other.count;
  }
};
constexpr int64_t kRoundBytes = kGroupsPerRound * sizeof(Moments);

Moments moments_of(ConstLanes values) {
  Moments moments{.count = static_cast<double>(values.size())};
  for (const uint32_t value : values) moments.mean += as_float(value);
  moments.mean /= moments.count;
  for (const uint32_t value : values)
    moments.spread += (as_float(value) - moments.mean) * (as_float(value) - moments.mean);
  return moments;
}

struct Worker {
  int64_t core;
  Rect rect;
};

/// A round covers up to kGroupsPerRound groups of one image.
struct StatisticsConfig {
  CallSpecs tensors;

  View view;
  int64_t groups;
  std::vector<Worker> workers{};
  CbIndex values = 0;
  CbIndex partial = 0;
  CbIndex inbox = 0;
  CbIndex totals = 0;
  CbIndex read_scratch = 0;
  CbIndex write_scratch = 0;

  const TensorSpec& input() const { return *tensors.inputs[0]; }
  int64_t group_cols() const { return input().cols() / groups; }
  int64_t rounds_per_image() const { return ceil_div(groups, kGroupsPerRound); }
  int64_t rounds() const { return input().shape()[0] * rounds_per_image(); }
  int64_t first_group(int64_t round) const { return round % rounds_per_image() * kGroupsPerRound; }

  /// The worker's part of a round.
  Rect share(size_t worker, int64_t round) const {
    const int64_t pixels = input().slab_rows();
    return intersection(workers[worker].rect,
                        {round / rounds_per_image() * pixels, pixels,
                         first_group(round) * group_cols(), kGroupsPerRound * group_cols()});
  }
};

Size2 piece_size(const Rect& share) {
  const int64_t cols = std::min(share.cols, kPieceLanes);
  return {kPieceLanes / cols, cols};
}

int64_t piece_count(const Rect& share) {
  if (share.area() == 0) return 0;
  return ceil_div(share.rows, piece_size(share).height) *
         ceil_div(share.cols, piece_size(share).width);
}

Rect piece_of(const Rect& share, int64_t index) {
  const Size2 size = piece_size(share);
  const int64_t across = ceil_div(share.cols, size.width);
  return intersection(share, {share.row + index / across * size.height, size.height,
                              share.col + index % across * size.width, size.width});
}

Task reader(Kernel& kernel, const StatisticsConfig& config) {
  const Accessor input{config.input(), kernel.common_args()[0]};
  for (int64_t round = 0; round < config.rounds(); ++round) {
    const Rect share = config.share(kernel.arg(0), round);
    for (int64_t i = 0; i < piece_count(share); ++i) {
      const int64_t page = co_await kernel.reserve_back(config.values);
      load(kernel, input, config.view, piece_of(share, i), page, config.read_scratch);
      kernel.push_back(config.values);
    }
  }
}

void add_piece(Kernel& kernel, const StatisticsConfig& config, const Rect& piece,
               int64_t first_group, int64_t page, int64_t partial) {
  const ConstLanes values =
      kernel.read_l1(page, piece.area() * kLaneBytes).get_array<uint32_t>(0, piece.area());
  const auto moments = kernel.write_l1(partial, kRoundBytes).put_array<Moments>(0, kGroupsPerRound);
  for (int64_t col = piece.col, count = 0; col < piece.col_end(); col += count) {
    count = std::min(config.group_cols() - col % config.group_cols(), piece.col_end() - col);
    for (int64_t row = 0; row < piece.rows; ++row) {
      moments[col / config.group_cols() - first_group].merge(
          moments_of(values.subspan(row * piece.cols + col - piece.col, count)));
    }
  }
  kernel.spend(4.0 * static_cast<double>(piece.area()) / kernel.chip().lanes_per_cycle);
}

Task compute(Kernel& kernel, const StatisticsConfig& config) {
  for (int64_t round = 0; round < config.rounds(); ++round) {
    const Rect share = config.share(kernel.arg(0), round);
    if (share.area() == 0) continue;
    const int64_t partial = co_await kernel.reserve_back(config.partial);
    std::ranges::fill(kernel.write_l1(partial, kRoundBytes).put_array<Moments>(0, kGroupsPerRound),
                      Moments{});
    for (int64_t i = 0; i < piece_count(share); ++i) {
      const int64_t page = co_await kernel.wait_front(config.values);
      add_piece(kernel, config, piece_of(share, i), config.first_group(round), page, partial);
      kernel.pop_front(config.values);
    }
    kernel.push_back(config.partial);
  }
}

Task sender(Kernel& kernel, const StatisticsConfig& config) {
  const int64_t root = config.workers[0].core;
  for (int64_t round = 0, sent = 0; round < config.rounds(); ++round) {
    if (config.share(kernel.arg(0), round).area() == 0) continue;
    const int64_t partial = co_await kernel.wait_front(config.partial);
    ++sent;
    co_await kernel.semaphore_wait(kInvited, sent);
    kernel.noc_write(partial, {BufferType::l1, root, kernel.scratch_address(config.inbox)},
                     kRoundBytes);
    const bool early = kernel.has(Fault::signal_before_barrier);
    if (early) kernel.semaphore_increment(root, kArrived);
    kernel.write_barrier();
    if (!early) kernel.semaphore_increment(root, kArrived);
    kernel.pop_front(config.partial);
  }
}

using RoundMoments = std::array<Moments, kGroupsPerRound>;

void merge_from(Kernel& kernel, int64_t address, RoundMoments& totals) {
  const auto moments = kernel.read_l1(address, kRoundBytes).get_array<Moments>(0, kGroupsPerRound);
  for (size_t group = 0; group < totals.size(); ++group) totals[group].merge(moments[group]);
}

void store_round(Kernel& kernel, const StatisticsConfig& config, int64_t round,
                 const RoundMoments& totals) {
  const int64_t count = std::min(kGroupsPerRound, config.groups - config.first_group(round));
  const int64_t address = kernel.scratch_address(config.totals);
  const Lanes lanes =
      kernel.write_l1(address, 2 * count * kLaneBytes).put_array<uint32_t>(0, 2 * count);
  const float epsilon = as_float(kernel.common_args()[config.tensors.first_scalar_arg()]);
  for (int64_t group = 0; group < count; ++group) {
    const Moments& total = totals[group];
    lanes[2 * group] = as_word(static_cast<float>(total.mean));
    lanes[2 * group + 1] =
        as_word(static_cast<float>(1 / std::sqrt(total.spread / total.count + epsilon)));
  }
  const int64_t row = round / config.rounds_per_image() * config.groups + config.first_group(round);
  store(kernel, {*config.tensors.output, kernel.common_args()[config.tensors.output_arg()]},
        {row, count, 0, 2}, address, config.write_scratch);
}

Task collector(Kernel& kernel, const StatisticsConfig& config) {
  for (int64_t round = 0, received = 0; round < config.rounds(); ++round) {
    RoundMoments totals{};
    if (config.share(0, round).area() > 0) {
      const int64_t own = co_await kernel.wait_front(config.partial);
      merge_from(kernel, own, totals);
      kernel.pop_front(config.partial);
    }
    for (size_t worker = 1; worker < config.workers.size(); ++worker) {
      if (config.share(worker, round).area() == 0) continue;
      kernel.semaphore_increment(config.workers[worker].core, kInvited);
      ++received;
      co_await kernel.semaphore_wait(kArrived, received);
      merge_from(kernel, kernel.scratch_address(config.inbox), totals);
    }
    store_round(kernel, config, round, totals);
  }
}

std::vector<Worker> choose_workers(const TensorSpec& input, const Chip& chip) {
  std::vector<Worker> workers;
  if (input.type().memory.sharded() && !input.type().memory.is_nd() &&
      input.buffer_type() == BufferType::l1) {
    for (int64_t shard = 0; shard < std::ssize(input.banks()); ++shard)
      workers.push_back({input.banks()[shard], input.shard_elements(shard)});
    return workers;
  }
  const int64_t band = ceil_div(kPieceLanes, input.cols());
  for (const CoreWork& work : split_work(ceil_div(input.rows(), band), chip.grid)) {
    workers.push_back(
        {work.core, intersection({work.args[0] * band, work.args[1] * band, 0, input.cols()},
                                 {0, input.rows(), 0, input.cols()})});
  }
  return workers;
}

Program build_statistics(const OpCall& call) {
  const Chip& chip = call.device.chip();
  const auto config = std::make_shared<StatisticsConfig>(StatisticsConfig{
      CallSpecs(call), plain_view(0, call.input_shape()), call.step.integer("num_groups")});
  config->workers = choose_workers(config->input(), chip);
  const int64_t lanes = std::min(kPieceLanes, config->input().rows() * config->input().cols());
  Program program;
  program.semaphores = 2;
  config->values = program.add_circular_buffer({"values", lanes * kLaneBytes, 2});
  config->partial = program.add_circular_buffer({"moments", kRoundBytes, 2});
  config->inbox = program.add_scratch("inbox", kRoundBytes);
  config->totals = program.add_scratch("totals", 2 * kGroupsPerRound * kLaneBytes);
  config->read_scratch =
      program.add_scratch("read scratch", loader_scratch_bytes(config->input(), chip, lanes));
  config->write_scratch = program.add_scratch(
      "write scratch", storer_scratch_bytes(*call.output->spec, chip, 2 * kGroupsPerRound));
  for (size_t i = 0; i < config->workers.size(); ++i)
    program.cores.push_back({config->workers[i].core, {static_cast<uint32_t>(i)}});
  program.kernels = {{"reader", [config](Kernel& kernel) { return reader(kernel, *config); }},
                     {"compute", [config](Kernel& kernel) { return compute(kernel, *config); }},
                     {"writer", [config](Kernel& kernel) {
                        return kernel.arg(0) == 0 ? collector(kernel, *config)
                                                  : sender(kernel, *config);
                      }}};
  return program;
}

}  // namespace

void group_norm(const OpCall& call) {
  const Shape& shape = call.output_shape();
  const int64_t groups = call.step.integer("num_groups");
  const DeviceTensor statistics = allocate_statistics(call, shape[0] * groups);
  const OpCall gather = call.with({call.inputs[0]}, statistics);
  launch(gather, "group_norm statistics", {as_word(static_cast<float>(call.step.real("epsilon")))},
         [&] { return build_statistics(gather); });
  apply_norm(call, statistics, [&] {
    return View{.axes = {{.extent = shape[0], .stride = groups},
                         {.extent = shape[2]},
                         {.extent = shape[3], .stride = 1, .repeat = shape[3] / groups}}};
  });
}

}  // namespace tilecheck::ops
