/* The addresses are kTextBase and kPrivateBase of services.hpp. */
ENTRY(_start)
PHDRS { text PT_LOAD; data PT_LOAD; }
SECTIONS {
  .text 0x10000000 : { KEEP(*(.layout)) *(.text .text.*) *(.rodata .rodata.* .srodata*) } :text
  .data 0xffb00000 : {
    tilecheck_initialisers = .;
    KEEP(*(.init_array .init_array.*))
    tilecheck_initialisers_end = .;
    *(.data .data.* .sdata* .sbss* .bss .bss.*)
  } :data
  /DISCARD/ : { *(.eh_frame .tt.*) }
}
