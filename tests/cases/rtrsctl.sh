# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# rtrsctl against real kernels, and what the kernel tells it.

. "$LAB/rtrsctl-guests.sh"

# state_is SIDE JQ_FILTER VALUE, of the first session
state_is() {
	[[ $(query "$1" status ".sessions[0] | $2") == "$3" ]]
}

expect_state() {
	expect_eq "$(query "$1" status ".sessions[0] | $2")" "$3" "$2 on $1"
}

testcase rtrsctl-map
case_rtrsctl_map() {
	local read='dd if=/dev/rnbd0 of=/dev/null count=1 iflag=direct'

	export_and_map --set policy=RR --set hold-time=5
	expect_state clt '.mpath_policy, .paths[].name, (.disks[] | .name, .size_bytes, .hold_time)' \
		"round-robin $(path 1) $(path 2) rnbd0 $((64 << 20)) 5"
	expect_state srv '.side, .paths[].state, (.disks[] | .name, .export)' \
		'server connected connected disk0 vm1'
	expect_exit 6 'already mapped as /dev/rnbd0' clt rtrsctl map vm1 --session lab
	expect_exit 6 'has no path to fd00:1::1' clt rtrsctl map vm2 fd00:1::1 --session lab

	expect_exit 2 'would shrink' clt rtrsctl resize vm1 32M
	clt 'rtrsctl resize /dev/rnbd0 "32 MiB" --force'
	expect_eq "$(get clt /sys/block/rnbd0/size)" 65536
	expect_exit 6 'is in use' clt 'rtrsctl unmap vm1@lab </dev/rnbd0'
	expect_exit 6 'mapped by lab' srv rtrsctl export remove vm1
	srv rtrsctl export remove vm1 --force
	expect_errno EIO clt "$read"
	expect_exit 5 'no export named vm1' clt rtrsctl remap vm1
	srv rtrsctl export add vm1 /dev/disk0 --allow any
	clt "rtrsctl remap vm1; $read"
	clt 'rtrsctl unmap --force rnbd0 </dev/rnbd0'

	# A name gives a path to each of its addresses.
	clt 'printf "%s storage\n" fd00:1::1 fd00:2::1 >>/etc/hosts; echo multi on >/etc/host.conf'
	expect_eq "$(query clt 'map vm1 storage --access RO' .session)" clt-storage
	expect_eq "$(query clt 'status clt-storage' '.sessions[] | .paths[].name, .disks[].access_mode')" \
		"$(path 1 ipv6) $(path 2 ipv6) ro"
	clt rtrsctl unmap --all
	wait_until 10 srv rtrsctl export remove vm1
	expect_eq "$(query srv 'export list' '.open, .exports')" 'false []'
}

testcase rtrsctl-paths
case_rtrsctl_paths() {
	local local_path

	export_and_map
	expect_exit 6 "serves lab; run 'rtrsctl link drain 10.0.2.1'" srv rtrsctl link drain link2
	clt rtrsctl link drain link2
	expect_exit 6 'lab has no other connected path' clt rtrsctl link drain rxe1
	expect_state clt '.paths[].state' 'connected down'
	clt 'rtrsctl link restore link2; rtrsctl path disconnect lab 10.0.1.2'
	expect_state clt '.paths[].state' 'down connected'
	expect_exit 6 'last connected path' clt rtrsctl path remove lab 10.0.2.1
	clt 'rtrsctl path reconnect lab 10.0.1.1; rtrsctl path remove lab 10.0.2.2@10.0.2.1'
	expect_exit 6 'already has this path' clt rtrsctl path add lab 10.0.1.1
	expect_exit 3 'has no path 10.0.2.1' clt rtrsctl path remove lab 10.0.2.1

	local_path=$(path 2 link-local)
	clt rtrsctl path add lab 'link2@[fd00:2::1]' "$(address srv 2 link-local)%link2"
	expect_state clt '.paths[].name' "$(path 1) $(path 2 ipv6) $local_path"
	clt rtrsctl path remove lab "${local_path//ip:/}"
	srv rtrsctl path disconnect lab 10.0.1.2
	wait_until 30 state_is clt '.paths[0] | .state, .reconnects > 1' 'connected true'
}

# expect_range SIDE TARGET DIR NAME: rtrsctl's range for the setting is the kernel's.
expect_range() {
	local message min max

	message=$(on "$1" "rtrsctl set $2 $4=x" 2>&1) || true
	expect_match "$message" 'from (-?[0-9]+) to ([0-9]+)'
	min=${BASH_REMATCH[1]} max=${BASH_REMATCH[2]}
	on "$1" "cd $3; before=\$(<$4)
		for value in $min $max; do echo \$value >$4; [[ \$(<$4) == \$value ]]; done
		for value in $((min - 1)) $((max + 1)); do if echo \$value >$4; then exit 1; fi; done
		echo \$before >$4"
}

