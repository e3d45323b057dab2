// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The meaning of the configuration file: its sections, their keys, and the checks
 * between them. Any fault ends the program, and its message names the line.
 */
#include <fnmatch.h>
#include <string.h>

#include "address.h"
#include "config.h"
#include "ini.h"
#include "key.h"
#include "mistake.h"
#include "output.h"
#include "path.h"
#include "rdma.h"
#include "setting.h"

#define LISTEN_MAX		16
#define STATE_DIR_LEN_MAX	1023

struct parser {
	const char *file;	/* the file that is being read */
	bool with_secrets;
	struct config *config;
	struct section *section;	/* the section that is being read */
	struct json_object *titles;	/* maps each section's title to its "file:line" */
	struct index sessions_by_identity;
};

static const char * const type_names[] = {
	[SECTION_SERVER] = "server",
	[SECTION_EXPORT] = "export",
	[SECTION_IDENTITY] = "identity",
	[SECTION_SESSION] = "session",
	[SECTION_DISK] = "disk",
	[SECTION_SOFT_ROCE] = "soft-roce",
	[SECTION_KEEP] = "keep",
};

static void add_words(struct list *list, const char *value, const char *(*parse)(const char *text))
{
	struct list words = split(value, LIST_SEPARATORS);
	const char *word;

	list_for_each(word, &words)
		list_add_once(list, parse(word));
}

static bool add_setting(struct list *settings, enum scope scope, const char *key, const char *value)
{
	const struct setting *setting = setting_find(key, scope);

	if (setting)
		assignments_add(settings, setting, value);
	return setting;
}

/* Reads a key file. A relative @name starts at the configuration file's folder. */
static const char *read_secret(const struct parser *parser, const char *name)
{
	int folder = *name == '/' ? 0 : basename(parser->file) - parser->file;

	if (!parser->with_secrets)
		return "";
	return key_read_file(format("%.*s%s", folder, parser->file, name), name);
}

static const char *parse_listen_address(const char *text)
{
	const char *address = parse_network(text);

	if (!address || strchr(address, '/'))
		die(BAD_INPUT, "'%s' is not an address to listen on", text);
	return address;
}

static const char *parse_state_dir(const char *text)
{
	check_word("the state directory", text, STATE_DIR_LEN_MAX, "\"");
	if (*text != '/')
		die(BAD_INPUT, "'%s': the state directory's path starts with '/'", text);
	return text;
}

/* Each set_in_*() function takes one line, and returns false if its section has no such key. */
static bool set_in_server(struct parser *parser, const char *key, const char *value)
{
	struct section *section = parser->section;

	if (is_word(key, "port"))
		section->server.port = parse_port(value);
	else if (is_word(key, "state_dir"))
		section->server.state_dir = parse_state_dir(value);
	else if (is_word(key, "listen"))
		add_words(&section->server.listen, value, parse_listen_address);
	else
		return add_setting(&section->server.settings, OF_SERVER, key, value);
	if (section->server.listen.count > LISTEN_MAX)
		die(BAD_INPUT, "a server listens on at most %d addresses", LISTEN_MAX);
	return true;
}

static bool set_in_export(struct parser *parser, const char *key, const char *value)
{
	struct export_spec *export = &parser->section->export;

	if (is_word(key, "device"))
		export->device = parse_device(value);
	else if (is_word(key, "allow"))
		export_allow(export, value);
	else if (is_word(key, "access"))
		export->access = parse_access(value);
	else if (is_word(key, "id"))
		export->id = parse_disk_id(value);
	else if (is_word(key, "allow_take_over"))
		export->allow_take_over = parse_allow_take_over(value);
	else
		return limits_parse_key(io_limits, export->limits, key, value);
	return true;
}

static bool set_in_identity(struct parser *parser, const char *key, const char *value)
{
	if (is_word(key, "key_file"))
		parser->section->identity.secret = read_secret(parser, value);
	else if (is_word(key, "old_key_file"))
		parser->section->identity.old_secret = read_secret(parser, value);
	else
		return limits_parse_key(identity_limits, parser->section->identity.limits, key,
					value);
	return true;
}

