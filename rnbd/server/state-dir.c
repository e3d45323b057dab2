// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the server stores. Documentation/rnbd-server-design.rst has the formats.
 *
 * The kernel writes these files itself, as the SCSI target does for persistent
 * reservations: a client must not be answered before its claim is stored, and no
 * helper process need be running for that. A file is open only while it is used,
 * so its filesystem can be unmounted.
 *
 * claim.c never runs two of these functions at the same time.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/crc32.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/fs_struct.h>
#include <linux/moduleparam.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "state-dir.h"
#include "wire.h"

#define RNBD_CLAIMS_FILE	"claims"
#define RNBD_SERVER_ID_FILE	"server-id"
#define RNBD_SERVER_ID_LEN	16

/* The marker reads "RNBC". */
#define RNBD_SLOT_MAGIC		0x43424e52
#define RNBD_SLOT_VERSION	1

static char *state_dir = "";
module_param(state_dir, charp, 0444);
MODULE_PARM_DESC(state_dir, "Directory for the claims and the server's id (default: none)");

/*
 * One slot of the claims file. All that changes during a claim's life is in the
 * first sector, so a crash leaves either the old record or the new one. A crash
 * can tear only the first write of a claim, which no client has been told of.
 */
struct rnbd_claim_slot {
	__le32 magic;
	__le32 crc;
	__le16 version;
	u8 state;
	u8 mode;
	__le32 flags;
	u8 token[RNBD_ID_SIZE];
	__le64 time;
	__le64 disk_seq;
	__le64 start_sector;
	u8 boot_id[RNBD_ID_SIZE];
	u8 evidence[RNBD_ID_KINDS][RNBD_ID_SIZE];
	u8 place[RNBD_ID_SIZE];
	char successor[RNBD_SUCCESSOR_SIZE];
	u8 reserved[216];
	char name[256];
	char sess_name[256];
};

static_assert(offsetof(struct rnbd_claim_slot, name) == 512);
static_assert(sizeof(struct rnbd_claim_slot) == 1024);

/* The buffers are too large for the stack, and have one user at a time. */
static struct rnbd_claim_slot rnbd_slot_buffer;
static struct rnbd_claim_entry rnbd_entry_buffer;

static __le32 rnbd_slot_crc(const struct rnbd_claim_slot *slot)
{
	size_t start = offsetof(struct rnbd_claim_slot, version);

	return cpu_to_le32(~crc32_le(~0, (const u8 *)slot + start, sizeof(*slot) - start));
}

static void rnbd_slot_encode(const struct rnbd_claim_record *record, struct rnbd_claim_slot *slot)
{
	memset(slot, 0, sizeof(*slot));
	if (record->state == RNBD_CLAIM_NONE)
		return;
	slot->magic = cpu_to_le32(RNBD_SLOT_MAGIC);
	slot->version = cpu_to_le16(RNBD_SLOT_VERSION);
	slot->state = record->state;
	slot->mode = record->mode;
	slot->flags = cpu_to_le32(record->flags);
	slot->time = cpu_to_le64(record->time);
	slot->disk_seq = cpu_to_le64(record->ids.disk_seq);
	slot->start_sector = cpu_to_le64(record->ids.start_sector);
	memcpy(slot->token, record->token, sizeof(slot->token));
	memcpy(slot->boot_id, record->ids.boot_id, sizeof(slot->boot_id));
	memcpy(slot->evidence, record->ids.evidence, sizeof(slot->evidence));
	memcpy(slot->place, record->place, sizeof(slot->place));
	strscpy(slot->successor, record->successor, sizeof(slot->successor));
	strscpy(slot->name, record->name, sizeof(slot->name));
	strscpy(slot->sess_name, record->sess_name, sizeof(slot->sess_name));
	slot->crc = rnbd_slot_crc(slot);
}

