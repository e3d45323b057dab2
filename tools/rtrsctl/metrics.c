// SPDX-License-Identifier: GPL-2.0-or-later
/* rtrsctl metrics: the state in Prometheus's text format. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "state.h"

#define FIRST_BUCKET_NS	1024

struct metric {
	const char *name;
	const char *help;
	const char *members;	/* "paths", "disks", "identities", "server"; NULL for a session */
	const char *key;	/* the JSON member that has the value */
	double per_unit;	/* divides the value, unless it is 0 */
	const char *one_if;	/* the metric is 1 if the value is this text, else 0 */
	bool names_identity;	/* a new label would break the series of an older metric */
};

#define OF_LOAD(key, per_unit)	"disks", key, per_unit, NULL, true

static const struct metric metrics[] = {
	{ "session_up", "Whether the session takes requests.", NULL, "state", 0, "online" },
	{ "session_memory_bytes", "Buffers that the session holds.", NULL, "memory_bytes" },
	{ "disk_up", "Whether the disk is open on the server.", "disks", "state", 0, "open" },
	{ "disk_size_bytes", "The disk's size.", "disks", "size_bytes" },
	{ "disk_read_only", "Whether the disk refuses writes.", "disks", "read_only", 0, "true" },
	{ "disk_reads_total", "Read requests.", OF_LOAD("reads", 0) },
	{ "disk_read_bytes_total", "Bytes of read requests.", OF_LOAD("read_bytes", 0) },
	{ "disk_writes_total", "Write requests.", OF_LOAD("writes", 0) },
	{ "disk_write_bytes_total", "Bytes of write requests.", OF_LOAD("write_bytes", 0) },
	{ "disk_io_seconds_total", "Time that reads and writes took, summed up.",
	  OF_LOAD("latency_sum_ns", 1e9) },
	{ "disk_errors_total", "Requests that failed.", OF_LOAD("errors", 0) },
	{ "disk_inflight_requests", "Requests in flight.", OF_LOAD("inflight", 0) },
	{ "disk_oldest_request_seconds", "The age of the oldest request in flight.",
	  OF_LOAD("oldest_request_ms", 1e3) },
	{ "path_up", "Whether the path is connected.", "paths", "state", 0, "connected" },
	{ "path_reads_total", "Read requests.", "paths", "reads" },
	{ "path_read_bytes_total", "Bytes of read requests.", "paths", "read_bytes" },
	{ "path_writes_total", "Write requests.", "paths", "writes" },
	{ "path_write_bytes_total", "Bytes of write requests.", "paths", "write_bytes" },
	{ "path_inflight_requests", "Requests in flight.", "paths", "inflight" },
	{ "path_failovers_total", "Requests taken over from other paths.", "paths", "failovers" },
	{ "path_reconnects_total", "Successful reconnects.", "paths", "reconnects" },
	{ "path_failed_reconnects_total", "Failed reconnects.", "paths", "failed_reconnects" },
	{ "path_losses_total", "Times that the path was given up.", "paths", "losses" },
	{ "path_replaced_connections_total", "Connections replaced while the path stayed up.",
	  "paths", "replaced_connections" },
	{ "path_cm_events_total", "Connection manager events.", "paths", "cm_events" },
	{ "path_heartbeats_total", "Heartbeats sent.", "paths", "heartbeats" },
	{ "path_fences_total", "Fences.", "paths", "fences" },
	{ "path_failed_completions_total", "Work completions with an error.", "paths",
	  "failed_completions" },
	{ "path_resolving_seconds_total", "Time spent resolving.", "paths", "resolving_ms", 1e3 },
	{ "path_connecting_seconds_total", "Time spent connecting.", "paths", "connecting_ms",
	  1e3 },
	{ "path_connected_seconds_total", "Time spent connected.", "paths", "connected_ms", 1e3 },
	{ "path_longest_outage_seconds", "The longest outage.", "paths", "longest_outage_ms", 1e3 },
	{ "path_heartbeat_latency_seconds", "The last heartbeat's round trip.", "paths",
	  "heartbeat_latency_ns", 1e9 },
	{ "path_request_seconds", "Latency of requests.", "paths", "latency_histogram" },
	{ "identity_sessions", "Sessions of an identity with limits.", "identities", "sessions" },
	{ "identity_max_sessions", "The identity's limit on sessions.", "identities",
	  "max_sessions" },
	{ "identity_memory_bytes", "Memory of an identity with limits.", "identities",
	  "memory_bytes" },
	{ "identity_max_memory_bytes", "The identity's limit on memory.", "identities",
	  "max_memory_bytes" },
	{ "server_refused_paths_total", "Paths that the server refused.", "server",
	  "refused_paths" },
	{ "server_failed_authentications_total", "Paths refused for a missing or wrong secret.",
	  "server", "failed_authentications" },
	{ "server_refused_opens_total", "Times that a client was refused a disk.", "server",
	  "refused_opens" },
};