static bool set_in_session(struct parser *parser, const char *key, const char *value)
{
	struct session_spec *session = &parser->section->session;

	if (is_word(key, "path"))
		add_words(&session->paths, value, parse_route);
	else if (is_word(key, "port"))
		session->port = parse_port(value);
	else if (is_word(key, "identity"))
		session->identity = parse_identity(value);
	else if (is_word(key, "key_file"))
		session->secret = read_secret(parser, value);
	else if (is_word(key, "connections"))
		session->connections = parse_connections(value);
	else if (is_word(key, "allow_partial"))
		session->allow_partial = parse_yes_no(key, value);
	else
		return add_setting(&session->settings, OF_SESSION, key, value);
	return true;
}

static bool set_in_disk(struct parser *parser, const char *key, const char *value)
{
	struct disk_spec *disk = &parser->section->disk.spec;

	if (is_word(key, "session"))
		parser->section->disk.session = value;
	else if (is_word(key, "export"))
		disk->export = parse_export_name(value);
	else if (is_word(key, "access"))
		disk->access = parse_access(value);
	else if (is_word(key, "poll_queues"))
		disk->poll_queues = parse_poll_queues(value);
	else
		return add_setting(&disk->settings, OF_DISK, key, value);
	return true;
}

static bool set_in_soft_roce(struct parser *parser, const char *key, const char *value)
{
	if (!is_word(key, "interface"))
		return false;
	add_words(&parser->section->interfaces, value, parse_interface);
	return true;
}

static const char *parse_pattern(const char *text)
{
	check_word("a pattern", text, 2 * NAME_LEN_MAX + 1, "");
	return text;
}

static bool set_in_keep(struct parser *parser, const char *key, const char *value)
{
	struct list *kept = parser->config->kept;

	if (is_word(key, "disk"))
		add_words(&kept[KEPT_DISKS], value, parse_pattern);
	else if (is_word(key, "export"))
		add_words(&kept[KEPT_EXPORTS], value, parse_pattern);
	else if (is_word(key, "identity"))
		add_words(&kept[KEPT_IDENTITIES], value, parse_pattern);
	else
		return false;
	return true;
}

static bool (* const setters[])(struct parser *parser, const char *key, const char *value) = {
	[SECTION_SERVER] = set_in_server,
	[SECTION_EXPORT] = set_in_export,
	[SECTION_IDENTITY] = set_in_identity,
	[SECTION_SESSION] = set_in_session,
	[SECTION_DISK] = set_in_disk,
	[SECTION_SOFT_ROCE] = set_in_soft_roce,
	[SECTION_KEEP] = set_in_keep,
};

/* Refuses a key that the section already has, unless the key takes a list. */
static void note_key(struct section *section, const char *key)
{
	const char *seen;

	if (is_word(key, "path") || is_word(key, "allow") || is_word(key, "listen") ||
	    is_word(key, "interface") || section->type == SECTION_KEEP)
		return;
	list_for_each(seen, &section->keys)
		if (is_word(seen, key))
			die(BAD_INPUT, "%s is given twice in [%s]", key, section->title);
	list_add(&section->keys, key);
}

static void handle_entry(void *context, const char *key, const char *value)
{
	struct parser *parser = context;
	struct section *section = parser->section;

	if (!section)
		die(BAD_INPUT, "%s stands before any [section]", key);
	if (!*value)
		die(BAD_INPUT, "%s has no value", key);
	note_key(section, key);
	if (!setters[section->type](parser, key, value))
		die(BAD_INPUT, "[%s] has no key '%s'; see rtrs.conf(5)", section->title, key);
}

static enum section_type parse_type(const char *text)
{
	for (enum section_type type = 0; type < NR_SECTION_TYPES; type++)
		if (is_word(text, type_names[type]))
			return type;
	die(BAD_INPUT, "no section type '%s'; there are %s", text,
	    "server, export, identity, session, disk, soft-roce and keep");
}

