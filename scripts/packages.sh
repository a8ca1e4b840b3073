# shellcheck shell=bash
# The packages that the scripts need on Debian 12 and 13. Kernels and guest-only daemons are not here: the lab unpacks
# those into its cache.
# shellcheck disable=SC2034

library_packages=(
  libbpf-dev libelf-dev libdw-dev libmnl-dev libzstd-dev libcli11-dev libfmt-dev nlohmann-json3-dev libgtest-dev
  libgmock-dev librapidcheck-dev libibverbs-dev librdmacm-dev libunwind8 libpugixml-dev prometheus-cpp-dev
  libjs-chart.js zlib1g-dev libdebuginfod-dev libarchive-dev libkmod-dev libicu-dev libpython3-dev
)
build_packages=(g++ cmake ninja-build pkg-config clang bpftool ccache "${library_packages[@]}")
lab_packages=(kmod iproute2 make gcc libelf1 xz-utils ibverbs-providers e2fsprogs debian-archive-keyring)
if [[ $HOSTTYPE == aarch64 ]]; then lab_packages+=(qemu-system-arm); else lab_packages+=(qemu-system-x86); fi
cross_packages=(g++-aarch64-linux-gnu qemu-system-arm mmdebstrap debian-archive-keyring)
arm64_root_packages=(
  base-files base-passwd bash dash coreutils diffutils findutils grep sed mawk gzip tar util-linux mount procps libc-bin
  apt kmod iproute2 make ibverbs-providers ibverbs-utils rdmacm-utils debian-archive-keyring
  libnl-3-dev libnl-route-3-dev
)
demo_packages=(jq perftest rdmacm-utils)
packaging_packages=(dpkg-dev file rpm patchelf)
test_packages=(
  python3-pytest python3-pytest-xdist perftest rdmacm-utils ibverbs-utils libfabric-bin ucx-utils python3-pyverbs
  libnl-3-dev libnl-route-3-dev mmdebstrap
  python3-jsonschema python3-selenium chromium chromium-driver openmpi-bin zstd bzip2 gdb
  libucx-dev libfabric-dev libopenmpi-dev qperf fio jq git flex bison bc pahole libdebuginfod1 procps
  "${packaging_packages[@]}"
)
bench_packages=(python3 heaptrack time)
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

# host_mirror LABEL: prints the address of the host's apt source with this label.
host_mirror() {
  # shellcheck disable=SC2016 # apt expands the field
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Label: $1" | sed -n 1p
}

# debian_sources RELEASE: prints the lines of a sources.list for that release, on the host's mirrors.
debian_sources() {
  local mirror security as_root=()
  ((EUID == 0)) || as_root=(sudo)
  [[ -n $(host_mirror Debian) ]] || "${as_root[@]}" apt-get update -qq >&2
  mirror=$(host_mirror Debian) security=$(host_mirror Debian-Security)
  if [[ -z $mirror ]]; then
    echo "apt's sources name no mirror of Debian" >&2
    return 1
  fi
  echo "deb $mirror $1 main"
  [[ -z $security ]] || echo "deb $security $1-security main"
}

# unpack_missing PACKAGE [PART...]: unpacks a package into build/unpacked. Installing it would start a server, or change
# a setting of the host's kernel. A PART is a package that only some releases have split off from it.
unpack_missing() {
  local package folder=$PWD/build/unpacked/$1
  [[ ! -d $folder ]] || return 0
  rm -rf "$folder.part"
  mkdir -p "$folder.part"
  for package in "$@"; do
    [[ $package == "$1" || -n $(apt-cache show "$package" 2>/dev/null) ]] || continue
    (cd "$folder.part" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package" && dpkg-deb -x ./*.deb . &&
      rm ./*.deb)
  done
  mv "$folder.part" "$folder"
}
