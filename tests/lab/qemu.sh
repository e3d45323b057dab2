# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Starting and stopping guests. $VM is their folder: env holds their settings,
# share/ is $SHARE, and srv/ and clt/ hold each one's sockets and console.log.

COMMON_CMDLINE='loglevel=5 log_buf_len=4M printk.devkmsg=on rcupdate.rcu_expedited=1'
COMMON_CMDLINE+=' rcupdate.rcu_cpu_stall_timeout=60'
# With random addresses, QEMU would translate each program anew on each run.
COMMON_CMDLINE+=' norandmaps mitigations=off'

# Set the guests' shape from a case's options.
parse_shape() {
	local option

	KERNEL=latest GUESTS=pair CPUS=${RTRS_CPUS:-2} MEMORY='' ICOUNT='' EXCLUSIVE='' APPEND='' OTHER=''
	for option; do
		case $option in
		on=*) KERNEL=${option#*=} ;;
		cpus=*) CPUS=${option#*=} ;;
		memory=*) MEMORY=${option#*=} ;;
		append=*) APPEND+=" ${option#*=}" ;;
		other=srv | other=clt) OTHER=${option#*=} ;;
		single) GUESTS=single ;;
		icount) GUESTS=single CPUS=1 ICOUNT=yes ;;
		exclusive) EXCLUSIVE=yes ;;
		*) die "unknown option for guests: $option" ;;
		esac
	done
	SLOW=1
	[[ $KERNEL != debug ]] || SLOW=4 MEMORY=${MEMORY:-2048}
	MEMORY=${MEMORY:-1024}
}

sides() {
	[[ $GUESTS == pair ]] && echo clt srv || echo srv
}

# The folder of guest $1. A single guest is both "srv" and "clt".
guest_dir() {
	[[ $GUESTS == pair ]] && echo "$VM/$1" || echo "$VM/srv"
}

# At most two sets of guests run on a machine at once; more would only starve
# each other into timeouts. The gate serves those who wait in turn.
take_slot() {
	[[ -z ${RTRS_NO_SLOT:-} ]] || return 0
	mkdir -p "$CACHE/slots"
	exec 5>"$CACHE/slots/gate" 6>"$CACHE/slots/1" 7>"$CACHE/slots/2"
	flock 5
	if [[ $EXCLUSIVE ]]; then
		flock 6
		flock 7
	else
		until flock -n 6 || flock -n 7; do
			sleep 0.3
		done
	fi
	exec 5>&-
}

release_slot() {
	exec 6>&- 7>&-
}

# /dev/kvm can exist and yet not work, above all in nested virtual machines.
probe_kvm() {
	local kernel=$1 out=$2

	echo tcg >"$out/name"
	[[ -w /dev/kvm ]] || return 0
	timeout --foreground -s KILL 10 qemu-system-x86_64 -accel kvm -cpu host -smp 2 -m 1024 -nodefaults \
		-display none -no-reboot -serial "file:$out/console.log" -kernel "$kernel" \
		-append 'console=ttyS0 panic=-1' &>"$out/qemu.log" || return 0
	if grep -q 'Unable to mount root' "$out/console.log"; then
		echo kvm >"$out/name"
	fi
}

# Prints "kvm" or "tcg".
accelerator() {
	[[ ${RTRS_ACCEL:-} ]] || cached "$CACHE/accelerator" probe_kvm "$(kernel_image latest)"
	echo "${RTRS_ACCEL:-$(<"$CACHE/accelerator/name")}"
}

# Fetch and build all that guests of kernel $1 need to boot.
prepare_guests() {
	kernel_image "$1"
	initramfs "$1"
	channel_dir
	accelerator
	[[ -z ${OTHER:-} ]] || other_initramfs
} >/dev/null

# QEMU 7.2's cmpxchg16b can leave garbage in the flags, which now and then crashes
# the slab allocator. Only instruction counts keep it, as real CPUs have it.
cpu_arguments() {
	if [[ $ICOUNT ]]; then
		echo -accel tcg -icount shift=0,sleep=off -cpu qemu64,+rdrand
	elif [[ $(accelerator) == kvm ]]; then
		echo -accel kvm -cpu host
	else
		echo -accel tcg,thread=multi -cpu qemu64,+rdrand,-cx16
	fi
}

link_arguments() {
	local side=$1 link host=1 listen=on buffers=''

	[[ $GUESTS == pair ]] || return 0
	[[ $side == srv ]] || host=2 listen=off
	# When a queue pair fails, Soft-RoCE frees its packets with interrupts off, which
	# lockdep reports if they are from a page pool. Buffers that do not merge use none.
	[[ $KERNEL != debug ]] || buffers=,mrg_rxbuf=off
	for link in 1 2; do
		echo -netdev "stream,id=link$link,server=$listen,addr.type=unix,addr.path=../link$link"
		echo -device "virtio-net-pci,netdev=link$link,mac=52:54:00:00:0$link:0$host,host_mtu=9000,romfile=$buffers"
	done
}

# per_side SIDE VALUE: VALUE is either one for both guests or "server,client".
per_side() {
	[[ $1 == srv ]] && echo "${2%,*}" || echo "${2#*,}"
}