static void init_section(struct section *section)
{
	const char *name = section->name;

	if (section->type == SECTION_EXPORT) {
		section->export = (struct export_spec){ parse_export_name(name), .access = "rw",
							.id = "none", .allow_take_over = "1" };
		limits_lift(io_limits, section->export.limits);
	} else if (section->type == SECTION_IDENTITY) {
		parse_identity(name);
		limits_lift(identity_limits, section->identity.limits);
	} else if (section->type == SECTION_SESSION) {
		section->session = (struct session_spec){ parse_session_name(name), DEFAULT_PORT,
							  "", .allow_partial = true,
							  .partial_hint = "allow_partial = yes" };
	} else if (section->type == SECTION_DISK) {
		section->disk.spec = (struct disk_spec){ parse_export_name(name), "rw" };
	} else if (*name) {
		die(BAD_INPUT, "[%s] takes no name", type_names[section->type]);
	}
}

static void handle_section(void *context, const char *type, const char *name)
{
	struct section *section = scratch(sizeof(*section));
	struct parser *parser = context;

	section->type = parse_type(type);
	section->name = name;
	section->title = trim(format("%s %s", type_names[section->type], section->name));
	section->where = error_context;
	init_section(section);
	if (section->type != SECTION_KEEP && json_has(parser->titles, section->title))
		die(BAD_INPUT, "[%s] is already at %s", section->title,
		    json_text(parser->titles, section->title));
	json_set_text(parser->titles, section->title, section->where);
	list_add(&parser->config->sections[section->type], section);
	parser->section = section;
}

static void need_key(const struct section *section, bool present, const char *key)
{
	if (!present)
		die(BAD_INPUT, "[%s] needs %s", section->title, key);
}

static void check_session(const struct parser *parser, const struct section *section)
{
	const struct session_spec *session = &section->session;
	struct list sharers = index_all(&parser->sessions_by_identity, session->identity);
	const struct section *other;

	need_key(section, session->paths.count, "a path");
	if (session->paths.count > PATHS_MAX)
		die(BAD_INPUT, "a session has at most %d paths", PATHS_MAX);
	need_key(section, !session->secret || *session->identity, "an identity for its key_file");
	need_key(section, session->secret || !*session->identity, "a key_file for its identity");
	if (!session->secret || section != list_at(&sharers, 0))
		return;
	list_for_each(other, &sharers)
		if (other->session.secret && !same(other->session.secret, session->secret))
			die(BAD_INPUT, "[%s] has another secret for the identity %s", other->title,
			    session->identity);
}

static void check_disk(const struct parser *parser, struct section *section)
{
	struct list siblings = index_all(&parser->config->disks_by_session, section->disk.session);
	const struct section *other;

	need_key(section, section->disk.session, "a session");
	if (!json_has(parser->titles, format("session %s", section->disk.session)))
		die(BAD_INPUT, "there is no [session %s]", section->disk.session);
	list_for_each(other, &siblings) {
		if (other == section)
			break;
		if (same(other->disk.spec.export, section->disk.spec.export))
			die(BAD_INPUT, "[%s] maps the same export", other->title);
		if (disk_polls(&other->disk.spec) || disk_polls(&section->disk.spec))
			die(BAD_INPUT, "a disk that polls cannot share its session with [%s]",
			    other->title);
	}
}

static void check_section(const struct parser *parser, struct section *section)
{
	error_context = section->where;
	if (section->type == SECTION_EXPORT) {
		need_key(section, section->export.device, "a device");
		need_key(section, section->export.allow.count, "allow, to say who may map it");
	} else if (section->type == SECTION_IDENTITY) {
		need_key(section, section->identity.secret, "a key_file");
	} else if (section->type == SECTION_SESSION) {
		check_session(parser, section);
	} else if (section->type == SECTION_DISK) {
		check_disk(parser, section);
	}
}

static const char *name_of(const void *section)
{
	return ((const struct section *)section)->name;
}

