/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Callbacks of RNBD's client that older kernels call with other arguments.
 *
 * Each macro has the name of a callback, and expands where that is defined. It
 * renames the function, and puts one with the older arguments in its place. If the
 * callback's name changes, the build fails with an incompatible pointer.
 */
#ifndef RTRS_COMPAT_CALLBACKS_H
#define RTRS_COMPAT_CALLBACKS_H

#define compat_adapt(name, old_parameters, arguments, ...) \
	name##_adapted(__VA_ARGS__); \
	static int name old_parameters { return name##_adapted arguments; } \
	static int name##_adapted(__VA_ARGS__)

#ifndef HAVE_BDEV_OPS_OPEN_GENDISK
#define rnbd_clt_bdev_open(...) \
	compat_adapt(rnbd_clt_bdev_open, (struct block_device *bdev, fmode_t mode), \
		     (bdev->bd_disk, mode), __VA_ARGS__)
#endif

#ifndef HAVE_BDEV_OPS_RELEASE_NO_MODE
#define rnbd_clt_bdev_release(gd)	rnbd_clt_bdev_release(gd, fmode_t mode)
#endif

#ifndef HAVE_BDEV_OPS_GETGEO_GENDISK
#define rnbd_clt_bdev_getgeo(...) \
	compat_adapt(rnbd_clt_bdev_getgeo, \
		     (struct block_device *bdev, struct hd_geometry *geo), \
		     (bdev->bd_disk, geo), __VA_ARGS__)
#endif

#ifndef HAVE_INIT_REQUEST_SIGNED_NODE
#define rnbd_clt_init_request(set, rq, hctx_index, ...) \
	rnbd_clt_init_request(set, rq, hctx_index, unsigned int numa_node)
#endif

#endif /* RTRS_COMPAT_CALLBACKS_H */
