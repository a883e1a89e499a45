#!/usr/bin/env bash
# Runs Windows Python under Wine, from the root of a checkout: `tests/wine.sh -m pytest`.
# The first call sets it up in build/wine, with micromamba, uv and ld. This tests paths, files and
# encodings, but not PowerShell, cmd or Ctrl-C.
set -euo pipefail
home=${WINE_HOME:-$PWD/build/wine}

if [ ! -f "$home/ready" ] || [ setup.cfg -nt "$home/ready" ]; then
    # Python 3.12 crashes Wine 8.
    [ -d "$home/python" ] ||
        micromamba create -qy -p "$home/python" -c conda-forge --platform win-64 python=3.11
    uv pip install -q --python-platform windows --python-version 3.11 \
        --target "$home/python/Lib/site-packages" -r setup.cfg --extra serve --extra tables \
        build html5lib hypothesis openpyxl pytest setuptools
    # Libraries written in Rust take random bytes from a DLL that Wine 8 lacks. This one passes the
    # call on to an older function of the same form.
    printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$home/random.def"
    ld -m i386pep --shared --entry 0 -o "$home/python/bcryptprimitives.dll" "$home/random.def"
    touch "$home/ready"
fi

export WINEPREFIX=$home/prefix WINEDEBUG=-all WINEDLLOVERRIDES='mscoree=;mshtml=;ucrtbase=n,b'
export PYTHONPATH=Z:$PWD
# Wine gives Python usable standard streams only if they are pipes.
: | wine "$home/python/python.exe" "$@" 2>&1 | cat
