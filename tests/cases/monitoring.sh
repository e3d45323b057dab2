# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# What each side shows of a disk, of refusals and of the secrets that are in use.

. "$LAB/faults.sh"
. "$LAB/rtrsctl-guests.sh"

promtool() {
	local dir

	dir=$CACHE/promtool/$(remembered promtool candidate_version trixie promtool)
	cached "$dir" unpack_promtool
	"$dir/usr/bin/promtool" "$@"
}

unpack_promtool() {
	unpack_packages trixie "$1" promtool
}

testcase monitoring-alerts on=host
case_monitoring_alerts() {
	local metrics name

	promtool check rules tools/prometheus/alerts.yml
	promtool test rules tests/prometheus/alerts-test.yml
	use_empty_sysfs
	metrics=$(rtrsctl metrics)
	grep -o 'rtrs_[a-z_]*' "$ROOT/tools/prometheus/alerts.yml" | while read -r name; do
		expect_match "$metrics" "# TYPE $name " 'the metrics'
	done
}

# disk_state SIDE EXPORT JQ_FILTER
disk_state() {
	query "$1" status ".sessions[].disks[] | select(.export == \"$2\") | $3"
}

map_two_disks() {
	prepare
	null_disk disk1 16
	give_key alice
	srv "modprobe dm-mod; dmsetup create sick --table '0 8192 linear /dev/disk1 0'
		rtrsctl export add well /dev/disk0 --allow id:alice
		rtrsctl export add sick /dev/mapper/sick --allow id:alice"
	clt "rtrsctl map well $BOTH --session lab $(login alice); rtrsctl map sick --session lab"
}

testcase monitoring-counts long=debug
case_monitoring_counts() {
	local side reads

	map_two_disks
	reads=$(disk_state srv well .reads)
	clt 'dd if=/dev/zero of=/dev/rnbd0 bs=8k count=50 oflag=direct; dd if=/dev/rnbd0 of=/dev/null count=7 iflag=direct'
	srv "dmsetup load sick --table '0 8192 error'; dmsetup resume sick"
	expect_errno EIO clt 'dd if=/dev/zero of=/dev/rnbd1 count=1 oflag=direct'
	expect_eq "$(disk_state srv well .reads)" $((reads + 7)) "the server's reads"
	for side in srv clt; do
		expect_eq "$(disk_state $side well '.writes, .write_bytes, .errors, .inflight, .oldest_request_ms')" \
			'50 409600 0 0 0' "the counts of $side"
		expect_eq "$(disk_state $side sick .errors)" 1 "the errors of $side"
		on $side rtrsctl metrics >"$SCRATCH/metrics"
		promtool check metrics <"$SCRATCH/metrics"
		expect_eq "$(metric disk_writes_total identity <"$SCRATCH/metrics" | sort | xargs)" 'alice 1 alice 50'
		expect_match "$(on $side rtrsctl top --count 1 --interval 0.1)" 'lab +alice +[a-z0-9-]+ +sick .* 1'
	done
}

is_stuck() {
	[[ $(on "$1" rtrsctl status) =~ sick,.*stuck\ for\ [0-9]+\ s ]]
}

testcase monitoring-stuck-disk
case_monitoring_stuck_disk() {
	local side reader

	map_two_disks
	srv dmsetup suspend --nolockfs sick
	clt 'dd if=/dev/rnbd1 of=/dev/null count=1 iflag=direct' &
	reader=$!
	for side in srv clt; do
		wait_until 30 is_stuck $side
		expect_eq "$(disk_state $side sick .inflight) $(disk_state $side well .oldest_request_ms)" '1 0'
		expect_exit 1 'problem +/dev/[a-z0-9-]+ \(export sick, session lab\) is stuck' on $side rtrsctl doctor
	done
	srv dmsetup resume sick
	wait $reader
	for side in srv clt; do
		expect_eq "$(disk_state $side sick '.oldest_request_ms, .latency_sum_ns >= 1e10')" '0 true'
	done
}

# The client returns under its old name, finds its disk still busy, and leaves again.
testcase monitoring-stuck-without-session on= long=latest
case_monitoring_stuck_without_session() {
	local writer

	map_two_disks
	srv dmsetup suspend --nolockfs sick
	clt 'dd if=/dev/zero of=/dev/rnbd1 count=1 oflag=direct' &
	writer=$!
	wait_until 10 prints 1 disk_state srv sick .inflight
	clt rtrsctl unmap --force --all
	expect_job_fails $writer
	clt "rtrsctl map well $BOTH --session lab --identity alice; rtrsctl unmap well"
	wait_until 20 srv 'test ! -e /sys/class/rtrs-server/lab'
	expect_eq "$(disk_state srv sick .inflight)" 1
	srv dmsetup resume sick
	wait_until 20 prints '' query srv status '.sessions[]'
}

testcase monitoring-identities
case_monitoring_identities() {
	local users='(.keys + .other_keys)[] | select(.identity == "alice") | .sessions | length' before

	map_two_disks
	give_key bob
	null_disk disk2 8
	srv rtrsctl export add other /dev/disk2 --allow id:bob
	expect_exit 5 'same secret' clt "rtrsctl discover 10.0.1.1 --identity bob --key-file $SHARE/alice.key"
	expect_exit 5 'does not allow' clt rtrsctl map other --session lab
	wait_until 10 prints '1 1 1' query srv status '.server | .refused_paths, .failed_authentications, .refused_opens'
	clt "rtrsctl map other 10.0.1.1 --session second $(login bob)"

	expect_eq "$(query srv 'key list' '.keys[].fingerprint')" "$(query clt 'key list' '.keys[].fingerprint')"
	srv "rtrsctl key generate $SHARE/new.key; rtrsctl key add alice $SHARE/new.key"
	expect_match "$(srv rtrsctl key list)" 'alice +server +other +[0-9a-f]{16} +lab'
	srv "rtrsctl key add --old alice $SHARE/alice.key"
	expect_eq "$(query srv 'key list' "$users")" '1 0' 'the users of the old and the new secret'
	clt "rtrsctl key add --client alice $SHARE/new.key; rtrsctl path reconnect lab 10.0.1.1"
	expect_eq "$(query srv 'key list' "$users")" '1 1'
	clt rtrsctl path reconnect lab 10.0.2.1
	expect_eq "$(query srv 'key list' "$users")" '0 1'

	before=$(clt date +%s)
	expect_exit 0 'close the mapping of well by session lab.*end session lab' srv rtrsctl identity evict alice
	expect_eq "$(query srv status '.sessions[].name') $(query srv 'key list' '.keys[].identity')" 'second bob'
	wait_until 30 prints true query clt 'status lab' ".sessions[0] | [.paths[] | .last_error_time,
		.last_connect_error_time] + [.disks[].last_error_time] | all(. >= $before)"
	expect_match "$(clt rtrsctl status)" 'last lost: .* at 20[0-9-]{8} [0-9:]{8}'
	expect_exit 3 'no key and no session' srv rtrsctl identity evict alice
	clt 'dd if=/dev/rnbd2 of=/dev/null count=1 iflag=direct'
}
