// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns the errno of a write to sysfs into a message and an exit code. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "address.h"
#include "explain.h"
#include "spec.h"
#include "sysfs.h"

#define LOG_RECORD_MAX	8192
#define LOG_LINES_SHOWN	4
#define CANNOT_CONNECT	" cannot connect: "
#define SERVER_REFUSED	"server refused"

/* What an errno means. The message is @before, the name of the subject, and @after. */
struct cause {
	int error;
	enum status status;
	enum { NOTHING, SERVERS, SESSION, EXPORT } subject;
	const char *before, *after;
	bool see_doctor;
};

/* The errors of a client that connects a path or opens a disk. An empty row ends the table. */
static const struct cause client_causes[] = {
	{ EHOSTUNREACH, UNREACHABLE, SERVERS, "cannot reach ", " over an RDMA device", true },
	{ EADDRNOTAVAIL, UNREACHABLE, SERVERS, "cannot reach ",
	  ": the source is no address of an RDMA device here" },
	{ ENETUNREACH, UNREACHABLE, SERVERS, "no route to ", "", true },
	{ ENETDOWN, UNREACHABLE, SERVERS, "the network link to ", " is down" },
	{ ETIMEDOUT, UNREACHABLE, SERVERS, "no answer from ", "", true },
	{ ECONNRESET, UNREACHABLE, SERVERS, "no RTRS server listens at ", ", or it hung up" },
	{ ECONNABORTED, UNREACHABLE, SESSION, "session ", " has no path up" },
	{ EADDRINUSE, IN_USE, SESSION, "server refused: another client has a session named " },
	{ EUSERS, REFUSED, NOTHING,
	  "server refused: it is at its limit of sessions, paths or connections" },
	{ ENOMEM, REFUSED, NOTHING,
	  "out of memory on either side, or the server's memory_budget_mb is used up" },
	{ ENOKEY, REFUSED, NOTHING,
	  "authentication failed: an identity is required, or one side has no key for it" },
	{ EKEYREJECTED, REFUSED, NOTHING,
	  "authentication failed: the server does not have the same secret for this identity" },
	{ ENOPROTOOPT, REFUSED, NOTHING,
	  "the server cannot authenticate, so it is probably mainline's; give no identity" },
	{ ESOCKTNOSUPPORT, UNREACHABLE, NOTHING,
	  "an RDMA device, here or on the server, is unfit; that host's kernel log says why" },
	{ EPROTO, FAILED, NOTHING, "the server's reply makes no sense" },
	{ ENOENT, REFUSED, EXPORT, "server refused: no export named " },
	{ ECONNREFUSED, REFUSED, EXPORT, "server refused: export ",
	  " does not allow this client, or not this access" },
	{ EROFS, REFUSED, EXPORT, "server refused: export ", " is read-only; ask for access ro" },
	{ EACCES, REFUSED, EXPORT, "server refused: the device behind ",
	  " is read-only; ask for access ro" },
	{ ENOMEDIUM, REFUSED, EXPORT, "server refused: the device behind ", " is missing" },
	{ ENOTBLK, REFUSED, EXPORT, "server refused: ", " is not a block device" },
	{ EBUSY, IN_USE, EXPORT, "server refused: the device behind ", " is in use on the server" },
	{ EPERM, IN_USE, EXPORT, "server refused: another client has ", " mapped for writing" },
	{ EINPROGRESS, IN_USE, EXPORT, "server refused: an earlier writer's IO is still in ",
	  "; see whether the disk hangs on the server" },
	{ ENOLCK, REFUSED, NOTHING,
	  "server refused: it cannot store who may write; run 'rtrsctl doctor' there" },
	{ EOPNOTSUPP, REFUSED, EXPORT, "server refused: ", " is zoned; ask for access ro" },
	{ ENOMSG, REFUSED, EXPORT, "the server is too old to hand over ",
	  "; write to force_close there, and map it again" },
	{ EMFILE, REFUSED, SESSION, "server refused: session ", " has too many disks" },
	{ EMEDIUMTYPE, REFUSED, EXPORT, "not resumed: ",
	  " is now another disk, has shrunk or has another block size; see rtrsctl(8) on remap" },
	{ ESTALE, REFUSED, EXPORT, "not resumed: the server lost cached writes to ",
	  "; unmount it, use --force, and check the filesystem" },
	{ EEXIST, IN_USE, SESSION, "session ", " already has this path or disk" },
	{}
};

