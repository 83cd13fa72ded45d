#!/bin/bash
# Make FOLDER/sysroot, with Bookworm's arm64 Python and numpy, and describe a Pi's CPU in it.
#
# Usage: tests/deploy/arm_sysroot.sh FOLDER cortex-a72|cortex-a76
set -euo pipefail
work=$1 cpu=$2
sysroot=$work/sysroot

if [[ ! -e $sysroot/usr/lib/python3/dist-packages/numpy ]]; then
    mkdir -p "$sysroot"
    debootstrap --download-only --arch=arm64 --variant=minbase --include=python3-numpy \
        bookworm "$work/debian"
    for package in "$work"/debian/var/cache/apt/archives/*.deb; do
        dpkg-deb --extract "$package" "$sysroot"
    done
fi

# ONNX Runtime reads /proc/cpuinfo, and qemu looks for a path in the sysroot first.
part=0xd08 features="fp asimd evtstrm crc32 cpuid"
if [[ $cpu == cortex-a76 ]]; then
    part=0xd0b features+=" aes pmull sha1 sha2 atomics fphp asimdhp asimdrdm lrcpc dcpop asimddp"
fi
mkdir -p "$sysroot/proc"
for ((core = 0; core < $(nproc --all); core++)); do
    printf '%s\t: %s\n' processor "$core" Features "$features" "CPU implementer" 0x41 \
        "CPU architecture" 8 "CPU variant" 0x0 "CPU part" "$part" "CPU revision" 3
    echo
done >"$sysroot/proc/cpuinfo"
