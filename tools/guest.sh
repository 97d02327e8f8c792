# shellcheck shell=bash
# Sourced by the scripts that test in a virtual machine.

skip_unless_x86_64() {
  if [[ $(uname -m) != x86_64 ]]; then
    echo "Skipped: the guest runs this machine's programs, so it must be x86_64"
    exit
  fi
}

# boot_guest SECONDS KERNEL INITRD KERNEL_ARGUMENTS [QEMU_FLAG...] prints the guest's console.
# The guest has no network, and needs no KVM.
boot_guest() {
  timeout "$1" qemu-system-x86_64 -accel tcg -smp 2 -nic none -display none -monitor none \
    -serial stdio -kernel "$2" -initrd "$3" \
    -append "console=ttyS0 quiet loglevel=2 mitigations=off $4" "${@:5}" </dev/null |
    stdbuf -oL tr -d '\r'
}

# add_programs ROOT PROGRAM... copies them to ROOT/bin, and their libraries to where they are here.
add_programs() {
  local root=$1 program
  for program in "${@:2}"; do
    cp "$program" "$root/bin"
    { ldd "$program" 2>/dev/null || true; } | { grep -o '/[^ ]*' || true; } |
      xargs -r cp --parents --dereference --update -t "$root"
  done
}

# pack_initramfs ROOT prints the archive.
pack_initramfs() {
  chmod 755 "$1" "$1/init"
  (cd "$1" && find . | busybox cpio -o -H newc -R 0:0 2>/dev/null)
}

# download_packages FOLDER PACKAGE... fetches the .debs, and installs nothing.
download_packages() {
  (cd "$1" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "${@:2}")
}