static const struct cause take_over_forbidden = {
	ECONNREFUSED, REFUSED, EXPORT, "server refused: export ",
	" forbids a take-over, or does not allow this client or access"
};

/* The errors of a server that changes an export, or evicts its writers. */
static const struct cause export_causes[] = {
	{ EEXIST, IN_USE, EXPORT, "an export named ", " exists; see 'rtrsctl export change'" },
	{ ENOSPC, FAILED, NOTHING, "the server has as many exports as it can have" },
	{ ESRCH, NOT_FOUND, EXPORT, "export ", " has no such writer" },
	{ ENOLCK, FAILED, NOTHING, "the server cannot store who may write; try 'rtrsctl doctor'" },
	{ EINPROGRESS, IN_USE, EXPORT, "the writer is evicted, but its IO is still in " },
	{ E2BIG, BAD_INPUT, EXPORT, "export ", ": its options exceed a page" },
	{}
};

static void note_failure(struct attempt *attempt, const char *text)
{
	const char *head = format(" %s: path ", attempt->session), *found = strstr(text, head);

	if (found && strstr(found, CANNOT_CONNECT))
		list_add(&attempt->failures, format("%s", found + strlen(head)));
}

static void read_log(struct attempt *attempt, int fd)
{
	char record[LOG_RECORD_MAX];
	ssize_t len;

	while ((len = read(fd, record, sizeof(record) - 1)) > 0) {
		const char *text;

		record[len] = '\0';
		record[strcspn(record, "\n")] = '\0';
		text = strchr(record, ';');
		if (!text || !attempt->session || !strstr(text, attempt->session) ||
		    !(strstr(text, "rtrs") || strstr(text, "rnbd")))
			continue;
		note_failure(attempt, text);
		if (attempt->log.count < LOG_LINES_SHOWN)
			list_add_once(&attempt->log, format("%s", text + 1));
	}
}

/* Only the kernel's log tells which of several paths failed, and why. */
void attempt_begin(struct attempt *attempt)
{
	attempt->kmsg = sysfs_copy() ? -1 : open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (attempt->kmsg >= 0)
		lseek(attempt->kmsg, 0, SEEK_END);
}

/* After a failure, keeps what the kernel has logged about the session. Returns @error. */
int attempt_end(struct attempt *attempt, int error)
{
	if (attempt->kmsg < 0)
		return error;
	if (error)
		read_log(attempt, attempt->kmsg);
	close(attempt->kmsg);
	return error;
}

int attempt_write(struct attempt *attempt, const char *dir, const char *file, const char *value)
{
	attempt_begin(attempt);
	return attempt_end(attempt, sysfs_write(dir, file, value));
}

/* Returns the kernel's words for the last path that failed, or those of the C library. */
const char *attempt_reason(const struct attempt *attempt, int error)
{
	const char *failure = list_at(&attempt->failures, attempt->failures.count - 1);

	return failure ? after_prefix(strstr(failure, CANNOT_CONNECT), CANNOT_CONNECT) :
			 strerror(error);
}

/* A cause that is about an export does not count if the attempt named none. */
static const struct cause *find_cause(const struct cause *causes, const struct attempt *attempt,
				      int error)
{
	for (const struct cause *cause = causes; cause->error; cause++)
		if (cause->error == error && (cause->subject != EXPORT || attempt->export))
			return cause;
	return NULL;
}

/* The kernel ends a reason with its errno, by name or, if it was built without names, by number. */
static bool reason_has(const char *reason, int error)
{
	return strstr(reason, format("(-%s)", strerrorname_np(error) ?: "")) ||
	       strstr(reason, format("(-%d)", error));
}

static bool route_has_failed(const struct attempt *attempt, const struct route *route, int error)
{
	const char *failure;

	list_for_each(failure, &attempt->failures)
		if (reason_has(failure, error) &&
		    route_matches(route, format("%.*s", (int)strcspn(failure, " "), failure)))
			return true;
	return false;
}

