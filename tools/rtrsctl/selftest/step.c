// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A step that waits for a stuck driver may never return, and may not even be killable.
 * So each runs in a child process, while the parent only watches the clock and the
 * user's signals, and is always able to print the report.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernel-log.h"
#include "report.h"
#include "step.h"

#define DEFAULT_TIMEOUT	"60"
#define MESSAGES_MAX	20
#define LOCK_FILE	"/run/rtrs-selftest-%s.lock"

enum outcome { PASSED, STEP_FAILED, HUNG, INTERRUPTED };

enum kind { TEST, GATHERING, CLEAN_UP };

static const char * const outcome_names[] = { "passed", "failed", "hung", "interrupted" };

struct child {
	pid_t pid;
	int messages, found;	/* files in memory */
	int wait_status;
};

static struct {
	struct json_object *report, *list;
	const char *lock;
	int timeout;
	sigset_t signals;
	atomic_uint *progress;	/* shared with the running step */
	enum outcome outcome;	/* of the first step that did not pass */
	enum status status;
	bool hung;
} steps;

/* Returns memory that steps share with their caller. It holds the file @fd, unless that is -1. */
void *shared_memory(int fd, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);

	if (memory == MAP_FAILED)
		die(FAILED, "out of memory");
	return memory;
}

/* Returns a file that has no name to clean up, and that programs inherit. */
int memory_file(const char *text)
{
	int fd = memfd_create("rtrsctl", 0);

	if (fd < 0 || dprintf(fd, "%s", text) < 0)
		die(FAILED, "cannot make a file in memory: %s", strerror(errno));
	return fd;
}

/* Returns the whole of a memory_file(), and closes it. */
char *file_text(int fd)
{
	struct stat info = {};
	char *text;

	fstat(fd, &info);
	text = scratch(info.st_size + 1);
	if (pread(fd, text, info.st_size, 0) < 0)
		*text = '\0';
	close(fd);
	return text;
}

/*
 * With one test on a side at a time, all that bears the test's name is this test's or was
 * left by a killed one. Children do not inherit the lock, so a stuck one cannot keep it.
 */
