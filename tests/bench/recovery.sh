# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The parts "recovery" and "saturation": two guests with two links, at default
# settings, and fio writing.

SATURATION_SECONDS=600

# begin_writes DEPTH: they go on until end_writes, or until one fails.
begin_writes() {
	LIMIT=900 clt "echo \$\$ >/run/writer.pid; cd $SHARE/.lab
		exec fio --filename=$(client_disk 0) --eta=never --output-format=json --output=/run/fio.json \
			--time_based --runtime=800 --section=write-4k-$1 jobs.fio" &>/dev/null &
	WRITER=$!
	wait_until 30 clt test -s /run/writer.pid
	await_writes
}

await_writes() {
	LIMIT=300 in_guest clt await_writes "$(client_disk 0)" 200
}

# end_writes RESULT: fio's own report tells of errors and of the longest wait.
end_writes() {
	await_writes
	in_guest clt stop_writer
	wait "$WRITER" || true
	clt 'rm /run/writer.pid; sed -n "/^{/,\$p" /run/fio.json' >"$RAW/$CONTENDER.$1.$round.json"
}

# Some policies leave one path idle, and cutting that would show nothing.
busier_link() {
	local before

	before=$(in_guest clt packets_sent)
	await_writes
	link_that_sent_more "$before"
}

# silence_link DEPTH: sets "link", and leaves it cut.
silence_link() {
	begin_writes "$1"
	link=$(busier_link)
	cut_link "$link"
	LIMIT=300 in_guest clt await paths_up_are 1
	end_writes "silent-$1"
}

time_healing() {
	heal_link "$link" to-srv
	record path_back_us "$(LIMIT=300 in_guest clt heal "$link")"
}

reload_server() {
	begin_writes 1
	in_guest srv reload_server
	end_writes reload
}

# A round with mainline takes minutes, and its times are those of fixed timers.
recover() {
	local round link connect_us rounds=1

	[[ $CONTENDER != ours ]] || rounds=3
	serve 1
	attach 2
	for ((round = 1; round <= rounds; round++)); do
		silence_link 1
		time_healing
		silence_link 32
		time_healing
		reload_server
		((round == rounds)) || in_guest clt await paths_up_are 2
	done
}

part_recovery() {
	start_guests cpus=1 exclusive
	for_contenders recover ours mainline nvme
}

# Small and large IO together, and two busy loops for each CPU of each guest.
saturate() {
	local side connect_us

	serve 1
	attach 2
	for side in $(sides); do
		in_guest "$side" start_hogs
	done
	run_jobs "$(client_disk 0)" "$CONTENDER.json" --time_based --runtime=$SATURATION_SECONDS \
		--ioengine=libaio --direct=1 --thread --norandommap --rw=randrw --group_reporting \
		--name=small --bs=4k --iodepth=128 --numjobs=2 --name=large --bs=1m --iodepth=8
	record paths_given_up "$(in_guest clt count_path_losses)"
}

part_saturation() {
	start_guests cpus=2 exclusive
	for_contenders saturate ours
}