testcase rtrsctl-settings
case_rtrsctl_settings() {
	local name before

	export_and_map
	before=$(query clt 'get lab' .)
	for name in $(jq -r 'del(.mpath_policy) | keys[]' <<<"$before"); do
		expect_range clt lab "$(session_dir clt)" "$name"
	done
	expect_range clt vm1 /sys/block/rnbd0/rnbd hold_time
	expect_range clt vm1 /sys/block/rnbd0/rnbd io_timeout
	expect_exit 2 'dead_path_ms must be' clt rtrsctl set lab policy=ml dead_path_ms=1
	expect_eq "$(query clt 'get lab' .)" "$before" 'the settings after a refusal'

	clt 'rtrsctl set lab Policy=min_latency "dead-path-ms = 700"; rtrsctl set rnbd0 hold_time=-1'
	expect_eq "$(query clt 'get lab' '.mpath_policy, .dead_path_ms')" 'min-latency 700'
	expect_eq "$(get clt /sys/block/rnbd0/rnbd/hold_time)" -1
	srv rtrsctl set --server require_auth=on max_paths=9
	expect_eq "$(query srv 'get --server' '.require_auth, .max_paths, length')" 'true 9 9'
}

# Count RoCE packets by link and DSCP where they arrive.
count_marked() {
	on "$1" "nft 'add table inet marks; flush table inet marks
		add chain inet marks input { type filter hook input priority 0; }
		add rule inet marks input iifname link1 udp dport 4791 ip dscp 10 counter
		add rule inet marks input iifname link2 udp dport 4791 ip dscp 26 counter'"
}

testcase rtrsctl-tos
case_rtrsctl_tos() {
	local side counts

	export_and_map --set tos=40 --set policy=rr
	clt 'rtrsctl set lab 10.0.2.1 tos=104; rtrsctl path reconnect lab 10.0.2.1'
	count_marked srv
	count_marked clt
	clt dd if=/dev/rnbd0 of=/dev/null bs=4k count=40 iflag=direct
	for side in srv clt; do
		mapfile -t counts < <(on $side nft list table inet marks | grep -oP 'packets \K\d+')
		expect_that "${counts[0]} >= 10 && ${counts[1]} >= 10" "the marked packets at $side"
	done
}

testcase rtrsctl-refusals on= long=latest
case_rtrsctl_refusals() {
	local map='rtrsctl map vm1 10.0.1.1'

	prepare
	expect_exit 4 'no route to 10.0.3.1' clt rtrsctl map vm1 10.0.3.1
	expect_exit 4 '10.0.1.9 is not an address of this machine' clt rtrsctl map vm1 10.0.1.9@10.0.1.1
	expect_exit 4 'no RTRS server listens at 10.0.1.1 \(port 1234\)' clt "$map"
	srv rtrsctl export add vm1 /dev/disk0 --allow 10.0.2.2 --access ro
	expect_exit 5 '^rtrsctl: server refused: no export named vm2$' clt rtrsctl map vm2 10.0.1.1
	expect_exit 5 'does not allow this client' clt "$map"
	srv rtrsctl export change vm1 --allow any
	expect_exit 5 'export vm1 is read-only' clt "$map"
	srv rtrsctl export change vm1 --access rw
	expect_exit 4 '^rtrsctl: [a-zA-Z ]+ 10.0.2.9 \(port 1234\).*with --allow-partial' clt "$map 10.0.2.9"
	clt "$map --session first"
	expect_exit 6 'another client has vm1 mapped for writing' clt "$map"
	srv rtrsctl set --server max_sessions=1
	expect_exit 5 'at its limit' clt "$map --access ro"
	expect_eq "$(query clt status '.sessions[].name')" first 'the sessions that are left'

	# The kernel closes what the dry run has named, and nothing else.
	expect_eq "$(srv rtrsctl export change vm1 --allow 10.0.1.0/24 --dry-run)" 'would change export vm1'
	expect_silent srv rtrsctl export change vm1 --allow 10.0.1.0/24
	expect_exit 0 'would close the mapping of vm1 by session first' \
		srv rtrsctl export change vm1 --allow 10.0.2.0/24 --dry-run
	expect_exit 0 '^close the mapping of vm1 by session first' srv rtrsctl export change vm1 --allow 10.0.2.0/24
}

