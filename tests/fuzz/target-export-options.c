// SPDX-License-Identifier: GPL-2.0-or-later
/* An export's options are whole and within their limits, or refused with a clean line. */
#include "fuzz.h"
#include "rnbd/server/export-options.c"

static void check_allow(const char *list)
{
	static const struct rnbd_requester clients[] = {
		{ "alice", { RNBD_ADDR_IPV4, 32, { 10, 0, 1, 1 } } },
		{ NULL, { RNBD_ADDR_IPV6, 128, { 0xfd, [15] = 1 } } },
		{ NULL, { RNBD_ADDR_GID, 128, { 0xfe, 0x80, [15] = 1 } } },
	};
	static const struct rnbd_requester nobody;

	for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
		assert(rnbd_match_allow(list, &clients[i]) >= 0);
	assert(!rnbd_match_allow(list, &nobody) || strcasestr(list, "any"));
}

static void check_options(const char *const *value, bool is_new)
{
	for (int i = 0; i < RNBD_EXPORT_OPTIONS; i++)
		assert(value[i] ? !strpbrk(value[i], RNBD_SPACE) : !is_new);
	assert(rnbd_name_is_valid(value[RNBD_EXPORT_NAME]));
	assert(!value[RNBD_EXPORT_DEVICE] || *value[RNBD_EXPORT_DEVICE] == '/');
	assert(!value[RNBD_EXPORT_CGROUP] || *value[RNBD_EXPORT_CGROUP] == '/');
	assert(strlen(value[RNBD_EXPORT_ID] ?: "") <= RNBD_EXPORT_ID_MAX);
	check_allow(value[RNBD_EXPORT_ALLOW] ?: "none");
}

void fuzz(struct input *in)
{
	for (int is_new = 0; is_new <= 1; is_new++) {
		struct rnbd_export_options opts;
		struct rnbd_option_error error;
		char *text = take_text(in);

		if (rnbd_parse_export_options(text, is_new, &opts, &error))
			assert(!rnbd_has_control_char(error.option) && *error.why);
		else
			check_options(opts.value, is_new);
		free(text);
	}
}
