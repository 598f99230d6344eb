# What the project's scripts share. Sourced, not run.
# shellcheck shell=bash disable=SC2034

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${MWFS_BUILD:-$checkout/build}")

build_packages=(meson ninja-build pkg-config gcc libc6-dev libfuse3-dev fuse3 libev-dev libssl-dev
    libsqlite3-dev libxxhash-dev libglib2.0-dev libjansson-dev libmount-dev libsystemd-dev)

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

can_be_root() {
    ((EUID == 0)) || have sudo
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@"
}

# install_missing PACKAGE...
install_missing() {
    if ! have apt-get || ! have dpkg-query; then
        say "there is no apt here; if a step fails, install your system's equivalents of: $*"
        return
    fi
    local package missing=()
    for package; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -x installed \
            >/dev/null || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    local cure="as root, run: apt-get install ${missing[*]}"
    can_be_root || die "packages are missing and there is no sudo; $cure"
    say "installing ${missing[*]}"
    # One broken source fails the update, while the lists that matter may be good.
    apt_get update || say "apt-get update failed; trying the package lists as they are"
    apt_get install -y --no-install-recommends "${missing[@]}" >/dev/null ||
        die "the packages could not be installed; $cure"
}

build_programs() {
    [[ -f $build/build.ninja ]] || meson setup "$build" "$checkout" -Dtests=disabled >&2
    ninja -C "$build" >&2
}
