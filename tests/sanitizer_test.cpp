// Small hand-made programs, each with one mistake beside its sound twin.

#include "tensix/device/device.hpp"
#include "tensix/device/kernel.hpp"
#include "tensix/device/program.hpp"
#include "tests/support.hpp"

namespace tilecheck {
namespace {

constexpr CbIndex kQueue = 0;
constexpr CbIndex kScratch = 1;
constexpr int64_t kPage = 64;

NocAddress input(const Kernel& kernel) { return {BufferType::dram, 0, kernel.common_args()[0]}; }
NocAddress output(const Kernel& kernel) { return {BufferType::dram, 0, kernel.common_args()[1]}; }

enum class Slip : uint8_t {
  none,
  read_past_input,
  misaligned_read,
  no_read_barrier,
  no_write_barrier,
  write_to_input,
  overrun_page,
  no_push,
  no_pop,
  half_read,
  overshoot,
  second_producer,
  shared_scratch,
  past_scratch,
  write_to_read_window,
};

Task reader(Kernel& kernel, Slip slip) {
  const int64_t page = co_await kernel.reserve_back(kQueue, slip == Slip::overshoot ? 3 : 1);
  if (slip == Slip::shared_scratch) kernel.write_l1(kernel.scratch_address(kScratch), 4);
  if (slip == Slip::misaligned_read) kernel.noc_read(input(kernel) + 16, page, 16);
  kernel.noc_read(input(kernel) + (slip == Slip::read_past_input ? 32 : 0),
                  page + (slip == Slip::overrun_page ? 32 : 0),
                  slip == Slip::half_read ? kPage / 2 : kPage);
  if (slip != Slip::no_read_barrier) kernel.read_barrier();
  if (slip != Slip::no_push) kernel.push_back(kQueue);
}

Task writer(Kernel& kernel, Slip slip) {
  const int64_t scratch = kernel.scratch_address(kScratch);
  kernel.write_l1(scratch, 2 * kPage + (slip == Slip::past_scratch ? 1 : 0));
  if (slip == Slip::write_to_read_window) kernel.read_l1(scratch, 4).put(0, 4);
  if (slip == Slip::second_producer) co_await kernel.reserve_back(kQueue);
  const int64_t page = co_await kernel.wait_front(kQueue);
  kernel.noc_write(page, slip == Slip::write_to_input ? input(kernel) : output(kernel), kPage);
  if (slip != Slip::no_write_barrier) kernel.write_barrier();
  if (slip != Slip::no_pop) kernel.pop_front(kQueue);
}

Program copy_program(Slip slip) {
  return {.name = "copy",
          .circular_buffers = {{"queue", kPage, 2}, {"scratch", kPage, 2, true}},
          .kernels = {{"reader", [slip](Kernel& kernel) { return reader(kernel, slip); }},
                      {"writer", [slip](Kernel& kernel) { return writer(kernel, slip); }}},
          .cores = {{9, {}}}};
}

/// Runs a program that should copy one page.
std::optional<Finding> run(const Program& program, uint64_t schedule, int64_t l1_filler = 0) {
  Memory memory;
  Device device(chip_of({}), memory, {schedule}, 1);
  HostTensor values{{16}, DType::uint32, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}};
  try {
    device.allocate("filler", {{l1_filler}, DType::uint8, {}, kDefaultTile, {BufferType::l1}});
    const DeviceTensor to = device.allocate("to", {values.shape, values.dtype});
    const DeviceTensor from = device.allocate("from", {values.shape, values.dtype});
    device.write(from, [&] { return values; });
    device.launch({}, [&] { return program; },
                  {nullptr,
                   {static_cast<uint32_t>(from->address), static_cast<uint32_t>(to->address)},
                   {from},
                   to});
    device.read(to,
                [&](const HostTensor& copy) { EXPECT_EQ(copy == values, !device.unwritten()); });
    device.finish();
  } catch (const DeviceFault& fault) {
    return fault.finding;
  }
  return device.unwritten();
}

void expect_on_every_schedule(const Program& program, const std::string& signature) {
  for (uint64_t schedule = 0; schedule < 20; ++schedule) {
    std::optional<Finding> finding = run(program, schedule);
    if (finding) finding->op.clear();
    ASSERT_EQ(finding ? finding->signature() : "pass", signature);
  }
}

TEST(Sanitizer, ReportsEachSlipOnEverySchedule) {
  for (const auto& [slip, signature] : std::vector<std::pair<Slip, std::string>>{
           {Slip::none, "pass"},
           {Slip::read_past_input, "out_of_bounds:read"},
           {Slip::misaligned_read, "misaligned_transfer:dram"},
           {Slip::no_read_barrier, "missing_barrier:read"},
           {Slip::no_write_barrier, "missing_barrier:write"},
           {Slip::write_to_input, "out_of_bounds:input"},
           {Slip::overrun_page, "out_of_bounds:circular_buffer"},
           {Slip::no_push, "deadlock"},
           {Slip::no_pop, "circular_buffer:unbalanced"},
           {Slip::half_read, "uninitialised:result"},
           {Slip::overshoot, "circular_buffer:overshoot"},
           {Slip::second_producer, "circular_buffer:shared_end"},
           {Slip::past_scratch, "out_of_bounds:circular_buffer"},
           {Slip::write_to_read_window, "out_of_bounds:read_only"},
           {Slip::shared_scratch, "race:scratch"}}) {
    expect_on_every_schedule(copy_program(slip), signature);
  }
}

TEST(Sanitizer, AQueueOfNoPagesIsOvershot) {
  Program program = copy_program(Slip::none);
  program.circular_buffers[kQueue].pages = 0;
  expect_on_every_schedule(program, "circular_buffer:overshoot");
}

TEST(Sanitizer, NamesTheCoreTheKernelAndTheLine) {
  for (const Slip slip : {Slip::read_past_input, Slip::misaligned_read, Slip::no_push}) {
    const Finding finding = run(copy_program(slip), 0).value_or(Finding{});
    EXPECT_EQ(finding.core, "core (1, 1)");
    EXPECT_EQ(finding.kernel, slip == Slip::no_push ? "writer" : "reader");
    EXPECT_THAT(finding.source, testing::StartsWith("sanitizer_test.cpp:"));
  }
}

TEST(Sanitizer, ADeadlockListsEveryBlockedKernel) {
  Program program = copy_program(Slip::no_push);
  program.cores.push_back({2, {}});
  const std::string message = run(program, 0).value_or(Finding{}).message;
  EXPECT_THAT(message, HasSubstr("writer on core (1, 1) waits for 1 page(s) of \"queue\""));
  EXPECT_THAT(message, HasSubstr("writer on core (2, 0) waits for"));
}

enum class Handover : uint8_t { none, before_barrier, after_barrier };

/// Two cores write the same page.
Task relay(Kernel& kernel, Handover handover) {
  if (kernel.core() == 1 && handover != Handover::none) co_await kernel.semaphore_wait(0, 1);
  kernel.noc_read(input(kernel), kernel.scratch_address(0), kPage);
  kernel.read_barrier();
  kernel.noc_write(kernel.scratch_address(0), output(kernel), kPage);
  if (kernel.core() == 0 && handover == Handover::before_barrier) kernel.semaphore_increment(1, 0);
  kernel.write_barrier();
  if (kernel.core() == 0 && handover == Handover::after_barrier) kernel.semaphore_increment(1, 0);
}

TEST(Sanitizer, OnlyASemaphoreAfterTheBarrierOrdersTwoCores) {
  for (const Handover handover :
       {Handover::none, Handover::before_barrier, Handover::after_barrier}) {
    expect_on_every_schedule(
        {"relay",
         {{"scratch", kPage, 1, true}},
         1,
         {{"writer", [handover](Kernel& kernel) { return relay(kernel, handover); }}},
         {{0, {}}, {1, {}}}},
        handover == Handover::after_barrier ? "pass" : "race:tensor");
  }
}

TEST(Launch, CircularBuffersMayTouchAnL1BufferButNotEnterIt) {
  const Chip chip = chip_of({});
  const int64_t room = chip.l1_bytes - chip.l1_unreserved_base - 4 * kPage;
  EXPECT_FALSE(run(copy_program(Slip::none), 0, room));
  EXPECT_THROW(run(copy_program(Slip::none), 0, room + 1), DeviceRefusal);
}

TEST(Launch, AMalformedProgramIsNamedAsSuch) {
  const Chip chip = chip_of({});
  EXPECT_NO_THROW(check_well_formed(copy_program(Slip::none), chip));
  for (const auto& [spoil, words] : std::vector<std::pair<void (*)(Program&), const char*>>{
           {[](Program& p) { p.circular_buffers[0].pages = -1; }, "\"queue\" -1 pages"},
           {[](Program& p) { p.circular_buffers[0].page_bytes = -4; }, "of -4 bytes"},
           {[](Program& p) { p.semaphores = -1; }, "-1 semaphores"},
           {[](Program& p) { p.kernels[1].body = nullptr; }, "kernel \"writer\""},
           {[](Program& p) { p.cores[0].core = 64; }, "core 64, and"},
           {[](Program& p) { p.cores[0].core = -1; }, "core -1, and"},
           {[](Program& p) { p.cores.push_back({9, {}}); }, "core 9 twice"}}) {
    Program program = copy_program(Slip::none);
    spoil(program);
    EXPECT_THAT([&] { check_well_formed(program, chip); },
                testing::ThrowsMessage<HarnessError>(HasSubstr(words)));
  }
}

TEST(Launch, RuntimeArgumentsAreLimitedWithTheCommonOnesCounted) {
  Program program = copy_program(Slip::none);
  program.cores[0].args.resize(254);
  EXPECT_FALSE(run(program, 0));
  program.cores[0].args.resize(255);
  EXPECT_THROW(run(program, 0), DeviceRefusal);
}

}  // namespace
}  // namespace tilecheck
