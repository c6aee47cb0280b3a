# shellcheck shell=bash
_zklock() {
    # bash splits words at ':' and '=', which would cut a server from its port. Join them again.
    local line=${COMP_LINE:0:COMP_POINT} words=() word
    for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
        if [[ ${#words[@]} == 0 || $line == [[:space:]]* ]]; then words+=(''); fi
        line=${line#"${line%%[![:space:]]*}"}
        words[-1]+=${line:0:${#word}}
        line=${line:${#word}}
    done
    mapfile -t COMPREPLY < <(
        _ZKLOCK_COMPLETE=bash _CLAP_COMPLETE_INDEX=$((${#words[@]} - 1)) zklock -- "${words[@]}" 2>/dev/null
    )
    # bash replaces only the last of those pieces.
    local kept=${words[-1]%"$2"}
    COMPREPLY=("${COMPREPLY[@]#"$kept"}")
    if [[ ${COMPREPLY-} == */ ]]; then compopt -o nospace; fi
}
complete -o bashdefault -F _zklock zklock
