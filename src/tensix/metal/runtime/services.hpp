#pragma once

// What code on the simulated processors may ask of the chip. Both sides include this file.

namespace tilecheck::metal {

/// The number in a7 at an `ecall`. Arguments are in a0 to a5. With a buffer and an address, a6 says
/// whether the buffer's pointer still lies within it.
enum class Service : unsigned char {
  /// The set-up is done, and the kernel starts once every processor has said so.
  ready,
  exit,
  abort,
  /// (buffer, pages), before a wait for pages or for room. It only improves messages.
  expect_pages,
  /// (text) A call of the compute library that has no model, or any call on the math thread.
  note,
  /// (buffer, address, bytes, form, bytes between rows or 0 for a tile, UnpackFlags)
  unpack,
  /// (buffer, address, bytes) An operand of arithmetic.
  unpack_operand,
  /// (tiles) Rearranges the last unpacked tiles so that packing them gives rows.
  untilize,
  /// (register, tiles) Moves unpacked tiles to the destination registers.
  copy,
  /// (register, whether faces change places too)
  transpose,
  /// (register, bits, form)
  fill,
  /// (register of the condition, of the values where it is not zero, of the others, of the result)
  select,
  wait_for_math,
  release_registers,
  /// (buffer, address, bytes, form, register)
  pack_tile,
  /// (buffer, address, bytes between rows, form, register, rows << 16 | columns)
  pack_rows,
  /// The first of the compiler's helper functions, in the order of `helper_names`.
  first_helper = 32,
};

enum UnpackFlags : unsigned char { kSwapFaces = 1, kTransposeFaces = 2 };

/// A form is a DataFormat in its low byte, with these.
enum FormFlags : unsigned short {
  /// Values on this path cannot be worked out: an odd tile, or arithmetic in the packer.
  kOpaque = 1 << 8,
  /// The registers on the way keep 32 bits, or a float's first 19. Otherwise they keep 16.
  kKeeps32Bits = 1 << 9,
  kKeeps19Bits = 1 << 10,
};

inline constexpr unsigned kTextBase = 0x1000'0000;
/// L1 as it was at boot. Programs later overwrite the tables that the firmware copies from there.
inline constexpr unsigned kBootL1Base = 0x0f00'0000;
inline constexpr unsigned kBootL1Bytes = 128 << 10;
inline constexpr unsigned kPrivateBase = 0xffb0'0000;
/// Far more than a chip has, as Clang's stack frames are not those of the vendor's compiler.
inline constexpr unsigned kPrivateBytes = 64 << 10;
inline constexpr unsigned kTensixInstructions = 0xffe4'0000;

}  // namespace tilecheck::metal
