// SPDX-License-Identifier: GPL-2.0-or-later
/* The values of limits, as people write them. A value that is NULL was not given. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "limit.h"

#define KIB		1024LL
#define BYTES_MAX	(KIB * KIB * KIB * KIB * KIB)
#define COUNT_MAX	1000000000

/*
 * Older kernels refuse an IO limit of 1. The least numbers of bytes are there to catch
 * a unit that was left out.
 */
const struct limit io_limits[] = {
	[READ_IOPS] = { "max_read_iops", "max_read_iops", "riops", OPT_MAX_READ_IOPS,
			false, "IOPS", 2, COUNT_MAX },
	[WRITE_IOPS] = { "max_write_iops", "max_write_iops", "wiops", OPT_MAX_WRITE_IOPS,
			 false, "IOPS", 2, COUNT_MAX },
	[READ_BANDWIDTH] = { "max_read_bandwidth", "max_read_bytes_per_second", "rbps",
			     OPT_MAX_READ_BANDWIDTH, true, "/s", 64 * KIB, BYTES_MAX },
	[WRITE_BANDWIDTH] = { "max_write_bandwidth", "max_write_bytes_per_second", "wbps",
			      OPT_MAX_WRITE_BANDWIDTH, true, "/s", 64 * KIB, BYTES_MAX },
	{}
};

const struct limit identity_limits[] = {
	[MOST_SESSIONS] = { "max_sessions", "max_sessions", "max_sessions", OPT_MAX_SESSIONS,
			    false, "", 1, COUNT_MAX },
	[MOST_MEMORY] = { "max_memory", "max_memory_bytes", "max_memory", OPT_MAX_MEMORY,
			  true, "", KIB * KIB, BYTES_MAX },
	{}
};

/* Returns what @unit multiplies by, or 0 if it is no unit of @limit. */
static long long unit_factor(const struct limit *limit, const char *unit)
{
	static const char letters[] = "KMGTP";
	const char *letter = strchr(letters, toupper((unsigned char)*unit));
	long long base, factor = 1;

	if (!*unit || (limit->in_bytes && is_word(unit, "B")))
		return 1;
	/* "Mb" is how megabits are written. */
	if (!letter || (isupper((unsigned char)*unit) && same(unit + 1, "b")))
		return 0;
	if (!unit[1])
		base = limit->in_bytes ? KIB : 1000;
	else if (limit->in_bytes && is_word(unit + 1, "iB"))
		base = KIB;
	else if (limit->in_bytes && is_word(unit + 1, "B"))
		base = 1000;
	else
		return 0;
	for (const char *c = letters; c <= letter; c++)
		factor *= base;
	return factor;
}

static const char *without_suffix(const char *text, const char *suffix)
{
	int len = (int)strlen(text) - (int)strlen(suffix);

	return len >= 0 && is_word(text + len, suffix) ? format("%.*s", len, text) : text;
}

/* Returns the amount in @text, or -1. A fraction needs a unit, since 10.000 can be 10000. */
static double read_amount(const struct limit *limit, const char *text)
{
	size_t len = strspn(text, "0123456789.");
	const char *number = format("%.*s", (int)len, text);
	const char *unit = trim(format("%s", without_suffix(text + len, limit->suffix)));
	long long factor = unit_factor(limit, unit);
	char *end;
	double amount = strtod(number, &end);

	if (!len || *end || !factor || (factor == 1 && strchr(number, '.')))
		return -1;
	return amount * factor;
}

static const char *show(const struct limit *limit, long long amount)
{
	return limit->in_bytes ? format("%s%s", human_size(amount), limit->suffix) :
				 format("%lld", amount);
}

static const char *parse_limit(const struct limit *limit, const char *text)
{
	double amount = read_amount(limit, text);

	if (is_word(text, "none") || is_word(text, "unlimited") || is_word(text, NO_LIMIT))
		return NO_LIMIT;
	if (amount < limit->min || amount > limit->max)
		die(BAD_INPUT, "%s must be 'none' or from %s to %s, %s, not '%s'", limit->key,
		    show(limit, limit->min), show(limit, limit->max),
		    limit->in_bytes ? "in bytes as in 200M, 1.5GiB or 80MB" : "as in 500 or 20k",
		    text);
	return format("%.0f", amount);
}

/* Takes a line of the configuration file. Returns false if @key is none of @limits. */
bool limits_parse_key(const struct limit *limits, const char **values, const char *key,
		      const char *text)
{
	for (size_t i = 0; limits[i].key; i++) {
		if (is_word(key, limits[i].key)) {
			values[i] = parse_limit(&limits[i], text);
			return true;
		}
	}
	return false;
}

/* Replaces the values that the command line gives. */
void limits_parse_options(const struct limit *limits, const char **values, const struct args *args)
{
	for (size_t i = 0; limits[i].key; i++)
		if (option(args, limits[i].option))
			values[i] = parse_limit(&limits[i], option(args, limits[i].option));
}

void limits_lift(const struct limit *limits, const char **values)
{
	for (size_t i = 0; limits[i].key; i++)
		values[i] = NO_LIMIT;
}

bool limits_given(const struct limit *limits, const char *const *values)
{
	for (size_t i = 0; limits[i].key; i++)
		if (values[i])
			return true;
	return false;
}

static bool is_limit(const char *value)
{
	return value && !same(value, NO_LIMIT);
}

bool limits_any(const struct limit *limits, const char *const *values)
{
	for (size_t i = 0; limits[i].key; i++)
		if (is_limit(values[i]))
			return true;
	return false;
}

bool limits_same(const struct limit *limits, const char *const *a, const char *const *b)
{
	for (size_t i = 0; limits[i].key; i++)
		if (!same(a[i], b[i]))
			return false;
	return true;
}

const char *limits_describe(const struct limit *limits, const char *const *values)
{
	struct list texts = {};

	for (size_t i = 0; limits[i].key; i++)
		if (is_limit(values[i]))
			list_add(&texts, format("%s=%s", limits[i].key,
						show(&limits[i], atoll(values[i]))));
	return texts.count ? list_join(&texts, ", ") : "no limits";
}

void limits_to_json(const struct limit *limits, const char *const *values,
		    struct json_object *object)
{
	for (size_t i = 0; limits[i].key; i++)
		json_set_number(object, limits[i].member, is_limit(values[i]) ? values[i] : NULL);
}