testcase rtrsctl-keys
case_rtrsctl_keys() {
	local map="rtrsctl map vm1 $BOTH --session lab"

	prepare
	clt "rtrsctl key generate $SHARE/a.key; rtrsctl key generate $SHARE/b.key"
	srv "rtrsctl key add host1 $SHARE/a.key; rtrsctl set --server require_auth=yes
		rtrsctl export add vm1 /dev/disk0 --allow id:host1"
	expect_exit 5 'an identity is required' clt "$map"
	expect_exit 3 'no key for host1' clt "$map --identity host1"
	expect_exit 5 'same secret' clt "$map --identity host1 --key-file $SHARE/b.key"
	srv "rtrsctl key add --old host1 - <$SHARE/b.key"
	expect_eq "$(query srv 'key list' '.keys[] | .identity, .old')" 'host1 true host1 false'
	clt "$map --identity host1"
	expect_state srv '.identity, (.paths[0].features | index("auth") != null)' 'host1 true'

	srv rtrsctl key remove --old host1
	expect_exit 5 'cannot connect' clt rtrsctl path reconnect lab 10.0.1.1
	clt "rtrsctl key add --client host1 $SHARE/a.key; rtrsctl path reconnect lab 10.0.1.1"
	expect_exit 5 'b.key is not used.*no export' clt "${map/vm1/vm2} --identity host1 --key-file $SHARE/b.key"
	clt rtrsctl path reconnect lab 10.0.1.1
}

# follow_events SIDE: into $SCRATCH/SIDE.events.
follow_events() {
	on "$1" 'rtrsctl events --json' >"$SCRATCH/$1.events" &
	wait_until 20 on "$1" 'grep -qE "^\w+ +15 +[0-9]+ +00000001 " /proc/net/netlink'
}

# saw_event SIDE JQ_CONDITION
saw_event() {
	jq -es "any($2)" "$SCRATCH/$1.events" >/dev/null
}

expect_counters_of_io() {
	local side metrics

	for side in clt srv; do
		expect_state $side '.paths[] | .reads >= 10 and .latency_count >= 10 and .latency_sum_ns > 0
			and (.latency_histogram | length) == 24 and .inflight == 0 and .connected_ms > 0
			and .cm_events > 0 and .failed_completions == 0 and .features == ["ext"]' 'true true'
		metrics=$(on $side rtrsctl metrics)
		expect_eq "$(metric path_up path <<<"$metrics" | xargs)" "$(path 1) 1 $(path 2) 1"
		expect_eq "$(metric path_request_seconds_bucket le <<<"$metrics" | tail -n 1)" \
			"+Inf $(metric path_request_seconds_count side <<<"$metrics" | tail -n 1 | cut -d' ' -f2)"
	done
}

expect_traced() {
	local side=$1 trace event

	trace=$(get "$side" /sys/kernel/tracing/trace)
	for event in "${@:2}"; do
		grep -q " $event: " <<<"$trace" || fail "no event $event on $side"
	done
}

testcase rtrsctl-watch on= long=latest
case_rtrsctl_watch() {
	local on_link1 reader event

	on_link1=".session == \"lab\" and .path == \"$(path 1)\""
	export_and_map --set policy=rr
	follow_events clt
	follow_events srv
	put clt /sys/kernel/tracing/events/rtrs_clt/enable 1
	put srv /sys/kernel/tracing/events/rtrs_srv/enable 1
	clt dd if=/dev/rnbd0 of=/dev/null bs=4k count=40 iflag=direct
	expect_counters_of_io

	clt "until [[ -e $SHARE/stop ]]; do dd if=/dev/rnbd0 of=/dev/null bs=4k count=200 iflag=direct status=none; done" &
	reader=$!
	expect_eq "$(query clt 'top --count 1 --interval 2' '.paths[] | .reads_per_second > 0 and
		.read_bytes_per_second > .reads_per_second and .latency_ns > 0')" 'true true'
	cut_link 1
	wait_until 30 saw_event clt ".event == \"path_down\" and $on_link1 and .reason != null"
	wait_until 30 saw_event srv ".event == \"path_down\" and $on_link1"
	touch "$SHARE/stop"
	wait $reader
	expect_match "$(clt rtrsctl status)" '10.0.1.2@10.0.1.1 +[a-z]+ +- rxe1/1, last lost: [a-z]'
	expect_match "$(srv rtrsctl status)" 'last lost: .*10.0.1.1: [a-z]'
	expect_exit 1 'problem +10.0.1.2@10.0.1.1 of lab is not connected' clt rtrsctl doctor

	heal_link 1
	wait_until 30 saw_event clt ".event == \"path_up\" and $on_link1"
	wait_until 30 saw_event srv ".event == \"path_up\" and $on_link1"
	expect_state clt '.paths[0] | .reconnects > 0, .fences > 0, .longest_outage_ms > 0,
		.connecting_ms > 0, .last_connect_error' 'true true true true null'
	expect_traced clt rtrs_clt_{state,request,complete}
	expect_traced srv rtrs_srv_{path_state,request,reply}
	clt rtrsctl resize vm1 128M
	wait_until 10 saw_event clt '.event == "disk_resized" and .disk == "rnbd0"'
	clt rtrsctl unmap vm1
	wait_until 10 saw_event srv '.event == "session_closed" and .session == "lab"'

	# libudev has its own spelling of '!' in a name, and a name need not be UTF-8.
	clt "rtrsctl map vm1 10.0.1.1 --session \$'a!\\xff'; rtrsctl unmap vm1"
	for event in session_opened path_up session_closed; do
		wait_until 10 saw_event srv ".event == \"$event\" and .session == \"a!\\\\xff\""
	done
	saw_event clt '.event == "disk_online" and .disk == "rnbd0"'
}