/* Names the servers whose paths have failed with @error, or all if the log does not tell. */
static const char *servers_of(const struct attempt *attempt, int error)
{
	const struct route *route;
	struct list failed = {};

	if (!attempt->routes)
		return "the server";
	list_for_each(route, attempt->routes)
		if (route_has_failed(attempt, route, error))
			list_add(&failed, route);
	return routes_describe(failed.count ? &failed : attempt->routes, attempt->port);
}

/* Returns the kernel's words if a server has refused a path with @error, or else NULL. */
static const char *refusal_of(const struct attempt *attempt, int error)
{
	const char *failure;

	list_for_each(failure, &attempt->failures)
		if (reason_has(failure, error) && strstr(failure, CANNOT_CONNECT SERVER_REFUSED))
			return strstr(failure, SERVER_REFUSED);
	return NULL;
}

static const char *doctor_hint(const struct attempt *attempt)
{
	const char *command = "rtrsctl doctor";
	const struct route *route;

	for (size_t i = 0; attempt->routes && (route = list_at(attempt->routes, i)); i++)
		command = format("%s %s", command,
				 without_ip_prefixes(route->src_given ? route_text(route) :
									route->dst));
	if (attempt->port && !same(attempt->port, DEFAULT_PORT))
		command = format("%s --port %s", command, attempt->port);
	if (attempt->identity && *attempt->identity)
		command = format("%s --identity %s", command, attempt->identity);
	return format("; try '%s'", command);
}

static enum status report_cause(const struct cause *cause, const struct attempt *attempt)
{
	const char *subjects[] = {
		[NOTHING] = "",
		[SERVERS] = servers_of(attempt, cause->error),
		[SESSION] = attempt->session,
		[EXPORT] = attempt->export,
	};

	return fail(cause->status, "%s%s%s%s", cause->before, subjects[cause->subject],
		    cause->after ?: "", cause->see_doctor ? doctor_hint(attempt) : "");
}

/*
 * Prints why a client's attempt failed with @error, and returns the exit code. The
 * kernel's log lines follow, unless the message already names the session or the export.
 */
enum status explain(const struct attempt *attempt, int error)
{
	const struct cause *cause = find_cause(client_causes, attempt, error);
	const char *refusal = refusal_of(attempt, error), *line;
	enum status status;

	if (attempt->takes_over && error == take_over_forbidden.error)
		cause = &take_over_forbidden;
	/* The table reads this errno as the client's own. */
	if (refusal && (!cause || error == EADDRNOTAVAIL))
		return fail(REFUSED, "%s: %s", servers_of(attempt, error), refusal);
	if (cause)
		status = report_cause(cause, attempt);
	else
		status = fail(FAILED, "%s: %s", attempt->export ?: servers_of(attempt, error),
			      strerror(error));
	if (!cause || cause->subject == NOTHING || cause->subject == SERVERS)
		list_for_each(line, &attempt->log)
			fail(status, "kernel: %s", line);
	return status;
}

/* A reconnect fails with one errno whatever the cause, so the exit code comes from @reason. */
enum status explain_reconnect(const char *path, const char *reason, int error)
{
	enum status status = UNREACHABLE;

	if (!reason || !*reason)
		reason = strerror(error);
	for (const struct cause *cause = client_causes; cause->error; cause++)
		if (cause->subject != EXPORT && reason_has(reason, cause->error))
			status = cause->status;
	if (status == UNREACHABLE && after_prefix(reason, SERVER_REFUSED))
		status = REFUSED;
	return fail(status, "cannot connect %s: %s", without_ip_prefixes(path), reason);
}

/* Prints why the server could not do as asked with an export, and returns the exit code. */
enum status explain_export(const char *name, int error)
{
	const struct attempt attempt = { .export = name };
	const struct cause *cause = find_cause(export_causes, &attempt, error);

	if (cause)
		return report_cause(cause, &attempt);
	return fail(FAILED, "cannot export %s: %s", name, strerror(error));
}
