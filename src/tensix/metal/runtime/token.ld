ENTRY(_start)
PHDRS { text PT_LOAD; data PT_LOAD; }
SECTIONS {
  .text 0x8000 : { *(.text) } :text
  .data 0xffb00800 : AT(ADDR(.text) + SIZEOF(.text)) { *(.data) } :data
}
