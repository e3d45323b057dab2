// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * "rdma link", for a guest that has no iproute2:
 *
 *   rxe-link add DEVICE INTERFACE
 *   rxe-link delete DEVICE
 */
#include <err.h>
#include <errno.h>
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <string.h>
#include <sys/socket.h>

static struct {
	struct nlmsghdr hdr;
	char body[4096];
} msg;

static int sock;

static void begin(int command, int flags)
{
	msg.hdr = (struct nlmsghdr){
		.nlmsg_len = NLMSG_HDRLEN,
		.nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command),
		.nlmsg_flags = NLM_F_REQUEST | flags,
	};
}

static void put(int type, const void *value, size_t len)
{
	struct nlattr *attr = (void *)&msg + msg.hdr.nlmsg_len;

	if (NLA_HDRLEN + len > sizeof(msg) - msg.hdr.nlmsg_len)
		errx(2, "a name is too long");
	*attr = (struct nlattr){ NLA_HDRLEN + len, type };
	memcpy(attr + 1, value, len);
	msg.hdr.nlmsg_len += NLA_ALIGN(attr->nla_len);
}

static void put_string(int type, const char *value)
{
	put(type, value, strlen(value) + 1);
}

/* Sends the message and replaces it with the answer. Returns that answer's errno. */
static int exchange(void)
{
	if (send(sock, &msg, msg.hdr.nlmsg_len, 0) < 0 || recv(sock, &msg, sizeof(msg), 0) < 0)
		err(1, "netlink");
	return msg.hdr.nlmsg_type == NLMSG_ERROR ? -((struct nlmsgerr *)msg.body)->error : 0;
}

static const char *device_name_in_answer(void)
{
	const struct nlattr *attr;

	for (size_t at = NLMSG_HDRLEN; at < msg.hdr.nlmsg_len; at += NLA_ALIGN(attr->nla_len)) {
		attr = (void *)&msg + at;
		if (attr->nla_type == RDMA_NLDEV_ATTR_DEV_NAME)
			return (const char *)(attr + 1);
	}
	return "";
}

/* Devices are numbered as they are made, and a guest makes few. */
static __u32 device_index(const char *device)
{
	for (__u32 index = 0; index < 1024; index++) {
		begin(RDMA_NLDEV_CMD_GET, 0);
		put(RDMA_NLDEV_ATTR_DEV_INDEX, &index, sizeof(index));
		if (!exchange() && !strcmp(device_name_in_answer(), device))
			return index;
	}
	errx(1, "no device %s", device);
}

int main(int argc, char **argv)
{
	sock = socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA);
	if (sock < 0)
		err(1, "socket");
	if (argc == 4 && !strcmp(argv[1], "add")) {
		begin(RDMA_NLDEV_CMD_NEWLINK, NLM_F_ACK);
		put_string(RDMA_NLDEV_ATTR_DEV_NAME, argv[2]);
		put_string(RDMA_NLDEV_ATTR_LINK_TYPE, "rxe");
		put_string(RDMA_NLDEV_ATTR_NDEV_NAME, argv[3]);
	} else if (argc == 3 && !strcmp(argv[1], "delete")) {
		__u32 index = device_index(argv[2]);

		begin(RDMA_NLDEV_CMD_DELLINK, NLM_F_ACK);
		put(RDMA_NLDEV_ATTR_DEV_INDEX, &index, sizeof(index));
	} else {
		errx(2, "usage: see the top of rxe-link.c");
	}
	errno = exchange();
	if (errno)
		err(1, "%s", argv[2]);
	return 0;
}
