// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A client's key that is loaded only while a command probes a server. It may be a wrong
 * one, so it must not stay if the command is killed. A signal handler could not see to
 * that, because only a fatal signal ends the kernel's wait. So a child process unloads it.
 */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "key-loan.h"
#include "key.h"
#include "probe.h"

static __noreturn void await_end(int pipe, const char *identity)
{
	struct list sessions;
	const char *session;
	char nothing;

	setsid();
	if (read(pipe, &nothing, sizeof(nothing)))
		_exit(FAILED);
	/* A disk may have been mapped with the key meanwhile. */
	sessions = sessions_of(CLIENT, identity);
	list_for_each(session, &sessions)
		if (!after_prefix(session, PROBE_PREFIX))
			_exit(OK);
	_exit(key_unload(CLIENT, key_name(identity, false)));
}

static struct key_loan start_loan(const struct session_spec *session)
{
	struct key_loan loan;
	int ends[2];

	loan.lender = pipe2(ends, O_CLOEXEC) ? -1 : fork();
	if (loan.lender < 0)
		die(FAILED, "cannot start a process: %m");
	close(ends[!loan.lender]);
	if (!loan.lender)
		await_end(ends[0], session->identity);
	loan.pipe = ends[1];
	die_on(key_load(CLIENT, key_name(session->identity, false), session->secret));
	return loan;
}

/* Loads the session's secret, if it has one and its identity has no key. */
struct key_loan key_lend(const struct session_spec *session)
{
	struct key_loan loan = {};
	int lock;

	if (!session->secret)
		return loan;
	/* The child inherits the lock, so no other command takes a lent key for a lasting one. */
	lock = open(sysfs_path(transport_parameters(CLIENT), "keyring"), O_RDONLY | O_CLOEXEC);
	if (lock < 0 || flock(lock, LOCK_EX))
		die(FAILED, "cannot lock the client's keyring: %m");
	if (!key_is_loaded(CLIENT, key_name(session->identity, false)))
		loan = start_loan(session);
	close(lock);
	return loan;
}

void key_return(const struct key_loan *loan)
{
	if (!loan->lender)
		return;
	close(loan->pipe);
	waitpid(loan->lender, NULL, 0);
}
