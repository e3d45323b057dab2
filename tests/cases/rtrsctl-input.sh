# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# What rtrsctl makes of its command line, its file and the names that peers choose.
# These run on the host, under sanitizers, with a made-up sysfs.

. "$LAB/rtrsctl.sh"

sample_config() {
	cat <<-'END'
		[server]
		require_auth = yes

		[identity host1]
		key_file = host1.key

		[export vm1]
		device = /dev/vg0/vm1
		allow = 192.0.2.0/24 id:host1
		access = ro

		[session host1]
		path = 127.0.0.1 127.0.0.2
		policy = round-robin
		identity = host1
		key_file = host1.key

		[disk vm2]
		hold_time = 300
	END
}

SAMPLE_PLAN="would start the server
would set require_auth=yes in server
would load the server's key rtrs:host1
would add export vm1: /dev/vg0/vm1, ro, for id:host1 ip:192.0.2.0/24
would load the client's key rtrs:host1
would open session host1 to 127.0.0.1 or 127.0.0.2 (port 1234)
would set mpath_policy=round-robin in session host1
would map vm2 (rw) in session host1
would set hold_time=300 in disk vm2"

# The plan for the sample, as the sed script $1 rewrites it.
plan_after() {
	sample_config | sed -E "$1" >rtrs.conf
	rtrsctl apply --dry-run --config rtrs.conf
}