# apply_text SIDE TEXT [OPTION...]: '|' in TEXT ends a line.
apply_text() {
	tr '|' '\n' <<<"$2" >"$SHARE/$1.conf"
	on "$1" "rtrsctl apply --config $SHARE/$1.conf ${*:3}"
}

testcase rtrsctl-apply
case_rtrsctl_apply() {
	local a='[export a]|device=/dev/disk0|allow=any' b='[export b]|device=/dev/disk1|allow=any'
	local server='[server]|port=4321' session='[session lab]|port=4321|path=10.0.1.1' before client

	prepare
	ram_disk disk1 8
	apply_text srv "$server|$a" --dry-run
	srv '[[ ! -d /sys/module/rnbd_server ]]'
	apply_text clt "$session|dead_path_ms=900|[disk a]|[disk b]|hold_time=7" --retry &>"$SCRATCH/out" &
	client=$!
	wait_until 30 grep -q 'clt.conf:5: no RTRS server listens' "$SCRATCH/out"
	apply_text srv "$server|$a|$b"
	wait $client
	expect_state clt '.disks[] | .export, .hold_time' 'a 60 b 7'
	expect_eq "$(on_both "rtrsctl apply --config $SHARE/\$HOSTNAME.conf" | uniq)" 'Nothing to change.'
	expect_eq "$(on_both 'rtrsctl save >/tmp/saved.conf; rtrsctl apply --config /tmp/saved.conf' | uniq)" \
		'Nothing to change.'

	# Neither a fault in the last line nor a dry run changes anything.
	before=$(query clt 'get lab' .)
	expect_exit 2 'clt.conf:6: ' apply_text clt "$session|policy=rr|[disk a]|access=wr"
	expect_exit 0 'would unmap /dev/rnbd1' apply_text clt "$session|policy=rr|[disk a]" --dry-run
	expect_eq "$(query clt 'get lab' .)" "$before"
	expect_exit 6 'export b is mapped by lab' apply_text srv "$server|$a"
	expect_exit 6 'listens elsewhere' apply_text srv "[server]|port=1234|$a|$b"
	expect_exit 6 'rnbd1 \(b\) is in use' apply_text clt "$session|[disk a]" '</dev/rnbd1'
	expect_state clt '.disks[].export' 'a b'

	apply_text clt "${session/10.0.1.1/10.0.2.1}|[disk a]|[disk b]|access=ro"
	expect_state clt '.paths[].name, (.disks[] | .access_mode, .hold_time)' "$(path 2) rw 60 ro 60"
	expect_eq "$(query clt 'get lab' .dead_path_ms)" 300
	apply_text srv "$server|$a" --force
	expect_eq "$(query srv 'export list' '.exports[] | .name, .sessions[]')" 'a lab'
	apply_text clt '# nothing'
	expect_eq "$(clt rtrsctl status)" 'No sessions.'
}

testcase rtrsctl-mainline
case_rtrsctl_mainline() {
	prepare mainline mainline
	expect_exit 1 "mainline's, which have no exports" srv rtrsctl export add vm1 /dev/disk0 --allow any
	srv '[[ ! -d /sys/module/rnbd_server ]]'
	load_server mainline
	clt "rtrsctl map /dev/disk0 $BOTH --session lab --set policy=rr"
	expect_state clt '.state, .mpath_policy, .paths[].state, .paths[0].fences, .disks[].name' \
		'online round-robin connected connected null rnbd0'
	expect_state srv '.paths[].state, .disks[].export' 'connected connected /dev/disk0'
	expect_eq "$(srv rtrsctl metrics | metric disk_up disk)" 'disk0 1'
	expect_exit 1 'no setting dead_path_ms' clt rtrsctl set lab policy=mi dead_path_ms=100
	expect_eq "$(query clt 'get lab' .mpath_policy)" round-robin
	expect_exit 0 "warning +the loaded rnbd-client is mainline's" clt rtrsctl doctor
	follow_events clt
	clt 'sleep 1; rtrsctl path disconnect lab 10.0.1.1'
	wait_until 10 saw_event clt '.event == "path_down"'
	clt rtrsctl unmap /dev/disk0

	unload_client
	use_modules clt ours
	expect_exit 5 'server cannot authenticate' \
		clt 'rtrsctl key generate - | rtrsctl map /dev/disk0 10.0.1.1 --identity host1 --key-file -'
}
