// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * add-secret NAME SECRET KEYRING: "keyctl add logon", for a guest that has no keyctl.
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: add-secret NAME SECRET KEYRING");
	if (syscall(SYS_add_key, "logon", argv[1], argv[2], strlen(argv[2]), atol(argv[3])) < 0)
		err(1, "%s", argv[1]);
	return 0;
}
