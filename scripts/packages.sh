# shellcheck shell=bash
# The packages that the scripts need on Debian 12 and 13. Kernels and guest-only daemons are not here: the lab unpacks
# those into its cache.
# shellcheck disable=SC2034

build_packages=(
  g++ cmake ninja-build pkg-config clang bpftool libbpf-dev libelf-dev libdw-dev libmnl-dev libzstd-dev
  libcli11-dev libfmt-dev nlohmann-json3-dev libgtest-dev libgmock-dev librapidcheck-dev
  libibverbs-dev librdmacm-dev libunwind8 libpugixml-dev prometheus-cpp-dev libjs-chart.js zlib1g-dev
  libdebuginfod-dev libarchive-dev libkmod-dev libicu-dev ccache libpython3-dev
)
lab_packages=(qemu-system-x86 kmod iproute2 make gcc libelf1 xz-utils ibverbs-providers e2fsprogs debian-archive-keyring)
demo_packages=(jq perftest rdmacm-utils)
packaging_packages=(dpkg-dev file rpm patchelf)
test_packages=(
  python3-pytest python3-pytest-xdist perftest rdmacm-utils ibverbs-utils libfabric-bin ucx-utils python3-pyverbs
  libnl-3-dev libnl-route-3-dev mmdebstrap
  python3-jsonschema python3-selenium chromium chromium-driver openmpi-bin zstd bzip2 gdb
  libucx-dev libfabric-dev libopenmpi-dev qperf fio jq git flex bison bc pahole libdebuginfod1 procps
  "${packaging_packages[@]}"
)
bench_packages=(python3 heaptrack perftest time)
fuzz_packages=(libclang-rt-dev zstd)
lint_packages=(clang-format clang-tidy shellcheck flake8 mypy git libucx-dev libfabric-dev libopenmpi-dev)

# Prints the names of the installed packages and of what they provide. Debian 13's libelf1t64 provides libelf1.
installed_names() {
  dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' | sed -n 's/([^)]*)//g; s/^installed //p' | tr -s ', ' '\n'
}

install_missing() {
  local package installed missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian: install the equivalents of these yourself: $*" >&2
    return
  fi
  installed=$(installed_names)
  for package in "$@"; do
    grep -qxF -- "$package" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || {
      echo "There is no sudo here. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    }
    as_root=(sudo)
  fi
  echo "Installing: ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends "${missing[@]}"
}

# unpack_missing PACKAGE: unpacks a server's package into build/unpacked, because installing it would start the server.
unpack_missing() {
  local folder=$PWD/build/unpacked/$1
  [[ ! -d $folder ]] || return 0
  rm -rf "$folder.part"
  mkdir -p "$folder.part"
  (cd "$folder.part" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$1" && dpkg-deb -x ./*.deb . && rm ./*.deb)
  mv "$folder.part" "$folder"
}