static void take_lock(enum side side)
{
	struct stat info = {};

	steps.lock = format(LOCK_FILE, side_names[side]);
	while (!info.st_nlink) {
		int fd = open(steps.lock, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

		if (fd < 0)
			die(FAILED, "cannot create %s: %s", steps.lock, strerror(errno));
		if (lockf(fd, F_TLOCK, 0) || fstat(fd, &info))
			die(IN_USE, "another self-test is running on this %s", side_names[side]);
	}
}

static void hold_signals(void)
{
	struct sigaction hangup;

	sigemptyset(&steps.signals);
	sigaddset(&steps.signals, SIGCHLD);
	sigaddset(&steps.signals, SIGINT);
	sigaddset(&steps.signals, SIGQUIT);
	sigaddset(&steps.signals, SIGTERM);
	/* Under nohup, the test goes on. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&steps.signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &steps.signals, NULL);
	signal(SIGCHLD, SIG_DFL);
	/* The clean-up must run even if nobody reads the output any more. */
	signal(SIGPIPE, SIG_IGN);
}

/* Returns the report, which steps_end() prints. */
struct json_object *steps_begin(const struct args *args, enum side side)
{
	steps.timeout = parse_number("--timeout", option(args, OPT_TIMEOUT) ?: DEFAULT_TIMEOUT,
				     1, 3600);
	if (sysfs_copy())
		die(BAD_INPUT, "the self-test needs the real sysfs; unset RTRSCTL_SYSFS");
	need_root();
	hold_signals();
	take_lock(side);
	steps.progress = shared_memory(-1, sizeof(*steps.progress));
	steps.report = json_object_new_object();
	json_set_text(steps.report, "side", side_names[side]);
	json_set_text(steps.report, "result", NULL);
	steps.list = json_set_array(steps.report, "steps");
	return steps.report;
}

/* A step counts as hung when it has not called this for step_timeout() seconds. */
void step_made_progress(void)
{
	(*steps.progress)++;
}

int step_timeout(void)
{
	return steps.timeout;
}

bool steps_hung(void)
{
	return steps.hung;
}

enum status steps_status(void)
{
	return steps.status;
}

static __noreturn void be_child(const struct child *child, step_fn run, const void *context)
{
	struct json_object *found = json_object_new_object();
	enum status status;

	/* In a group of its own, a step that cleans up is safe from the terminal's Ctrl-C. */
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sigprocmask(SIG_UNBLOCK, &steps.signals, NULL);
	dup2(child->messages, STDOUT_FILENO);
	dup2(child->messages, STDERR_FILENO);
	status = run(context, found);
	json_object_to_fd(child->found, found, JSON_C_TO_STRING_PLAIN);
	fflush(stdout);
	_exit(status);
}

/* Returns whether the user's signal ends the step. The first one spares the report's facts. */
static bool note_interrupt(enum kind kind)
{
	bool first = !steps.status;

	if (first) {
		steps.outcome = INTERRUPTED;
		steps.status = FAILED;
	}
	return kind == TEST || (kind == GATHERING && !first);
}

static enum outcome await_child(struct child *child, enum kind kind)
{
	const struct timespec tick = { .tv_nsec = 250000000 };
	double last_progress = seconds_now();
	unsigned int seen = *steps.progress;

	while (waitpid(child->pid, &child->wait_status, WNOHANG) != child->pid) {
		int number = sigtimedwait(&steps.signals, NULL, &tick);

		if (number > 0 && number != SIGCHLD && note_interrupt(kind))
			return INTERRUPTED;
		if (seen != *steps.progress) {
			seen = *steps.progress;
			last_progress = seconds_now();
		}
		if (seconds_now() > last_progress + steps.timeout)
			return HUNG;
	}
	return child->wait_status ? STEP_FAILED : PASSED;
}

static void add_messages(struct json_object *entry, const struct child *child, enum outcome outcome)
{
	struct list lines = split(file_text(child->messages), "\n"), messages = {};
	const char *line;

	list_for_each(line, &lines)
		if (messages.count < MESSAGES_MAX)
			list_add(&messages, after_prefix(line, "rtrsctl: ") ?: line);
	if (outcome == HUNG)
		list_add(&messages, format("no progress for %d s", steps.timeout));
	if (outcome == STEP_FAILED && WIFSIGNALED(child->wait_status))
		list_add(&messages, strsignal(WTERMSIG(child->wait_status)));
	json_set_texts(entry, "messages", &messages);
}

static void add_found(struct json_object *into, const struct child *child)
{
	struct json_object *found = json_tokener_parse(file_text(child->found));

	if (found) {
		json_object_object_foreach(found, key, value)
			json_object_object_add(into, key, json_object_get(value));
	}
	json_object_put(found);
}

static void note_outcome(const struct child *child, enum outcome outcome)
{
	bool exited = outcome == STEP_FAILED && WIFEXITED(child->wait_status);

	steps.hung |= outcome == HUNG;
	if (outcome == PASSED || steps.status)
		return;
	steps.outcome = outcome;
	steps.status = exited ? WEXITSTATUS(child->wait_status) : FAILED;
}

/* What the step finds goes to @into, or if that is NULL to its own entry in the report. */
static bool run_step(const char *name, step_fn run, const void *context, struct json_object *into,
		     enum kind kind)
{
	struct child child = { .messages = memory_file(""), .found = memory_file("") };
	struct json_object *entry = json_object_new_object();
	enum outcome outcome = STEP_FAILED;
	double start = seconds_now();

	fflush(stdout);
	child.pid = fork();
	if (!child.pid)
		be_child(&child, run, context);
	if (child.pid < 0) {
		dprintf(child.messages, "cannot start a process: %s\n", strerror(errno));
		child.wait_status = W_EXITCODE(FAILED, 0);
	} else {
		setpgid(child.pid, child.pid);
		outcome = await_child(&child, kind);
	}
	json_set_text(entry, "name", name);
	json_set_text(entry, "result", outcome_names[outcome]);
	json_set_number(entry, "ms", format("%.0f", (seconds_now() - start) * 1000));
	if (outcome == HUNG)
		kernel_stacks_add(entry, child.pid);
	if (child.pid > 0 && outcome != PASSED)
		kill(-child.pid, SIGKILL);
	add_messages(entry, &child, outcome);
	add_found(into ?: entry, &child);
	note_outcome(&child, outcome);
	if (kind == GATHERING && outcome == PASSED) {
		json_object_put(entry);
		return true;
	}
	json_object_array_add(steps.list, entry);
	fprintf(stderr, "%s: %s\n", name, outcome_names[outcome]);
	return outcome == PASSED;
}

/* Runs a step, unless one has failed or the user has interrupted. Returns whether it passed. */
bool step_test(const char *name, step_fn run, const void *context)
{
	return !steps.status && run_step(name, run, context, NULL, TEST);
}

/* The same, but what the step finds is added to @into. */
bool step_test_into(const char *name, step_fn run, const void *context, struct json_object *into)
{
	return !steps.status && run_step(name, run, context, into, TEST);
}

/* Runs a step whatever has happened, and lets no signal cut it short. */
bool step_clean_up(const char *name, step_fn run, const void *context)
{
	return run_step(name, run, context, NULL, CLEAN_UP);
}

/* Runs a step that adds facts to @into, whatever has happened. It is listed only if it fails. */
bool step_gather(const char *name, step_fn run, const void *context, struct json_object *into)
{
	return run_step(name, run, context, into, GATHERING);
}

/* Prints the report, and returns the status of the first step that did not pass. */
enum status steps_end(const struct args *args)
{
	unlink(steps.lock);
	json_set_text(steps.report, "result", outcome_names[steps.outcome]);
	document_print(steps.report, option(args, OPT_JSON), report_print);
	return steps.status;
}
