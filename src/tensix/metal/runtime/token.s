# What TT-Metalium loads into L1 in place of a kernel. compiler.sh fills in the build's folder.
.text
.globl _start
_start: ret
# The loader insists on a relocation and on a data segment.
.word variable
.ascii "tilecheck build:"
.fill 496, 1, 0
.data
variable: .word 0
