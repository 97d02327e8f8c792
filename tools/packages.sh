# shellcheck shell=bash
# Sourced by the scripts: the packages, and how to install those that are missing.
# Each name is meant for Debian 12, Debian 13 and Ubuntu 24.04, so none that is needed names a version.

# shellcheck disable=SC2034
BUILD_PACKAGES=(
  ccache cmake flatbuffers-compiler fuse3 g++ ninja-build pkgconf protobuf-compiler
  libabsl-dev libboost-dev libcli11-dev libelf-dev libflatbuffers-dev libfmt-dev libfuse3-dev
  libncurses-dev libonnx-dev libpq-dev libprotobuf-dev libspdlog-dev libsqlite3-dev libtomlplusplus-dev
  nlohmann-json3-dev zlib1g-dev
)
# Without these, acceld can only poll real devices, and there is no `accelctl snoop`.
# shellcheck disable=SC2034
BPF_PACKAGES=(clang libbpf-dev systemtap-sdt-dev)
WHEEL_PACKAGES=(python3-protobuf python3-setuptools python3-wheel)
# shellcheck disable=SC2034
TEST_PACKAGES=(
  "${BPF_PACKAGES[@]}" "${WHEEL_PACKAGES[@]}"
  bsdextrautils busybox-static curl dpkg-dev file git patchelf procps sqlite3 tmux tzdata xxd
  libnss-wrapper lm-sensors postgresql prometheus prometheus-node-exporter
  python3-pip python3-pytest python3-pytest-xdist python3-venv
  bpftrace libbenchmark-dev libgmock-dev libgtest-dev librapidcheck-dev
)
# Ubuntu has it only as a snap.
grep -qsx ID=ubuntu /etc/os-release || TEST_PACKAGES+=(chromium)
# llvm has the program that names the functions in a report.
# shellcheck disable=SC2034
SANITIZER_PACKAGES=(clang libclang-rt-dev lld llvm)
LINT_PACKAGES=(clang clang-format clang-tidy git libclang-rt-dev mypy shellcheck)
# Used where apt has it: it skips system headers, and so takes half the time of earlier versions.
FAST_TIDY=clang-tidy-22

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_missing() {
  local package missing=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian; assuming that you have the likes of: $*" >&2
    return
  fi
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing ${missing[*]}" >&2
  if ! { as_root apt-get update -qq && as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2; }; then
    echo "Could not install them. As root, run: apt-get install ${missing[*]}" >&2
    return 1
  fi
}

# Into build/bin of that checkout.
build_programs() {
  local options=(--log-level=WARNING)
  install_missing "${BUILD_PACKAGES[@]}"
  install_missing "${BPF_PACKAGES[@]}" || echo "Going on without BPF." >&2
  [[ -f $1/build/build.ninja ]] || options+=(-DACCEL_TESTS=OFF)
  cmake -S "$1" -B "$1/build" -G Ninja "${options[@]}" >&2
  cmake --build "$1/build" --parallel "$(nproc)" --target acceld accelctl >&2
}

install_linters() {
  install_missing "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}" "${LINT_PACKAGES[@]}"
  if apt-cache show "$FAST_TIDY" &>/dev/null; then install_missing "$FAST_TIDY" || true; fi
}
