# Completion for mwfs, mwfs-brick and mwfsctl. The words come from each program's --help.
# shellcheck shell=bash

_mwfs_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

_mwfs_flags() {
    "$@" --help 2>/dev/null | grep -oE -- '--[a-z-]+' | sort -u
}

# Completes the last of a list of mount options.
_mwfs_options() {
    local before=${1%"${1##*,}"}
    _mwfs_offer "$(mwfs --help | sed -nE '/^Mount options/,$ s/^  ([a-z][a-z-]*=?).*/\1/p')" "${1##*,}"
    COMPREPLY=("${COMPREPLY[@]/#/$before}")
    compopt -o nospace +o default 2>/dev/null
}

_mwfs_mount_points() {
    local IFS=$'\n' path
    COMPREPLY=()
    for path in $(findmnt --types fuse.mwfs --output TARGET --noheadings --list); do
        [[ $path != "$1"* ]] || COMPREPLY+=("$path")
    done
    compopt -o filenames 2>/dev/null
}

_mwfs() {
    if [[ $3 == -o ]]; then
        _mwfs_options "$2"
    elif [[ $2 == -* ]]; then
        _mwfs_offer "$(_mwfs_flags "$1")" "$2"
    fi
}

_mwfsctl() {
    local command=${COMP_WORDS[1]}
    if ((COMP_CWORD == 1)); then
        _mwfs_offer "$("$1" --help | sed -nE 's/^  ([a-z][a-z-]*) .*/\1/p')" "$2"
    elif [[ $3 == -o ]]; then
        _mwfs_options "$2"
    elif [[ $2 == -* ]]; then
        _mwfs_offer "$(_mwfs_flags "$1" "$command")" "$2"
    elif [[ $3 == "$command" || $3 == -* ]] && "$1" "$command" --help 2>&1 | grep -q MOUNTPOINT; then
        _mwfs_mount_points "$2"
    fi
}

complete -o default -F _mwfs mwfs mwfs-brick
complete -o default -F _mwfsctl mwfsctl
