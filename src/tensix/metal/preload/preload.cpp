// Preloaded into every process of the user's command, so it is small and needs only the C library.
// It takes the place of a few of TT-Metalium's functions, and calls the real ones. That is how the
// chip finds the installation, whichever Python the command uses, and learns where tensors lie.

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <optional>

#include "tensix/metal/host/exports.hpp"

#define OPTIONS_CONSTRUCTOR "_ZN2tt4llrt14RunTimeOptionsC1Ev"
#define ALLOCATOR(method) "_ZN2tt8tt_metal13AllocatorImpl" method
#define ALLOCATE ALLOCATOR("15allocate_bufferEPNS0_6BufferE")
#define DEALLOCATE ALLOCATOR("17deallocate_bufferEPNS0_6BufferE")
#define DEALLOCATE_ALL ALLOCATOR("18deallocate_buffersEv")
#define BUFFER(method) "_ZNK2tt8tt_metal6Buffer" method "Ev"

namespace {

void* metal = nullptr;
void* chip = nullptr;

void* required(void* found, const char* advice = "It works with TT-Metalium 0.72 to 0.81.") {
  if (found != nullptr) return found;
  std::fprintf(stderr, "tilecheck's chip cannot go on: %s\n%s\n", dlerror(), advice);
  _exit(3);
}

template <class Function>
Function* function_in(void* library, const char* name) {
  return reinterpret_cast<Function*>(required(dlsym(library, name)));
}

#define CHIP(function) function_in<decltype(function)>(chip, #function)

template <class Result>
Result ask(const void* buffer, const char* method) {
  return function_in<Result(const void*)>(metal, method)(buffer);
}

}  // namespace

void construct_options(void* options) asm(OPTIONS_CONSTRUCTOR);
uint64_t allocate(void* allocator, void* buffer) asm(ALLOCATE);
void deallocate(void* allocator, void* buffer) asm(DEALLOCATE);
void deallocate_all(void* allocator) asm(DEALLOCATE_ALL);

/// This is where TT-Metalium reads the environment.
void construct_options(void* options) {
  metal = required(dlopen("libtt_metal.so", RTLD_LAZY | RTLD_NOLOAD));
  chip = required(dlopen(std::getenv("TILECHECK_CHIP_LIBRARY"), RTLD_NOW),
                  "It needs elfutils' libraries, which are libdw1 on Debian and Ubuntu.");
  auto* const real = function_in<void(void*)>(metal, OPTIONS_CONSTRUCTOR);
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(real), &library);
  CHIP(tilecheck_chip_prepare)(library.dli_fname);
  real(options);
}

uint64_t allocate(void* allocator, void* buffer) {
  const uint64_t address = function_in<decltype(allocate)>(metal, ALLOCATE)(allocator, buffer);
  const TilecheckBuffer placed{
      .is_l1 = ask<bool>(buffer, BUFFER("5is_l1")),
      .is_sharded = ask<std::optional<uint32_t>>(buffer, BUFFER("9num_cores")).has_value(),
      .address = address,
      .bytes_per_bank = ask<uint64_t>(buffer, BUFFER("21aligned_size_per_bank")),
      .page_bytes = ask<uint64_t>(buffer, BUFFER("9page_size")),
      .aligned_page_bytes = ask<uint64_t>(buffer, BUFFER("17aligned_page_size")),
      .pages = ask<uint32_t>(buffer, BUFFER("9num_pages"))};
  CHIP(tilecheck_chip_allocate)(&placed);
  return address;
}

void deallocate(void* allocator, void* buffer) {
  CHIP(tilecheck_chip_deallocate)(ask<bool>(buffer, BUFFER("5is_l1")),
                                  ask<uint32_t>(buffer, BUFFER("7address")));
  function_in<decltype(deallocate)>(metal, DEALLOCATE)(allocator, buffer);
}

void deallocate_all(void* allocator) {
  CHIP(tilecheck_chip_deallocate_all)();
  function_in<decltype(deallocate_all)>(metal, DEALLOCATE_ALL)(allocator);
}
