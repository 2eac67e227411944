#!/bin/sh
# Runs a program and its arguments on an emulated Ice Lake, so that a machine without AVX-512
# executes the real instructions. With no arguments, it runs the crate's unit tests there. The guest
# has no network, and is stopped after LIMIT seconds.
#
# It needs Debian's bochs, bochsbios, bochs-term, vgabios, isolinux, syslinux-common, xorriso, cpio
# and busybox-static, and in KERNEL an x86-64 Linux image, such as linux-image-cloud-amd64's.
set -eu
kernel=$(realpath "${KERNEL:?set KERNEL to a vmlinuz file}")
if [ $# = 0 ]; then
  export KERNEL="$kernel" CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER="$(realpath "$0")"
  exec cargo test --lib --manifest-path "$(dirname "$0")/../Cargo.toml"
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch/root/proc" "$scratch/root/dev" "$scratch/cd"
strip -o "$scratch/root/program" "$1"
shift
cd "$scratch"
cp /bin/busybox root/
ldd root/program | grep -o '/[^ ]*' | xargs cp -L --parents -t root
cat >root/init <<END
#!/busybox sh
/busybox mount -t proc proc /proc
/busybox mount -t devtmpfs dev /dev
/busybox stty -F /dev/ttyS1 raw 115200
/busybox grep -qw avx512ifma /proc/cpuinfo && /program $* >/dev/ttyS1 && echo "guest: passed with IFMA"
/busybox sleep 1
/busybox poweroff -f
END
chmod +x root/init
(cd root && find . | cpio --quiet -o -H newc) >cd/initrd

cp "$kernel" cd/vmlinuz
cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 cd/
# Linux turns AVX off if it sees the sizes that Bochs reports for compacted and protection-key state.
cat >cd/isolinux.cfg <<END
default vmlinuz initrd=initrd console=ttyS0 loglevel=2 mitigations=off clearcpuid=xsaves,xsavec,pku,fsrm
END
xorriso -report_about sorry -as mkisofs -o cd.iso -b isolinux.bin -no-emul-boot \
  -boot-load-size 4 -boot-info-table cd

cat >bochsrc <<END
cpu: model=corei7_icelake_u, ips=200000000, reset_on_triple_fault=0
megs: 512
ata0-master: type=cdrom, path=cd.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console
com2: enabled=1, mode=file, dev=output
display_library: term
sound: driver=dummy
log: bochs.log
panic: action=fatal
END
# Debian's build starts in its debugger, and its text display needs a terminal.
printf 'continue\nquit\n' >commands
TERM=vt100 script -qc "timeout --foreground -s KILL ${LIMIT:-1800} bochs -q -f bochsrc -rc commands" /dev/null </dev/null >screen || true
[ ! -f output ] || cat output
cat console >&2 || tail -n 40 screen bochs.log >&2
grep -q "guest: passed with IFMA" console
