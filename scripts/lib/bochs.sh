# Runs x86-64 programs on a CPU that Bochs emulates, under a Linux kernel with no network. All of it
# lies in the folder $guest. A job and its files cross on a raw disk, after a block that says
# whether one waits, and what the job prints comes back on the serial port.

# Debian's own Bochs has a debugger built in, and takes several times as long.
need_bochs() {
  need_packages make:make xz-utils:xz xorriso:xorriso
  unpack_packages "$guest/parts" amd64 linux-image-cloud-amd64 busybox-static bochsbios vgabios \
    isolinux syslinux-common
  [[ -x $guest/bochs/bochs ]] && return
  say "building Bochs from Debian 13's source package"
  rm -rf "$guest/bochs"
  mkdir -p "$guest/bochs"
  (
    cd "$guest/bochs"
    local mirror apt=(private_apt "$PWD/apt" amd64)
    mirror=$("${apt[@]}" indextargets --no-release-info --format '$(REPO_URI)' 'Release: bookworm')
    echo "deb-src ${mirror%%$'\n'*} trixie main" >sources.list
    apt+=(-o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=-)
    "${apt[@]}" update && "${apt[@]}" source --download-only bochs &&
      tar -xf bochs_*.orig.tar.xz --strip-components=1 &&
      CXXFLAGS=-O2 ./configure --with-nogui --disable-{plugins,docbook,readline} \
        --enable-{cpu-level=6,x86-64,avx,evex,pci,cdrom,all-optimizations} &&
      make -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" bochs
  ) &>"$guest/log" || fail "could not build Bochs; see $guest/log"
}

# Writes boot.iso, with a system that runs one job after another.
make_guest() {
  local files=$guest/files cd=$guest/cd parts=$guest/parts
  local module modules=(scsi_common scsi_mod libata ata_piix sd_mod)
  rm -rf "$files" "$cd"
  mkdir -p "$files"/{bin,dev,proc,sys,tmp} "$cd"
  cp "$parts/bin/busybox" "$files/bin"
  for module in "${modules[@]}"; do cp "$(find "$parts" -name "$module.ko")" "$files"; done
  cat >"$files/init" <<INIT
#!/bin/busybox sh
/bin/busybox --install /bin
mount -t devtmpfs dev /dev; mount -t proc proc /proc; mount -t sysfs sys /sys
for module in ${modules[*]}; do insmod /\$module.ko; done
stty -onlcr
export TERM=dumb
while true; do
  read -r word blocks 2>/dev/null </dev/sda && [ "\$word" = job ] || continue
  dd if=/dev/sda bs=10K skip=1 count=\$blocks 2>/dev/null | tar x
  . /job </dev/null 2>/errors
  status=\$?
  tar c errors "\$@" 1<>/dev/sda 2>/dev/null
  echo "end of job: \$status"
done
INIT
  chmod +x "$files/init"
  (cd "$files" && find . | bin/busybox cpio -o -H newc 2>/dev/null) >"$cd/initrd"
  cp "$parts"/boot/vmlinuz-* "$cd/linux"
  cp "$parts"/usr/lib/{ISOLINUX/isolinux.bin,syslinux/modules/bios/ldlinux.c32} "$cd"
  # Bochs has FSRM with fast strings off, on which Linux's memmove hangs.
  echo "default linux initrd=initrd console=ttyS0,115200 loglevel=3 panic=-1 mitigations=off" \
    cryptomgr.notests init_on_alloc=0 clearcpuid=fsrm >"$cd/isolinux.cfg"
  xorriso -as mkisofs -quiet -o "$guest/boot.iso" -b isolinux.bin -no-emul-boot -boot-load-size 4 \
    -boot-info-table "$cd" 2>/dev/null
}

# boot_guest CPU_MODEL
boot_guest() {
  rm -f "$guest"/{disk.lock,serial}
  echo >"$guest/disk"
  truncate -s 504M "$guest/disk"
  mkfifo "$guest/serial"
  cat >"$guest/bochsrc" <<RC
cpu: model=$1, ips=100000000, reset_on_triple_fault=0
memory: guest=2048, host=2048
romimage: file=parts/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=parts/usr/share/vgabios/vgabios.bin
ata0-master: type=disk, path=disk
ata1-master: type=cdrom, path=boot.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=serial
panic: action=fatal
error: action=ignore
RC
  # While Bochs holds the pipe, its writes cannot fail, and a reader sees the end only if it dies.
  env -C "$guest" bochs/bochs -q -f bochsrc </dev/null &>"$guest/log" 3<>"$guest/serial" &
  echo $! >"$guest/pid"
}

stop_guest() { kill -KILL "$(<"$guest/pid")"; }

# in_guest PROGRAM ARGUMENT...: each argument that is the whole path of a file is copied in, and
# each whole path at which nothing lies is copied back, if the program writes it.
in_guest() {
  local word line= sent=() wanted=()
  for word in "${@:2}"; do
    if [[ $word == /* && -f $word ]]; then sent+=("$word"); fi
    if [[ $word == /* && ! -e $word ]]; then wanted+=("$word"); fi
  done
  echo "set -- ${wanted[*]@Q}; rm -f \"\$@\"; ${*@Q}" >"$guest/job"
  tar -c --dereference --hard-dereference -C / "${sent[@]#/}" -C "$guest" job >"$guest/tar"
  dd if="$guest/tar" of="$guest/disk" bs=10K seek=1 conv=notrunc status=none
  echo "job $(($(stat -c %s "$guest/tar") / 10240))" 1<>"$guest/disk"
  kill -CONT "$(<"$guest/pid")" &&
    while IFS= read -r line && [[ $line != *"end of job: "* ]]; do
      echo "$line"
    done <"$guest/serial"
  [[ $line == *"end of job: "* ]] || { echo "Bochs has stopped; see $guest/log" >&2 && return 2; }
  # It would keep a core busy.
  kill -STOP "$(<"$guest/pid")"
  printf %s "${line%end of job: *}"
  tar -xOf "$guest/disk" errors >&2
  for word in "${wanted[@]}"; do
    tar -xOf "$guest/disk" "${word#/}" >"$word" 2>/dev/null || rm "$word"
  done
  return "${line##* }"
}

# send_programs PROGRAM...: with their shared libraries.
send_programs() {
  local libraries
  mapfile -t libraries < <(ldd "$@" | grep -oP '\s\K/\S+' | sort -u)
  in_guest true "$@" "${libraries[@]}"
}