static const char *session_of(const void *section)
{
	return ((const struct section *)section)->disk.session;
}

static const char *identity_of(const void *section)
{
	return ((const struct section *)section)->session.identity;
}

/*
 * A disk need not name its session if its own file has only one. Other files do not count,
 * so that adding a file never changes what another means.
 */
static void read_file(struct parser *parser, const char *file)
{
	static const struct ini_ops ops = { .section = handle_section, .entry = handle_entry };
	const struct list *sessions = &parser->config->sections[SECTION_SESSION];
	const struct list *disks = &parser->config->sections[SECTION_DISK];
	size_t first_session = sessions->count, first_disk = disks->count;

	parser->file = file;
	parser->section = NULL;
	ini_read(file, &ops, parser);
	if (sessions->count != first_session + 1)
		return;
	for (size_t i = first_disk; i < disks->count; i++) {
		struct section *section = disks->items[i];

		if (!section->disk.session)
			section->disk.session = name_of(sessions->items[first_session]);
	}
}

static void index_sections(struct parser *parser)
{
	struct config *config = parser->config;
	const struct list *sessions = &config->sections[SECTION_SESSION];

	for (enum section_type type = 0; type < NR_SECTION_TYPES; type++)
		config->by_name[type] = index_by(&config->sections[type], name_of);
	config->disks_by_session = index_by(&config->sections[SECTION_DISK], session_of);
	parser->sessions_by_identity = index_by(sessions, identity_of);
}

/*
 * Reads and checks the files that config_files() finds for @given. Without @with_secrets, no
 * key file is opened and each secret is "".
 */
const struct config *config_read(const char *given, bool with_secrets)
{
	struct parser parser = {
		.with_secrets = with_secrets,
		.config = scratch(sizeof(*parser.config)),
		.titles = json_object_new_object(),
	};
	struct section *section;
	const char *file;

	parser.config->files = config_files(given);
	list_for_each(file, &parser.config->files)
		read_file(&parser, file);
	index_sections(&parser);
	for (enum section_type type = 0; type < NR_SECTION_TYPES; type++)
		list_for_each(section, &parser.config->sections[type])
			check_section(&parser, section);
	error_context = NULL;
	json_object_put(parser.titles);
	return parser.config;
}

/* Tells whether apply must leave @name as it is, should no section describe it. */
bool config_keeps(const struct config *config, enum kept_kind kind, const char *name)
{
	const char *pattern;

	list_for_each(pattern, &config->kept[kind])
		if (!fnmatch(pattern, name, 0))
			return true;
	return false;
}

/* Returns the identities that have a key in the files, or whose keys another program loads. */
static struct list identities_with_keys(const struct config *config)
{
	const struct section *section;
	struct list identities = {};
	const char *client;

	list_for_each(section, &config->sections[SECTION_IDENTITY])
		list_add(&identities, section->name);
	list_for_each(section, &config->sections[SECTION_EXPORT]) {
		list_for_each(client, &section->export.allow) {
			const char *identity = after_prefix(client, "id:");

			if (identity && config_keeps(config, KEPT_IDENTITIES, identity))
				list_add(&identities, identity);
		}
	}
	return identities;
}

/* Returns a text, with its line, for each thing in the file that is valid but a mistake. */
struct list config_warnings(const struct config *config)
{
	const struct list *sections = &config->sections[SECTION_EXPORT];
	struct list identities = identities_with_keys(config);
	struct list exports = {}, mistakes = {}, warnings = {};
	const struct mistake *mistake;
	const struct section *section;

	list_for_each(section, sections)
		list_add(&exports, &section->export);
	mistakes_find_clashes(&mistakes, &exports);
	mistakes_find_keyless(&mistakes, &exports, &identities);
	list_for_each(mistake, &mistakes) {
		section = list_at(sections, mistake->index);
		list_add(&warnings, format("%s: %s", section->where, mistake->text));
	}
	return warnings;
}

const struct section *config_find(const struct config *config, enum section_type type,
				  const char *name)
{
	return index_first(&config->by_name[type], name);
}
