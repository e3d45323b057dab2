// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The parser of an export's options, and the matching of its allow list.
 */
#include <kunit/visibility.h>
#include <linux/export.h>
#include <linux/inet.h>

#include "export-options.h"

/* Turns ::ffff:a.b.c.d into a.b.c.d, since both name the same host. */
void rnbd_prefix_unmap_ipv4(struct rnbd_prefix *prefix)
{
	static const u8 mapped[12] = { [10] = 0xff, [11] = 0xff };

	if (prefix->kind != RNBD_ADDR_IPV6 || prefix->bits < 96 ||
	    memcmp(prefix->bytes, mapped, sizeof(mapped)))
		return;
	prefix->kind = RNBD_ADDR_IPV4;
	prefix->bits -= 96;
	memcpy(prefix->bytes, prefix->bytes + sizeof(mapped), 4);
}

static bool rnbd_prefix_covers(const struct rnbd_prefix *prefix,
			       const struct rnbd_prefix *addr)
{
	unsigned int whole = prefix->bits / 8, rest = prefix->bits % 8;

	if (prefix->kind != addr->kind || memcmp(prefix->bytes, addr->bytes, whole))
		return false;
	return !rest || !((prefix->bytes[whole] ^ addr->bytes[whole]) >> (8 - rest));
}

/* Parses "<address>[/<bits>]", and overwrites the slash. */
static int rnbd_parse_prefix(char *text, enum rnbd_addr_kind kind,
			     struct rnbd_prefix *prefix)
{
	unsigned int width = kind == RNBD_ADDR_IPV4 ? 32 : 128;
	const char *addr = strsep(&text, "/");
	int parsed;

	prefix->kind = kind;
	prefix->bits = width;
	if (kind == RNBD_ADDR_IPV4)
		parsed = in4_pton(addr, -1, prefix->bytes, '\0', NULL);
	else
		parsed = in6_pton(addr, -1, prefix->bytes, '\0', NULL);
	if (!parsed || (text && kstrtouint(text, 10, &prefix->bits)) ||
	    prefix->bits > width)
		return -EINVAL;
	rnbd_prefix_unmap_ipv4(prefix);
	return 0;
}

/* Returns 1 if one element of an allow list admits @who, 0 if not, or -EINVAL. */
static int rnbd_match_client(const char *client, size_t len,
			     const struct rnbd_requester *who)
{
	char text[sizeof("id:") + RTRS_IDENTITY_MAX];
	struct rnbd_prefix prefix;
	int err = -EINVAL;

	if (len >= sizeof(text))
		return -EINVAL;
	memcpy(text, client, len);
	text[len] = '\0';

	if (!strcasecmp(text, "any"))
		return 1;
	if (!strncasecmp(text, "id:", 3) && text[3])
		return who->identity && !strcmp(text + 3, who->identity);
	if (!strncasecmp(text, "ip:", 3))
		err = rnbd_parse_prefix(text + 3, strchr(text + 3, ':') ?
					RNBD_ADDR_IPV6 : RNBD_ADDR_IPV4, &prefix);
	else if (!strncasecmp(text, "gid:", 4))
		err = rnbd_parse_prefix(text + 4, RNBD_ADDR_GID, &prefix);
	if (err)
		return err;
	return rnbd_prefix_covers(&prefix, &who->addr);
}

/*
 * Returns 1 if any element of the allow list admits @who, and 0 if none does.
 * Returns -EINVAL if any element is invalid, even behind one that matches.
 */
int rnbd_match_allow(const char *list,
		     const struct rnbd_requester *who)
{
	int count, allowed = 0;

	if (!strcasecmp(list, "none"))
		return 0;
	for (count = 0; count < RNBD_EXPORT_ALLOW_MAX; count++) {
		size_t len = strcspn(list, ",");
		int match = rnbd_match_client(list, len, who);

		if (match < 0)
			return match;
		allowed |= match;
		if (!list[len])
			return allowed;
		list += len + 1;
	}
	return -EINVAL;
}
EXPORT_SYMBOL_IF_KUNIT(rnbd_match_allow);

