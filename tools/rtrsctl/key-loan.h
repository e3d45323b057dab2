/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A client's key that is loaded only while a command probes a server. */
#ifndef RTRSCTL_KEY_LOAN_H
#define RTRSCTL_KEY_LOAN_H

#include <sys/types.h>

#include "spec.h"

struct key_loan {
	pid_t lender;	/* 0 if nothing is lent */
	int pipe;	/* the loan ends when this is closed */
};

struct key_loan key_lend(const struct session_spec *session);
void key_return(const struct key_loan *loan);

#endif
