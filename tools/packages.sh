# shellcheck shell=bash
# Sourced by the scripts: the Debian 12 packages, and how to install those that are missing.

# shellcheck disable=SC2034
BUILD_PACKAGES=(
  ccache cmake fuse3 g++ ninja-build pkg-config protobuf-compiler systemtap-sdt-dev
  libabsl-dev libboost-dev libcli11-dev libelf-dev libfmt-dev libfuse3-dev libncurses-dev
  libprotobuf-dev libspdlog-dev libsqlite3-dev libtomlplusplus-dev nlohmann-json3-dev zlib1g-dev
  bpftool clang libbpf-dev
)
# shellcheck disable=SC2034
TEST_PACKAGES=(
  bsdextrautils busybox-static curl dpkg-dev file git procps prometheus python3-protobuf tmux xxd
  bpftrace libbenchmark-dev libgmock-dev libgtest-dev librapidcheck-dev
)
# shellcheck disable=SC2034
LINT_PACKAGES=(clang clang-format clang-tidy git libclang-rt-14-dev shellcheck)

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