# start_qemu SIDE OWNER COMMAND...: COMMAND names the machine, and this adds what all
# guests have. A script can add more in the arrays QEMU_SRV and QEMU_CLT.
start_qemu() {
	local side=$1 owner=$2 links
	local -n extra=QEMU_${side^^}

	read -rd '' -a links < <(link_arguments "$side") || true
	mkdir "$VM/$side"
	mkfifo "$VM/$side/monitor.in"
	: >"$VM/$side/monitor.out"
	env -C "$VM/$side" "$CHANNEL/hub" "$owner" "${@:3}" "${links[@]}" -nodefaults -display none \
		-smp "$(per_side "$side" "$CPUS")" -m "$(per_side "$side" "$MEMORY")" \
		-serial file:console.log -monitor pipe:monitor \
		-chardev socket,id=agent,fd=3 -device virtio-serial-pci,max_ports=2 \
		-device virtserialport,chardev=agent,nr=1 \
		-virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
		-virtfs "local,path=$SHARE,mount_tag=share,security_model=none" \
		"${extra[@]}" </dev/null &>"$VM/$side/qemu.log" &
	echo $! >"$VM/$side/pid"
	disown
}

# On the older "pc" machine, the debug kernel spends minutes in ACPI methods.
launch_x86_guest() {
	local cpu cmdline="console=ttyS0 $COMMON_CMDLINE hostname=$1"

	cmdline+=" no_timer_check tsc=reliable cryptomgr.notests nosoftlockup"
	# The kernel patches its busiest code as it boots, and QEMU 7.2 can leave another
	# CPU running the stale breakpoint. So the guest starts its other CPUs afterwards.
	cmdline+=" maxcpus=1 noreplace-smp"
	# Likewise the scheduler, to record tasks' names, as any trace event goes on or off.
	cmdline+=" trace_options=norecord-cmd audit=0$APPEND"
	[[ $KERNEL != debug ]] || cmdline+=" kunit.autorun=1"
	[[ $ICOUNT || $(accelerator) == kvm ]] || cmdline+=" tsc_early_khz=$("$CHANNEL/tsc-rate")"
	read -ra cpu < <(cpu_arguments)
	start_qemu "$1" "$2" qemu-system-x86_64 "${cpu[@]}" -machine q35,i8042=off,sata=off,smbus=off,smm=off \
		-kernel "$(kernel_image "$KERNEL")" -initrd "$(initramfs "$KERNEL")" -append "$cmdline"
}

# launch_guest SIDE OWNER
launch_guest() {
	if [[ $1 == "$OTHER" ]]; then
		launch_other_guest "$@"
	else
		launch_x86_guest "$@"
	fi
}

# await_file SIDE FILE: wait for a booting guest to create FILE.
await_file() {
	local dir deadline=$((SECONDS + 180 * SLOW)) polls=0

	dir=$(guest_dir "$1")
	until [[ -e $2 ]]; do
		if ((SECONDS > deadline)) || [[ ! -d /proc/$(<"$dir/pid") ]] ||
			{ ((++polls % 20 == 0)) && tail -n 1 "$dir/console.log" | grep -q 'Kernel panic'; }; then
			grep -ahv -e "] \{2\}" -e "] R[A-Z0-9]*: " "$dir"/{qemu,console}.log |
				tail -n 30 >&2
			die "guest $1 did not boot"
		fi
		sleep 0.05
	done
}

write_settings() {
	local name

	for name in KERNEL RELEASE GUESTS OTHER SLOW VM SHARE CHANNEL BASE_MODULES; do
		printf '%s=%q\n' "$name" "${!name}"
	done
}

# boot_guests DIR [OWNER]: the guests last no longer than the process OWNER,
# which is this shell unless it is given.
boot_guests() {
	local owner=${2:-$BASHPID} side

	VM=$1 SHARE=$1/share
	CHANNEL=$(channel_dir)
	BASE_MODULES=$(base_modules "$KERNEL")
	RELEASE=$(<"$(kernel_dir "$KERNEL")/release")
	export VM RELEASE BASE_MODULES
	mkdir -p "$SHARE/.lab"
	write_settings | tee "$VM/env" >"$SHARE/.lab/env"
	cp "$LAB/guest" "$CHANNEL/agent" "$SHARE/.lab"

	launch_guest srv "$owner"
	if [[ $GUESTS == pair ]]; then
		await_file srv "$VM/srv/console.log"
		await_file srv "$VM/link2"
		launch_guest clt "$owner"
	fi
	for side in $(sides); do
		await_file "$side" "$VM/$side/ready"
	done
}

stop_guests() {
	local file

	[[ ${VM:-} ]] || return 0
	for file in "$VM"/*/pid; do
		[[ ! -e $file ]] || kill "$(<"$file")" 2>/dev/null || true
	done
	rm -rf "$VM"
	VM=
}

# monitor SIDE COMMAND: have QEMU's monitor do COMMAND, and wait until it has.
monitor() {
	local dir before

	dir=$(guest_dir "$1")
	note "$1 monitor: $2"
	before=$(grep -c '(qemu)' "$dir/monitor.out")
	echo "$2" 1<>"$dir/monitor.in"
	wait_until 10 more_prompts_than "$before" "$dir/monitor.out"
}

more_prompts_than() {
	(($(grep -c '(qemu)' "$2") > $1))
}

# A paused guest's clock stands still.
pause_guest() {
	monitor "$1" stop
	touch "$(guest_dir "$1")/paused"
}

resume_guest() {
	monitor "$1" cont
	rm -f "$(guest_dir "$1")/paused"
}

# Nothing is flushed or closed; the guest's memory, RAM disks included, is lost.
power_off() {
	pause_guest "$1"
	rm "$(guest_dir "$1")/ready"
	monitor "$1" system_reset
}

power_on() {
	resume_guest "$1"
	await_file "$1" "$(guest_dir "$1")/ready"
}

power_cycle() {
	power_off "$1"
	power_on "$1"
}

# A reboot by the guest's own kernel, which runs the drivers' shutdown hooks.
reboot_guest() {
	rm "$(guest_dir "$1")/ready"
	on "$1" 'setsid busybox reboot -f &>/dev/null &' || true
	await_file "$1" "$(guest_dir "$1")/ready"
}
