/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Access to sysfs and to the modules behind it. Paths are relative to /sys. */
#ifndef RTRSCTL_SYSFS_H
#define RTRSCTL_SYSFS_H

#include "util.h"

#define CLIENT_SESSIONS	"class/rtrs-client"
#define SERVER_SESSIONS	"class/rtrs-server"
#define CLIENT_CTL	"class/rnbd-client/ctl"
#define SERVER_CTL	"class/rnbd-server/ctl"
#define SERVER_TRANSPORT "kernel/rtrs-server"
#define SERVER_PARAMETERS "module/rnbd_server/parameters"

enum side { CLIENT, SERVER };

extern const char * const side_names[2];

const char *sysfs_copy(void);
const char *sysfs_path(const char *dir, const char *file);
const char *host_path(const char *path);
bool sysfs_has(const char *dir, const char *file);
const char *sysfs_read(const char *dir, const char *file);
const char *sysfs_link_name(const char *dir, const char *file);
struct list sysfs_list(const char *dir, const char *subdir);
void option_add(struct list *options, const char *name, const char *value);
int sysfs_write(const char *dir, const char *file, const char *value);
void sysfs_try_write(const char *dir, const char *file, const char *value);
enum status sysfs_set(const char *dir, const char *file, const char *value);

const char *sysfs_name(const char *name);
const char *session_dir(enum side side, const char *session);
const char *session_identity(enum side side, const char *session);
struct list sessions_of(enum side side, const char *identity);
const char *path_dir(enum side side, const char *session, const char *path);
const char *disk_dir(const char *disk);
const char *transport_parameters(enum side side);

void need_root(void);
bool modules_loaded(enum side side);
bool modules_are_ours(enum side side);
bool server_is_open(void);
void server_warn_of_start(const char *advice);
enum status modules_load(enum side side, const char *parameters);
enum status modules_load_ours(enum side side, const char *parameters, const char *feature);
enum status modules_need_ours(enum side side, const char *feature);
bool client_has_feature(const char *feature);
bool modules_have_claims(enum side side);
enum status modules_need_claims(enum side side, const char *feature);

#endif