/* Returns what is wrong with @value, or NULL. */
static const char *rnbd_check_export_option(enum rnbd_export_option option,
					    const char *value)
{
	static const struct rnbd_requester nobody;

	switch (option) {
	case RNBD_EXPORT_NAME:
		if (!rnbd_name_is_valid(value) || strchr(value, '!') || !strcmp(value, "."))
			return RNBD_BAD_EXPORT_NAME;
		return NULL;
	case RNBD_EXPORT_DEVICE:
	case RNBD_EXPORT_CGROUP:
		if (value[0] != '/' || strlen(value) > RNBD_EXPORT_PATH_MAX)
			return "must be an absolute path of up to 1023 characters";
		return NULL;
	case RNBD_EXPORT_ALLOW:
		if (rnbd_match_allow(value, &nobody) < 0)
			return RNBD_BAD_ALLOW;
		return NULL;
	case RNBD_EXPORT_ACCESS_MODE:
		return rnbd_parse_access_mode(value) < 0 ? RNBD_BAD_ACCESS_MODE : NULL;
	case RNBD_EXPORT_ALLOW_TAKE_OVER:
		return strcmp(value, "0") && strcmp(value, "1") ? RNBD_BAD_FLAG : NULL;
	default:
		return strlen(value) > RNBD_EXPORT_ID_MAX ? "has more than 128 characters" : NULL;
	}
}

/*
 * Parses @text in place, and @opts then points into it. For a new export,
 * @is_new insists on the required options and gives the others their defaults.
 */
int rnbd_parse_export_options(char *text, bool is_new,
			      struct rnbd_export_options *opts,
			      struct rnbd_option_error *error)
{
	static const char *const names[RNBD_EXPORT_OPTIONS] = {
		"name", "device", "allow", "access_mode", "id", "allow_take_over", "cgroup",
	};
	const char *why;
	char *word, *value;
	int option;

	memset(opts, 0, sizeof(*opts));
	if (is_new) {
		opts->value[RNBD_EXPORT_ACCESS_MODE] = rnbd_access_mode_name(RNBD_ACCESS_RW);
		opts->value[RNBD_EXPORT_ID] = "";
		opts->value[RNBD_EXPORT_ALLOW_TAKE_OVER] = "1";
		opts->value[RNBD_EXPORT_CGROUP] = RNBD_NO_CGROUP;
	}
	while ((word = rnbd_next_word(&text))) {
		option = rnbd_split_option(word, names, RNBD_EXPORT_OPTIONS, &value, error);
		if (option < 0)
			return option;
		why = rnbd_check_export_option(option, value);
		if (why)
			return rnbd_option_fail(error, names[option], why);
		if (option == RNBD_EXPORT_ID && !strcasecmp(value, "none"))
			*value = '\0';
		opts->value[option] = value;
		if (option == RNBD_EXPORT_ACCESS_MODE)
			opts->value[option] = rnbd_access_mode_name(rnbd_parse_access_mode(value));
	}
	for (option = 0; option < RNBD_EXPORT_OPTIONS; option++)
		if (!opts->value[option] && (is_new || option == RNBD_EXPORT_NAME))
			return rnbd_option_fail(error, names[option], "is required");
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(rnbd_parse_export_options);

/* Parses what is written to "evict" in place. *@sess_name is NULL if no session is named. */
int rnbd_parse_evict_options(char *text, const char **name, const char **sess_name,
			     struct rnbd_option_error *error)
{
	static const char *const names[] = { "name", "session" };
	const char **values[] = { name, sess_name };
	char *word, *value;
	int option;

	*name = NULL;
	*sess_name = NULL;
	while ((word = rnbd_next_word(&text))) {
		option = rnbd_split_option(word, names, ARRAY_SIZE(names), &value, error);
		if (option < 0)
			return option;
		*values[option] = value;
	}
	return *name ? 0 : rnbd_option_fail(error, names[0], "is required");
}