/* Returns 0, -EBADMSG if the slot is damaged, or -EPROTONOSUPPORT for another version. */
static int rnbd_slot_decode(const struct rnbd_claim_slot *slot, struct rnbd_claim_record *record)
{
	if (le32_to_cpu(slot->magic) != RNBD_SLOT_MAGIC || slot->crc != rnbd_slot_crc(slot))
		return -EBADMSG;
	if (le16_to_cpu(slot->version) != RNBD_SLOT_VERSION)
		return -EPROTONOSUPPORT;
	if (slot->state == RNBD_CLAIM_NONE || slot->state > RNBD_CLAIM_RELEASED ||
	    slot->mode > RNBD_ACCESS_MIGRATION)
		return -EBADMSG;

	record->state = slot->state;
	record->mode = slot->mode;
	record->flags = le32_to_cpu(slot->flags);
	record->time = le64_to_cpu(slot->time);
	record->ids.disk_seq = le64_to_cpu(slot->disk_seq);
	record->ids.start_sector = le64_to_cpu(slot->start_sector);
	record->ids.complete = true;
	memcpy(record->token, slot->token, sizeof(record->token));
	memcpy(record->ids.boot_id, slot->boot_id, sizeof(record->ids.boot_id));
	memcpy(record->ids.evidence, slot->evidence, sizeof(record->ids.evidence));
	memcpy(record->place, slot->place, sizeof(record->place));
	strscpy(record->successor, slot->successor, sizeof(record->successor));
	strscpy(record->name, slot->name, sizeof(record->name));
	strscpy(record->sess_name, slot->sess_name, sizeof(record->sess_name));
	return 0;
}

bool rnbd_srv_has_state_dir(void)
{
	return *state_dir;
}

static struct file *rnbd_state_open(const char *name, int flags)
{
	char *path = kasprintf(GFP_KERNEL, "%s/%s", state_dir, name);
	struct file *file;

	if (!path)
		return ERR_PTR(-ENOMEM);
	/* The claims' tokens are secrets. */
	scoped_with_init_fs()
		file = filp_open(path, flags | O_LARGEFILE, flags & O_CREAT ? 0600 : 0);
	kfree(path);
	return file;
}

static int rnbd_state_write(struct file *file, const void *data, size_t len, loff_t pos)
{
	ssize_t written = kernel_write(file, data, len, &pos);

	if (written < 0)
		return written;
	return written == len ? 0 : -ENOSPC;
}

/* The file may be new, so its directory is synced too. That costs nothing if it is clean. */
static int rnbd_state_sync(struct file *file)
{
	struct file *dir;
	int err;

	err = vfs_fsync(file, 0);
	if (err)
		return err;
	dir = rnbd_state_open(".", O_RDONLY | O_DIRECTORY);
	if (IS_ERR(dir))
		return PTR_ERR(dir);
	err = vfs_fsync(dir, 0);
	fput(dir);
	/* Some filesystems cannot sync a directory, and have no need to. */
	return err == -EINVAL ? 0 : err;
}

static int rnbd_state_read_id(struct file *file, u64 *id)
{
	char text[RNBD_SERVER_ID_LEN + 4] = "";
	loff_t pos = 0;
	ssize_t len;
	int err;

	len = kernel_read(file, text, sizeof(text) - 1, &pos);
	if (len)
		return len < 0 ? len : kstrtou64(strim(text), 16, id);

	if (!(file->f_mode & FMODE_WRITE))
		return -EROFS;
	*id = get_random_u64() | 1;
	len = scnprintf(text, sizeof(text), "%016llx\n", *id);
	err = rnbd_state_write(file, text, len, 0);
	if (err)
		return err;
	return rnbd_state_sync(file);
}

/* Returns the server's id, which is made at its first start, or 0 if it can have none. */
u64 rnbd_srv_load_server_id(void)
{
	struct file *file = rnbd_state_open(RNBD_SERVER_ID_FILE, O_RDWR | O_CREAT);
	u64 id = 0;
	int err;

	/* Clients must recognise a server whose filesystem has become read-only. */
	if (file == ERR_PTR(-EROFS))
		file = rnbd_state_open(RNBD_SERVER_ID_FILE, O_RDONLY);
	err = PTR_ERR_OR_ZERO(file);
	if (!err) {
		err = rnbd_state_read_id(file, &id);
		fput(file);
	}
	if (!err)
		return id;
	pr_err("cannot use %s/%s (%pe): clients cannot tell this server from another\n",
	       state_dir, RNBD_SERVER_ID_FILE, ERR_PTR(err));
	return 0;
}