testcase rtrsctl-config-variants on=host
case_rtrsctl_config_variants() {
	local script long

	use_empty_sysfs
	printf -v long '%0500d' 0
	for script in '' 's/$/\r/' '1s/^/\xef\xbb\xbf/' 's/ /\t/g' 's/^/ \t/; s/$/  /' 's/ = /=/' \
		's/ = /: /' 's/ /\xc2\xa0/g' G '/^$/d' 's/^\[?[a-z_]+/\U&/; s/ (yes|ro|round-robin|id:)/\U&/' \
		'1s/^/# note\n/; :a; N; $!ba; s/\n/\r/g' \
		'/^[a-z]+_/s/_/-/' 's/$/ # note/' 's/$/\t; note/' "1i# $long" 's/= (.*)/= "\1"/' \
		's/\[(.*) (.*)\]/[ \1  "\2" ]/' '/^(path|allow)/s/([0-9]) /\1, /' \
		's/^(path|allow) = (.*) (.*)/\1 = \2\n\1 = \3/' 's/= yes/= True/; s/round-robin/RR/' \
		's/= 300/= +0300/' "/^allow/s/ id/$(printf ' 192.0.2.0\\/24%.0s' {1..40}) id/" \
		'1i[disk vm2]\nhold_time = 300
		/^\[disk/,$d'; do
		expect_eq "$(plan_after "$script")" "$SAMPLE_PLAN" "the plan after '$script'"
	done
	sample_config | head -c -1 >rtrs.conf
	printf '\xef\xbb\xbf%s\r\n' "$(<host1.key)" >host1.key
	expect_eq "$(rtrsctl --config=rtrs.conf --dry-run APPLY)" "$SAMPLE_PLAN"
	expect_match "$(plan_after "s/export vm1/export ${long::254}/")" "export ${long::254}: "
}

# plan_with SECTION LINE: the plan for the sample, with a further line in that section.
plan_with() {
	plan_after "/^\\[$1 /a$2"
}

testcase rtrsctl-limit-values on=host
case_rtrsctl_limit_values() {
	local value

	use_empty_sysfs
	for value in 1572864 1536K 1.5M 1.5m '1.5 MiB/s' 1536kib 1572.864kB '1.572864 MB/S' '1572864 B/s'; do
		expect_match "$(plan_with export "Max-Read-Bandwidth = $value")" 'max_read_bandwidth=1.5 MiB/s'
	done
	for value in 2500 2.5k '2.5K IOPS' 02500; do
		expect_match "$(plan_with export "max_write_iops = $value")" $'max_write_iops=2500\n'
	done
	for value in none MAX Unlimited; do
		expect_eq "$(plan_with export "max_write_iops = $value")" "$SAMPLE_PLAN"
	done
	for value in 0 100 -1M 100Mb/s 100Mbit 100Mbps 1,5M 1.2.3M 100.000 M 1e9 9999999999P; do
		expect_exit 2 'rtrs.conf:8: max_write_bandwidth must be' plan_with export "max_write_bandwidth = $value"
	done
	for value in 0 1 10.000 10,000 5KiB 5k/h; do
		expect_exit 2 'rtrs.conf:8: max_read_iops must be' plan_with export "max_read_iops = $value"
	done
	expect_match "$(plan_with identity 'max_memory = 256 MiB')" 'give identity host1 max_memory=256 MiB'
	expect_exit 2 'from 1 MiB' plan_with identity 'max_memory = 256'
	expect_exit 2 "no key 'max_memory'" plan_with export 'max_memory = 256M'
	expect_exit 2 'give --max-sessions' rtrsctl identity limit host1
}

# expect_fault SED_SCRIPT LINE REGEX
expect_fault() {
	expect_exit 2 "^rtrsctl: rtrs.conf:$2: [^"$'\n'"]*$3[^"$'\n'"]*\$" plan_after "$1"
}

testcase rtrsctl-config-faults on=host
case_rtrsctl_config_faults() {
	use_empty_sysfs
	expect_fault 's/hold_time/holdtime/' 19 "no key 'holdtime'"
	expect_fault 's/300/5m/' 19 "whole number from -1 to 604800, not '5m'"
	expect_fault 's/ = 300/ 300/' 19 'expected KEY = VALUE'
	expect_fault 's/ = yes/ yes/' 2 'expected KEY = VALUE'
	expect_fault 's/300//' 19 'has no value'
	expect_fault '$aHold-Time = 5' 20 'given twice'
	expect_fault '$a[EXPORT vm1]' 20 'already at rtrs.conf:7'
	expect_fault '$a[export vm3]' 20 'needs a device'
	expect_fault '$a[disk vm3]\nexport = vm2' 20 'maps the same export'
	expect_fault '$a[disk vm3]\npoll_queues = 1' 20 'cannot share its session'
	expect_fault '$asession = host2' 18 'no \[session host2\]'
	expect_fault d 1 'the file is empty'
	expect_fault '1d' 1 'before any'
	expect_fault 's/\[export/[exprot/' 7 "no section type 'exprot'"
	expect_fault 's/export vm1\]/export vm1/' 7 'ends with'
	expect_fault 's/export vm1/export vm1 allow=any/' 7 'cannot contain spaces'
	expect_fault 's/session host1/session host.example/' 12 "cannot contain '.'"
	expect_fault '/^allow/d' 7 'needs allow'
	expect_fault 's|/24|/33|' 9 'from 0 to 32'
	expect_fault 's/id:host1/host1/' 9 'id:IDENTITY'
	expect_fault 's|/dev/vg0/vm1|/dev/null|' 8 'not a block device'
	expect_fault 's/127.0.0.2/127.0.0.256/' 13 'neither an address nor a host name'
	expect_fault 's/127.0.0.2/127.0.0.2:1234/' 13 'give the port apart'
	expect_fault '16d' 12 'needs a key_file'
	expect_fault '5s/host1.key/missing.key/' 5 'cannot read missing.key'
	expect_fault "5s/host1.key/$(<host1.key)/" 5 'name of a file, not the secret'
	expect_fault 's/./&\x00/g' 1 UTF-16
	expect_fault "\$a$(printf '%09000d' 0)" 20 'longer than 8192'
	chmod 644 host1.key
	expect_fault '' 5 'open to every user'
	expect_exit 2 'cannot read none.conf' rtrsctl apply --config none.conf
}

testcase rtrsctl-usage on=host
case_rtrsctl_usage() {
	use_empty_sysfs
	expect_exit 2 '^Usage: ' rtrsctl
	expect_exit 2 "no command 'mount'" rtrsctl mount
	expect_exit 2 'takes one of: add, remove, reconnect, disconnect' rtrsctl path
	expect_exit 2 "bad option '--colour'" rtrsctl status --colour
	expect_exit 2 'has no option --force' rtrsctl status --force
	expect_exit 2 'usage: rtrsctl resize' rtrsctl resize rnbd0
	expect_exit 2 'needs a value' rtrsctl map vm1 127.0.0.1 --port
	expect_exit 2 "both 'ro' and 'rw'" rtrsctl map vm1 127.0.0.1 --access ro --access rw
	expect_exit 2 'cannot contain spaces' rtrsctl map 'vm1 access_mode=rw' 127.0.0.1
	expect_exit 2 'name the server' rtrsctl map vm1
	expect_exit 2 "no setting 'hold' here.*hold_time" rtrsctl map vm1 127.0.0.1 --set hold=1
	expect_exit 2 'whole number of bytes, KiB' rtrsctl resize rnbd0 10GB
	expect_exit 2 'say who may map it' rtrsctl export add vm1 /dev/vg0/vm1
	expect_exit 3 'no mapped disk named rnbd0' rtrsctl unmap rnbd0
	expect_exit 3 'no session named \.\.' rtrsctl status ..
	expect_exit 6 'File exists' rtrsctl key generate host1.key
	expect_exit 1 'cannot write the output' eval 'rtrsctl status >/dev/full'
	expect_eq "$(rtrsctl STATUS)" 'No sessions.'
	expect_eq "$(rtrsctl help export add)" "$(rtrsctl Export Add -h)"
}

# completions WORD...: what bash offers for the last word.
completions() {
	local COMP_WORDS=(rtrsctl "$@") COMP_CWORD=$# COMPREPLY

	set +eu
	. "$ROOT/tools/rtrsctl.bash"
	_rtrsctl rtrsctl "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
	echo "${COMPREPLY[*]}"
}

testcase rtrsctl-unfit-adapters on=host
case_rtrsctl_unfit_adapters() {
	local dir=sys/class/infiniband found

	use_empty_sysfs
	mkdir -p $dir/{irdma0,mana_0,hns_0,hns_1}/{ports/1,device}
	echo '4: ACTIVE' | tee $dir/{irdma0,mana_0}/ports/1/state
	echo '4: RNIC' >$dir/irdma0/node_type
	ln -s ../../../../bus/pci/drivers/mana $dir/mana_0/device/driver
	ln -s ../../../../bus/pci/drivers/hns3 $dir/hns_0/device/driver
	ln -s ../../../../bus/pci/drivers/hns3 $dir/hns_1/device/driver
	echo 0x21 >$dir/hns_0/device/revision
	echo 0x30 >$dir/hns_1/device/revision
	echo '# nothing' >rtrs.conf
	found=$(rtrsctl doctor --config rtrs.conf) && fail 'doctor has found no problem'
	expect_match "$found" 'irdma0/1 cannot be used: it speaks iWARP'
	expect_match "$found" 'mana_0/1 cannot be used: it has no reliable connections'
	expect_eq "$(grep -o 'hns_./1 can only be.*registration' <<<"$found" | cut -c1-5)" hns_0 'what only serves'
	expect_match "$found" 'there is no active RDMA port'
}

# A server learns its sessions' names from clients.
testcase rtrsctl-strange-names on=host
case_rtrsctl_strange_names() {
	local name=$'a"\\$(touch pwned)\e[2J\n\xff\xc3\xa9' shown='a"\x5c$(touch pwned)\x1b[2J\x0a\xffé' dir

	use_empty_sysfs
	dir=sys/class/rtrs-server/$name/paths/ip:192.0.2.2@ip:192.0.2.1
	mkdir -p "$dir/stats"
	echo 1 2 3 4 >"$dir/stats/rdma"
	expect_eq "$(rtrsctl status --json | jq -r '.sessions[0].name')" "$shown"
	expect_eq "$(rtrsctl metrics | metric path_writes_total session)" "$shown 3"
	expect_eq "$(rtrsctl status --json | jq -c '.sessions[0].paths[0] | [.losses, .replaced_connections]')" '[null,null]'
	echo 5 >"$dir/stats/losses"
	echo 6 >"$dir/stats/replaced_connections"
	expect_eq "$(rtrsctl metrics | metric path_losses_total session)" "$shown 5"
	expect_eq "$(rtrsctl metrics | metric path_replaced_connections_total session)" "$shown 6"
	expect_eq "$(rtrsctl status | wc -l)" 3 'the lines of the tree'
	expect_eq "$({ rtrsctl status && rtrsctl top --count 1 --interval 0.1; } | tr -d '\n -~')" ''

	expect_eq "$(completions re)" 'resize remap'
	expect_eq "$(completions path re)" 'remove reconnect'
	expect_eq "$(completions map vm1 --a)" '--access --allow-partial'
	expect_eq "$(completions map --access r)" 'ro rw'
	expect_match "$(completions status a)" touch
	[[ ! -e pwned ]] || fail 'completion ran a name as a command'
}
