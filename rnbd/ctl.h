/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The control directory that each of the two modules has in sysfs. The
 * functions are inline because one object cannot be linked into two modules.
 */
#ifndef RNBD_CTL_H
#define RNBD_CTL_H

#include <linux/device.h>
#include <linux/slab.h>

#include "options.h"

/* /sys/class/<class>/ctl, and the directory "devices" in it. */
struct rnbd_ctl {
	struct class class;
	struct device *dev;
	struct kobject *devices;
};

static inline int rnbd_ctl_create(struct rnbd_ctl *ctl, const char *class_name)
{
	int err;

	ctl->class.name = class_name;
	err = class_register(&ctl->class);
	if (err)
		return err;
	ctl->dev = device_create(&ctl->class, NULL, 0, NULL, "ctl");
	err = PTR_ERR_OR_ZERO(ctl->dev);
	if (err)
		goto unregister_class;
	ctl->devices = kobject_create_and_add("devices", &ctl->dev->kobj);
	if (ctl->devices)
		return 0;

	err = -ENOMEM;
	device_unregister(ctl->dev);
unregister_class:
	class_unregister(&ctl->class);
	return err;
}

static inline void rnbd_ctl_destroy(struct rnbd_ctl *ctl)
{
	kobject_put(ctl->devices);
	device_unregister(ctl->dev);
	class_unregister(&ctl->class);
}

/*
 * Calls @handle with a copy of what was written to @file, which it may change.
 * Returns what the file's store function should.
 */
static inline ssize_t rnbd_store_text(const char *file, const char *buf,
				      size_t count, int (*handle)(char *text))
{
	char *text;
	int err;

	/*
	 * Sysfs cuts a longer write to one page, and that part must not be
	 * acted on.
	 */
	if (count >= PAGE_SIZE) {
		pr_err("%s: more than %lu characters\n", file, PAGE_SIZE - 1);
		return -EINVAL;
	}
	text = kstrndup(buf, count, GFP_KERNEL);
	if (!text)
		return -ENOMEM;
	err = handle(text);
	kfree(text);
	return err ?: count;
}

#endif /* RNBD_CTL_H */
