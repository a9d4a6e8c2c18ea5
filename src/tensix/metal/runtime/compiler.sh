#!/bin/sh
# Stands in for TT-Metalium's compiler. It records the arguments of each compilation, and "links" a
# token that names the build's folder. The chip builds the real kernel when it is launched.
set -eu
output= depends= previous= compiles=
for argument; do
  case $previous in -o) output=$argument ;; -MF) depends=$argument ;; esac
  case $argument in
    --version) echo "tilecheck's stand-in"; exit ;;
    -c | -E | -x | *.h) compiles=yes ;;
  esac
  previous=$argument
done
if [ -n "$compiles" ]; then
  printf '%s\n' "$@" >"arguments.$$"
  mv "arguments.$$" arguments
  [ -z "$depends" ] || echo "$output: $0" >"$depends"
  : >"$output"
else
  runtime=${0%/root/*}/metal-runtime
  folder=${PWD##*/builds/}
  { cat "$runtime/token.head"; printf '%-495.495s\n' "$folder"; cat "$runtime/token.tail"; } >"$output"
fi
