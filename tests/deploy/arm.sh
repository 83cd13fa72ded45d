#!/bin/bash
# Run the end-to-end test on the real aarch64 wheels, with Bookworm's Python, numpy and OpenCV, as
# a Pi 4's Cortex-A72. Then compare the networks' vectors with this machine's, as a Pi 4 and a Pi 5.
# Emulation says nothing about speed.
#
# Usage: tests/deploy/arm.sh [FOLDER]    FOLDER keeps the Arm files for the next run
# Needs root (for debootstrap), debootstrap, qemu-user-static, mosquitto, and the weights: in
# EDGEFACE_WEIGHTS_DIR, or where `make test` leaves them.
# HOST_PYTHON is this machine's Python with edgeface installed.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(realpath -m "${1:-.cache/arm}")
sysroot=$work/sysroot
python=${HOST_PYTHON:-.venv/bin/python}
export ORT_DISABLE_TELEMETRY=1 OPENBLAS_NUM_THREADS=1
export EDGEFACE_WEIGHTS_DIR=${EDGEFACE_WEIGHTS_DIR:-$PWD/.cache/weights}

unpack_debian() {
    debootstrap --download-only --arch=arm64 --variant=minbase --include=python3-numpy \
        bookworm "$work/debian"
    for package in "$work"/debian/var/cache/apt/archives/*.deb; do
        dpkg-deb --extract "$package" "$sysroot"
    done
}

add_wheels() {
    local pip=(python3 -m pip install --quiet --target "$work/wheels" --python-version 3.11
        --no-warn-conflicts --only-binary :all: --platform manylinux2014_aarch64)
    for minor in {17..36}; do pip+=(--platform "manylinux_2_${minor}_aarch64"); done
    "$python" -c 'import tomllib
print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
        >"$work/requirements.txt"
    "${pip[@]}" -r "$work/requirements.txt" numpy==1.24.2 'opencv-python-headless==4.10.*' \
        hypothesis pytest pytest-timeout
    "${pip[@]}" --no-deps nimfa==1.4.0
    rm -r "$work"/wheels/numpy* # a Pi uses Debian's
}

# ONNX Runtime reads /proc/cpuinfo, and qemu looks for a path in the sysroot first.
describe_cpu() {
    local part=0xd08 features="fp asimd evtstrm crc32 cpuid"
    if [[ $1 == cortex-a76 ]]; then
        part=0xd0b features+=" aes pmull sha1 sha2 atomics fphp asimdhp asimdrdm lrcpc dcpop asimddp"
    fi
    mkdir -p "$sysroot/proc"
    for ((core = 0; core < $(nproc --all); core++)); do
        printf '%s\t: %s\n' processor "$core" Features "$features" "CPU implementer" 0x41 \
            "CPU architecture" 8 "CPU variant" 0x0 "CPU part" "$part" "CPU revision" 3
        echo
    done >"$sysroot/proc/cpuinfo"
}

# It is its own sys.executable, so the processes that a test starts are emulated too.
become() {
    describe_cpu "$1"
    local libraries=$sysroot/usr/lib/aarch64-linux-gnu
    cat >"$work/python" <<END
#!/bin/sh
exec qemu-aarch64-static -cpu $1 -L "$sysroot" -0 "$work/python" \\
    -E LD_LIBRARY_PATH="$libraries/blas:$libraries/lapack" -E PYTHONHOME="$sysroot/usr" \\
    -E PYTHONPATH="$PWD:$work/wheels" -E PYTHONNOUSERSITE=1 "$sysroot/usr/bin/python3.11" "\$@"
END
    chmod +x "$work/python"
}

built_from=$(cat pyproject.toml tests/deploy/arm.sh | sha256sum)
if [[ $(cat "$work/built" 2>/dev/null) != "$built_from" ]]; then
    mkdir -p "$sysroot"
    [[ -e $sysroot/usr/lib/python3/dist-packages/numpy ]] || unpack_debian
    rm -rf "$work/wheels"
    add_wheels
    echo "$built_from" >"$work/built"
fi

"$python" -m tests.deploy.vectors write "$work/vectors.npz"
for cpu in cortex-a76 cortex-a72; do
    become "$cpu"
    echo "== $cpu"
    "$work/python" -m tests.deploy.vectors compare "$work/vectors.npz"
done
# Emulated floating point takes seconds for each face, which is close to losing a visit.
EDGEFACE_PRECISION=int8 "$work/python" -m pytest -p no:cacheprovider --timeout 1800 \
    tests/daemon/test_end_to_end.py
