# The Debian packages that each job needs, and how `run` and CI get them.
build_packages="g++ cmake ninja-build ccache libcli11-dev libdw-dev libeigen3-dev libfmt-dev
  libgtest-dev libgmock-dev librapidcheck-dev nlohmann-json3-dev"
kernel_packages="clang-19 lld-19 libnewlib-dev libstdc++-arm-none-eabi-dev"
test_packages="libbenchmark-dev python3-pytest python3-pytest-xdist python3-numpy python3-torch
  python3-venv git $kernel_packages"
fuzz_packages="clang-19 libclang-rt-19-dev llvm-19"
lint_packages="clang-format-19 clang-tidy-19"

# Installs those of its arguments that are missing. Where it may not, it prints the command.
need() {
  # On other systems CMake names what it cannot find.
  command -v dpkg-query >/dev/null || return 0
  installed=$(dpkg-query -W -f '${Package}=${db:Status-Status} ' "$@" 2>/dev/null || true)
  missing=
  for package; do
    case " $installed" in *" $package=installed "*) ;; *) missing="$missing $package" ;; esac
  done
  [ -n "$missing" ] || return 0
  sudo=
  if [ "$(id -u)" != 0 ]; then
    sudo="sudo -n"
    if ! $sudo true 2>/dev/null; then
      printf 'run: packages are missing. Install them with:\n  sudo apt-get update && sudo apt-get install%s\n' "$missing" >&2
      exit 3
    fi
  fi
  echo "run: installing$missing" >&2
  $sudo apt-get update -qq >&2 || true
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >&2 </dev/null || exit 3
}
