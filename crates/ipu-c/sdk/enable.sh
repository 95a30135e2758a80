# Source this file, and compilers, linkers and CMake find ipupy's C++ SDK as they would find Poplar's.
# Only bash and zsh tell a sourced file where it is. In another shell, set ipupy_sdk to this folder first.
ipupy_sdk=${ipupy_sdk:-$(CDPATH= cd "$(dirname "${BASH_SOURCE:-$0}")" >/dev/null && pwd)}

# Puts a folder at the front of a variable's list, unless it is there.
ipupy_prepend() {
    eval "ipupy_list=\${$1-}"
    case "$ipupy_list:" in
        "$2":*) ;;
        *) ipupy_list=$2${ipupy_list:+:$ipupy_list} ;;
    esac
    export "$1=$ipupy_list"
}

if [ -f "$ipupy_sdk/lib/libipupy.so" ]; then
    export POPLAR_SDK_ENABLED="$ipupy_sdk"
    ipupy_prepend PATH "$ipupy_sdk/bin"
    # Unlike CPATH, this makes them system headers, and puts them after the headers for codelets.
    ipupy_prepend CPLUS_INCLUDE_PATH "$ipupy_sdk/include"
    ipupy_prepend LIBRARY_PATH "$ipupy_sdk/lib"
    # Only a program that the gold linker has linked needs this one.
    ipupy_prepend LD_LIBRARY_PATH "$ipupy_sdk/lib"
    ipupy_prepend CMAKE_PREFIX_PATH "$ipupy_sdk"
else
    echo "enable.sh: the SDK is not in $ipupy_sdk; set ipupy_sdk to the folder of this file, and source it again" >&2
fi
unset ipupy_sdk ipupy_list
unset -f ipupy_prepend
