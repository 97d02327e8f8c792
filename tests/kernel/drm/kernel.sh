# shellcheck shell=bash
# Sourced by tools/test-drm: gets a Debian kernel without installing it, and builds the test driver.
# Everything is kept in build/kernels for later runs.

# Prints the folder that has the packages. The cloud kernels have no DRM.
fetch_kernel() {
  local folder=$PWD/build/kernels/6.12 image version
  if [[ ! -d $folder ]]; then
    image=$(apt-cache pkgnames linux-image-6.12. |
      grep -xE 'linux-image-6\.12\.[0-9]+\+deb12-amd64' | sort -V | tail -n 1) || {
      echo "apt knows no Linux 6.12 for Debian 12; run apt-get update, or use --debs" >&2
      return 1
    }
    version=${image#linux-image-} version=${version%-amd64}
    mkdir -p "$folder.part"
    download_packages "$folder.part" "$image" "linux-kbuild-$version" \
      "linux-headers-$version"-{amd64,common} >&2 || return
    mv "$folder.part" "$folder"
  fi
  echo "$folder"
}

# unpack_kernel DEBS prints a folder with vmlinuz, drm.ko, gpu-sched.ko and the headers.
unpack_kernel() (
  set -e
  release=$(dpkg-deb --field "$1"/linux-headers-*-amd64_*.deb Package)
  folder=$PWD/build/kernels/${release#linux-headers-}
  if [[ ! -d $folder ]]; then
    rm -rf "$folder.part"
    mkdir -p "$folder.part/image"
    cd "$folder.part"
    for deb in "$1"/*.deb; do
      case ${deb##*/} in
      linux-headers-* | linux-kbuild-*) dpkg-deb -x "$deb" . ;;
      *) dpkg-deb -x "$deb" image ;;
      esac
    done
    find image -type f -name 'vmlinuz*' -exec mv {} vmlinuz \;
    find image \( -name drm.ko.xz -o -name gpu-sched.ko.xz \) -exec mv -t . {} +
    unxz ./*.ko.xz
    rm -r image
    mv "$folder.part" "$folder"
  fi
  echo "$folder"
)

# build_driver KERNEL makes KERNEL/driver/testgpu.ko. The module needs no BTF, and so no pahole.
# A newer kernel was configured for a newer GCC, whose flag for alignment this one may lack.
build_driver() {
  mkdir -p "$1/driver"
  cp -p tests/kernel/driver/* "$1/driver"
  make --silent -j "$(nproc)" -C "$1"/usr/src/*-common O="$(echo "$1"/usr/src/*-amd64)" \
    M="$1/driver" CC=gcc CONFIG_DEBUG_INFO_BTF_MODULES= \
    CONFIG_CC_HAS_MIN_FUNCTION_ALIGNMENT= modules
}
