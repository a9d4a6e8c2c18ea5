#include "tensix/device/device.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "tensix/device/cost_model.hpp"
#include "tensix/device/program.hpp"

namespace tilecheck {

Device::Device(const Chip& chip, Memory& memory, DeviceOptions options, size_t steps)
    : chip_(chip),
      memory_(memory),
      options_(options),
      random_(options.timing_seed),
      queues_(random_.next()),
      allocators_{BankAllocator(0, chip.dram_bank_bytes, address_alignment(chip)),
                  BankAllocator(chip.l1_unreserved_base, chip.l1_bytes, address_alignment(chip))},
      counters_(steps) {}

void Device::begin_step(size_t step, size_t queue) {
  step_ = step;
  queue_ = queue;
  note_l1_use(chip_.l1_unreserved_base);
}

void Device::note_l1_use(int64_t circular_buffers_end) {
  Counters& counters = counters_[step_];
  const int64_t working = circular_buffers_end - chip_.l1_unreserved_base;
  counters.working_l1_bytes = std::max(counters.working_l1_bytes, working);
  counters.peak_l1_bytes =
      std::max(counters.peak_l1_bytes, allocator(BufferType::l1).used() + working);
}

void Device::submit(Command command) {
  command.step = step_;
  if (capture_ != nullptr) {
    capture_->commands.push_back(std::move(command));
  } else {
    queues_.enqueue(queue_, step_, std::move(command));
  }
}

DeviceTensor Device::allocate(std::string name, TensorType type) {
  auto spec = std::make_shared<const TensorSpec>(std::move(type), chip_, faults());
  const BufferType memory = spec->buffer_type();
  PlacedTensor buffer{std::move(name), next_serial_++, spec, 0, 0, {}};
  ++counters_[step_].allocations;
  if (const TensorSizes& sizes = spec->sizes(); sizes.num_pages > 0) {
    const MemoryConfig& config = spec->type().memory;
    const int64_t page_alignment = faults().has(Fault::hidden_page_rounding)
                                       ? address_alignment(chip_)
                                       : chip_.alignment(memory);
    buffer.reserved = allocator(memory).reservation(
        faults().has(Fault::reserve_by_data_pages) ? sizes.num_pages : sizes.num_device_pages,
        sizes.page_bytes, page_alignment,
        config.sharded() ? config.core_count() : chip_.bank_count(memory));
    const std::optional<int64_t> address =
        allocator(memory).allocate(buffer.reserved, memory == BufferType::dram);
    if (!address) {
      throw DeviceRefusal{fmt::format(
          "out of memory: {} needs {} bytes in each {} bank, and the largest free block has {}",
          in_quotes(buffer.name), buffer.reserved, name_of(memory),
          allocator(memory).largest_free())};
    }
    buffer.address = *address;
  }
  for (const int64_t bank : spec->banks()) buffer.banks.set(bank);
  note_l1_use(chip_.l1_unreserved_base);

  DeviceTensor tensor = std::make_shared<const PlacedTensor>(std::move(buffer));
  live_[tensor->serial] = tensor;
  submit({.writes = tensor, .run = [this, fresh = tensor.get()](size_t /*at*/) {
            const uint64_t seed = random_.next();
            for (const int64_t bank : fresh->spec->banks()) {
              memory_.scramble(fresh->type(), bank, fresh->address, fresh->end() - fresh->address,
                               seed);
            }
          }});
  return tensor;
}

void Device::deallocate(const DeviceTensor& tensor) {
  if (tensor->reserved > 0) allocator(tensor->type()).free(tensor->address);
  live_.erase(tensor->serial);
}

void Device::release_temporary(const DeviceTensor& tensor) {
  // A trace reuses its temporaries whenever it runs, and no case could know where they lie.
  if (options_.keep_temporaries ||
      (capture_ != nullptr && !faults().has(Fault::trace_temporaries_freed))) {
    kept_bytes_ += tensor->reserved;
  } else {
    deallocate(tensor);
  }
}

int64_t Device::bytes_in_use() const {
  return allocators_[0].used() + allocators_[1].used() - kept_bytes_;
}

void Device::count_host_transfer(const PlacedTensor& buffer) {
  if (capture_ != nullptr) {
    throw DeviceFault{
        {.kind = FindingKind::host_fallback,
         .message = fmt::format("{} moves between host and device, which a trace cannot hold",
                                in_quotes(buffer.name)),
         .step = step_}};
  }
  const int64_t bytes = buffer.spec->sizes().num_pages * buffer.spec->sizes().page_bytes;
  counters_[step_].host_bytes += bytes;
  counters_[step_].modelled_us += modelled_host_transfer_us(chip_, bytes);
}

void Device::write(const DeviceTensor& tensor, std::function<HostTensor()> values) {
  count_host_transfer(*tensor);
  submit({.writes = tensor, .run = [this, tensor, values = std::move(values)](size_t /*at*/) {
            copy_to_device(memory_, values(), *tensor);
          }});
}

HostTensor Device::download(const PlacedTensor& buffer, size_t step) {
  Download result = copy_from_device(memory_, buffer);
  if (result.unwritten && !unwritten_) {
    unwritten_ = std::move(result.unwritten);
    unwritten_->step = step;
  }
  return std::move(result.values);
}

void Device::read(const DeviceTensor& tensor, std::function<void(HostTensor)> receive) {
  count_host_transfer(*tensor);
  submit({.reads = {tensor},
          .run = [this, tensor, step = step_, receive = std::move(receive)](size_t /*at*/) {
            receive(download(*tensor, step));
          }});
}

void Device::observe(const DeviceTensor& tensor, std::function<void(size_t, HostTensor)> receive) {
  submit({.run = [this, tensor, step = step_, receive = std::move(receive)](size_t at) {
    receive(at, download(*tensor, step));
  }});
}

Device::CachedProgram Device::find_or_build(ProgramKey key, const std::function<Program()>& build,
                                            const Launch& launch) {
  const RuntimeArgs& args = launch.common_args;
  if (!options_.program_cache) return {std::make_shared<const Program>(build()), args};
  if (const auto hit = cache_.find(key); hit != cache_.end()) {
    ++counters_[step_].cache_hits;
    RuntimeArgs& patched = hit->second.common_args;
    const bool skips_last = faults().has(Fault::concat_stale_address) &&
                            hit->second.program->name == "concat" &&
                            launch.output->spec->type().memory.sharded();
    invariant(patched.size() == args.size(), "the key settles the count of arguments");
    std::copy(args.begin(), args.end() - (skips_last ? 1 : 0), patched.begin());
    return hit->second;
  }
  if (capture_ != nullptr) {
    throw DeviceFault{{.kind = FindingKind::trace_misuse,
                       .detail = "cold_program",
                       .message = "a trace can capture only a cached program: run the same op on "
                                  "tensors of the same type before begin_trace",
                       .step = step_}};
  }
  return cache_[std::move(key)] = {std::make_shared<const Program>(build()), args};
}

int64_t Device::check_fits(const Launch& launch) {
  const Program& program = *launch.program;
  if (program.kernels.size() > kMaxKernels ||
      program.circular_buffers.size() > chip_.circular_buffers ||
      program.semaphores > kMaxSemaphores) {
    throw DeviceRefusal{
        fmt::format("{} has more than {} kernels, {} circular buffers or {} semaphores a core",
                    program.name, kMaxKernels, chip_.circular_buffers, kMaxSemaphores)};
  }
  for (const CoreWork& work : program.cores) {
    if (const size_t count = work.args.size() + launch.common_args.size();
        count > chip_.runtime_args) {
      throw DeviceRefusal{fmt::format("{} needs {} runtime arguments, and the limit is {}",
                                      program.name, count, chip_.runtime_args)};
    }
  }
  const int64_t end = circular_buffer_addresses(program, chip_).back();
  const std::optional<int64_t> lowest = allocator(BufferType::l1).lowest_occupied();
  if (end > lowest.value_or(chip_.l1_bytes)) {
    throw DeviceRefusal{fmt::format(
        "the circular buffers of {} end at {:#x}, beyond {} at {:#x}", program.name, end,
        lowest ? "the lowest L1 buffer" : "the end of L1", lowest.value_or(chip_.l1_bytes))};
  }
  return end;
}

void Device::launch(ProgramKey key, const std::function<Program()>& build, Launch launch) {
  CachedProgram cached = find_or_build(std::move(key), build, launch);
  launch.faults = faults();
  launch.program = std::move(cached.program);
  launch.common_args = std::move(cached.common_args);
  const int64_t l1_floor = check_fits(launch);
  note_l1_use(l1_floor);
  Command command{.reads = launch.inputs, .writes = launch.output, .l1_floor = l1_floor};
  command.run = [this, launch = std::move(launch), traced = capture_ != nullptr](size_t at) {
    const LaunchCost cost = run_launch(launch, chip_, memory_, random_.next());
    Counters& counters = counters_[at];
    ++counters.programs;
    counters.cores = std::max<int64_t>(counters.cores, std::ssize(launch.program->cores));
    counters.dram_bytes_read += cost.dram_bytes_read;
    counters.dram_bytes_written += cost.dram_bytes_written;
    counters.modelled_us +=
        cost.modelled_us + (traced ? chip_.traced_dispatch_us : chip_.dispatch_us);
  };
  submit(std::move(command));
}

void Device::end_trace() {
  invariant(capture_ != nullptr, "validation pairs end_trace with begin_trace");
  std::exchange(capture_, nullptr)->later_serial = next_serial_;
}

void Device::check_replay_is_safe(const std::string& name, const Trace& trace) const {
  for (auto later = live_.lower_bound(trace.later_serial); later != live_.end(); ++later) {
    const PlacedTensor& victim = *later->second;
    for (const Command& command : trace.commands) {
      const bool by_output = command.writes && command.writes->overlaps(victim);
      if (!by_output && !victim.lies_below(command.l1_floor)) continue;
      throw DeviceFault{
          {.kind = FindingKind::trace_overwrite,
           .message = fmt::format(
               "{} was allocated at {:#x} after the capture of {}, whose step {} still keeps {} "
               "there; "
               "allocate it before begin_trace",
               in_quotes(victim.name), victim.address, in_quotes(name), command.step,
               by_output ? "the freed " + in_quotes(command.writes->name) : "circular buffers"),
           .step = step_,
           .buffer = victim.name,
           .address = victim.address}};
    }
  }
}

void Device::execute_trace(const std::string& name) {
  const Trace& trace = traces_.at(name);
  check_replay_is_safe(name, trace);
  for (const Command& command : trace.commands) {
    if (command.l1_floor > 0) note_l1_use(command.l1_floor);
    queues_.enqueue(queue_, step_, command);
  }
}

void Device::finish() {
  capture_ = nullptr;
  queues_.finish(0);
  queues_.finish(1);
}

}  // namespace tilecheck