/* Returns 1 for a record, 0 for an empty slot, or an errno as rnbd_slot_decode() does. */
static int rnbd_state_read_slot(struct file *file, struct rnbd_claim_entry *entry)
{
	struct rnbd_claim_slot *slot = &rnbd_slot_buffer;
	loff_t pos = (loff_t)entry->slot * sizeof(*slot);
	ssize_t len;
	int err;

	memset(slot, 0, sizeof(*slot));
	len = kernel_read(file, slot, sizeof(*slot), &pos);
	if (len < 0)
		return len;
	if (!memchr_inv(slot, 0, sizeof(*slot)))
		return 0;
	err = rnbd_slot_decode(slot, &entry->record);
	return err ? err : 1;
}

static int rnbd_state_read_slots(struct file *file, int (*take)(const struct rnbd_claim_entry *))
{
	struct rnbd_claim_entry *entry = &rnbd_entry_buffer;
	loff_t size = i_size_read(file_inode(file));
	unsigned int damaged = 0;
	int err;

	if (size > (loff_t)RNBD_CLAIM_SLOTS * sizeof(struct rnbd_claim_slot))
		return -EFBIG;
	for (entry->slot = 0; entry->slot * sizeof(struct rnbd_claim_slot) < size; entry->slot++) {
		err = rnbd_state_read_slot(file, entry);
		if (err > 0)
			err = take(entry);
		if (err == -EBADMSG)
			damaged++;
		else if (err)
			return err;
	}
	if (damaged)
		pr_err("%s/%s has %u damaged claim(s): their clients cannot resume\n", state_dir,
		       RNBD_CLAIMS_FILE, damaged);
	if (!size)
		pr_notice("%s/%s is missing or empty: clients whose claims it had cannot resume\n",
			  state_dir, RNBD_CLAIMS_FILE);
	return 0;
}

/* Calls @take for each sound record in the file. */
int rnbd_srv_read_claims(int (*take)(const struct rnbd_claim_entry *entry))
{
	struct file *file = rnbd_state_open(RNBD_CLAIMS_FILE, O_RDONLY | O_CREAT);
	int err = PTR_ERR_OR_ZERO(file);

	if (!err) {
		err = rnbd_state_read_slots(file, take);
		fput(file);
	}
	if (err == -EPROTONOSUPPORT)
		pr_err_ratelimited("%s/%s is from a newer release: no client can write\n",
				   state_dir, RNBD_CLAIMS_FILE);
	else if (err)
		pr_err_ratelimited("cannot read %s/%s (%pe): no client can write\n", state_dir,
				   RNBD_CLAIMS_FILE, ERR_PTR(err));
	return err;
}

static int rnbd_state_write_slots(struct file *file, const struct rnbd_claim_entry *entries,
				  unsigned int count)
{
	struct rnbd_claim_slot *slot = &rnbd_slot_buffer;
	const struct rnbd_claim_entry *entry;
	int err;

	for (entry = entries; entry < entries + count; entry++) {
		rnbd_slot_encode(&entry->record, slot);
		err = rnbd_state_write(file, slot, sizeof(*slot),
				       (loff_t)entry->slot * sizeof(*slot));
		if (err)
			return err;
	}
	return rnbd_state_sync(file);
}

/* Returns 0 once all @entries are on stable storage. They get there in any order. */
int rnbd_srv_write_claims(const struct rnbd_claim_entry *entries, unsigned int count)
{
	struct file *file = rnbd_state_open(RNBD_CLAIMS_FILE, O_WRONLY | O_CREAT);
	int err = PTR_ERR_OR_ZERO(file);

	if (!err) {
		err = rnbd_state_write_slots(file, entries, count);
		fput(file);
	}
	if (err)
		pr_err_ratelimited("cannot write %s/%s (%pe): no disk can get a new writer\n",
				   state_dir, RNBD_CLAIMS_FILE, ERR_PTR(err));
	return err;
}
