/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_PATH_SET_H
#define RTRS_CLT_PATH_SET_H

#include <linux/notifier.h>

#include "path.h"

/**
 * struct rtrs_clt_path_set - the paths of a session
 * @parent: what they know of the session, which fills in its pointers
 * @list: the paths, including those that are being removed
 * @count: how many there are
 * @next_index: the index for the next one
 * @stopped: no path may be added or started any more
 * @nr_accepts: counts the links that a server has accepted
 * @port_nb: receives the events of the local ports
 *
 * The session's lock guards the members from @list to @nr_accepts.
 */
struct rtrs_clt_path_set {
	struct rtrs_clt_path_parent parent;
	struct list_head list;
	u32 count;
	u32 next_index;
	bool stopped;
	u64 nr_accepts;
	struct notifier_block port_nb;
};

void rtrs_clt_paths_init(struct rtrs_clt_path_set *set);
int rtrs_clt_paths_open(struct rtrs_clt_path_set *set, const struct rtrs_clt_config *cfg);
void rtrs_clt_paths_stop(struct rtrs_clt_path_set *set);
void rtrs_clt_paths_close(struct rtrs_clt_path_set *set);

int rtrs_clt_paths_add(struct rtrs_clt_path_set *set, const struct rtrs_addr *addr);
int rtrs_clt_paths_command(struct rtrs_clt_path *path, enum rtrs_clt_event command);
bool rtrs_clt_paths_begin_removal(struct rtrs_clt_path *path);
int rtrs_clt_paths_remove(struct rtrs_clt_path *path);

int rtrs_clt_paths_reserve_src(struct rtrs_clt_link *link);
bool rtrs_clt_paths_note_connecting(struct rtrs_clt_link *link);
bool rtrs_clt_paths_note_accepted(struct rtrs_clt_link *link);
void rtrs_clt_paths_note_closing(struct rtrs_clt_link *link);

static inline struct rtrs_clt_path_set *rtrs_clt_path_set_of(const struct rtrs_clt_path *path)
{
	return container_of(path->parent, struct rtrs_clt_path_set, parent);
}

#endif /* RTRS_CLT_PATH_SET_H */
