// SPDX-License-Identifier: GPL-2.0-or-later
/* Which files make up the configuration: rtrs.conf, and those in conf.d beside it. */
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config-files.h"
#include "sysfs.h"

#define MAIN_FILE	"rtrs.conf"

static int is_drop_in(const struct dirent *entry)
{
	return !fnmatch("*.conf", entry->d_name, FNM_PERIOD);
}

/* apply removes what it finds in no file, so a file that cannot be read is never passed over. */
static struct list files_in(const char *folder)
{
	const char *main_file = format("%s/" MAIN_FILE, folder);
	const char *drop_ins = format("%s/conf.d", folder);
	struct dirent **entries = NULL;
	struct list files = {};
	struct stat info;
	int count;

	if (!lstat(main_file, &info) || errno != ENOENT)
		list_add(&files, main_file);
	if (lstat(drop_ins, &info) && errno == ENOENT)
		return files;
	count = scandir(drop_ins, &entries, is_drop_in, alphasort);
	if (count < 0)
		die(BAD_INPUT, "cannot read %s: %m", drop_ins);
	for (int i = 0; i < count; i++) {
		list_add(&files, format("%s/%s", drop_ins, entries[i]->d_name));
		free(entries[i]);
	}
	free(entries);
	return files;
}

/* A configuration in a folder that is closed to this user counts as none. */
bool config_exists(void)
{
	return !access(host_path(CONFIG_DIR), X_OK) && files_in(host_path(CONFIG_DIR)).count;
}

static bool is_main_file(const struct stat *file)
{
	struct stat info;

	return !stat(host_path(CONFIG_DIR "/" MAIN_FILE), &info) && info.st_dev == file->st_dev &&
	       info.st_ino == file->st_ino;
}

/*
 * Returns at least one file. @given is a file or a folder, or NULL for the machine's own
 * folder. To name the machine's rtrs.conf is the same as to name nothing.
 */
struct list config_files(const char *given)
{
	const char *folder = host_path(CONFIG_DIR);
	struct list files = {};
	struct stat info;
	bool found = given && !stat(given, &info);

	if (found && S_ISDIR(info.st_mode)) {
		folder = given;
	} else if (given && !(found && is_main_file(&info))) {
		list_add(&files, given);
		return files;
	}
	files = files_in(folder);
	if (!files.count)
		die(BAD_INPUT, "there is neither %s/" MAIN_FILE " nor a %s/conf.d/*.conf", folder,
		    folder);
	return files;
}