static const char *label(const char *name, const char *value)
{
	const char *text = printable(value ?: "");
	char *quoted = scratch(2 * strlen(text) + 1), *end = quoted;

	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			*end++ = '\\';
		*end++ = *text;
	}
	return format("%s=\"%s\"", name, quoted);
}

static const char *labels_of(const struct metric *metric, struct json_object *session,
			     struct json_object *object)
{
	const char *labels = format("%s,%s", label("side", json_text(session, "side")),
				    label("session", json_text(session, "name")));

	if (same(metric->members, "identities"))
		return label("identity", json_text(object, "name"));
	if (same(metric->members, "server"))
		return label("side", "server");
	if (metric->names_identity)
		labels = format("%s,%s", labels, label("identity", json_text(session, "identity")));
	if (same(metric->members, "paths"))
		return format("%s,%s", labels, label("path", json_text(object, "name")));
	if (same(metric->members, "disks"))
		return format("%s,%s,%s", labels, label("disk", json_text(object, "name")),
			      label("export", json_text(object, "export")));
	return labels;
}

static bool is_histogram(const struct metric *metric)
{
	return same(metric->key, "latency_histogram");
}

static void print_histogram(const struct metric *metric, const char *labels,
			    struct json_object *path)
{
	struct json_object *buckets = json_object_object_get(path, metric->key);
	size_t count = json_object_array_length(buckets);
	double limit_ns = FIRST_BUCKET_NS;
	int64_t total = 0;

	for (size_t i = 0; i < count; i++, limit_ns *= 2) {
		total += json_object_get_int64(json_at(buckets, i));
		printf("rtrs_%s_bucket{%s,le=\"%s\"} %" PRId64 "\n", metric->name, labels,
		       i + 1 < count ? format("%.10g", limit_ns / 1e9) : "+Inf", total);
	}
	printf("rtrs_%s_sum{%s} %.15g\n", metric->name, labels,
	       json_number(path, "latency_sum_ns") / 1e9);
	printf("rtrs_%s_count{%s} %" PRId64 "\n", metric->name, labels, total);
}

static void print_sample(const struct metric *metric, struct json_object *session,
			 struct json_object *object)
{
	const char *value = json_text(object, metric->key), *labels;

	if (!value)
		return;
	labels = labels_of(metric, session, object);
	if (is_histogram(metric)) {
		print_histogram(metric, labels, object);
		return;
	}
	if (metric->one_if)
		value = same(value, metric->one_if) ? "1" : "0";
	else if (metric->per_unit)
		value = format("%.15g", json_number(object, metric->key) / metric->per_unit);
	printf("rtrs_%s{%s} %s\n", metric->name, labels, value);
}

static void print_metric(const struct metric *metric, struct json_object *state)
{
	const char *type = strstr(metric->name, "_total") ? "counter" : "gauge";
	struct json_object *session, *member;

	printf("# HELP rtrs_%s %s\n", metric->name, metric->help);
	printf("# TYPE rtrs_%s %s\n", metric->name, is_histogram(metric) ? "histogram" : type);
	if (same(metric->members, "identities")) {
		json_for_each(member, state, "identities")
			print_sample(metric, NULL, member);
		return;
	}
	if (same(metric->members, "server")) {
		print_sample(metric, NULL, json_object_object_get(state, "server"));
		return;
	}
	json_for_each(session, state, "sessions") {
		if (!metric->members) {
			print_sample(metric, session, session);
			continue;
		}
		json_for_each(member, session, metric->members)
			print_sample(metric, session, member);
	}
}

static void print_metrics(struct json_object *state)
{
	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++) {
		print_metric(&metrics[i], state);
		scratch_release();
	}
}

enum status cmd_metrics(const struct args *args)
{
	struct state_filter filter = state_filter_from(args);
	struct json_object *state = state_read(&filter);

	document_print(state, option(args, OPT_JSON), print_metrics);
	return OK;
}
