// SPDX-License-Identifier: GPL-2.0-or-later
/* Making and ending connections, and the event loop. */
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>

#include "con.h"

#define MAX_DEVICES	8
#define TICK_MS		10

static struct rdma_event_channel *events;
static struct con *cons;

static struct con *con_new(struct rdma_cm_id *id)
{
	struct con *con = zalloc(sizeof(*con));

	if (!events) {
		events = rdma_create_event_channel();
		expect(events, "no connection manager (is rdma_ucm loaded?): %m");
		fcntl(events->fd, F_SETFL, O_NONBLOCK);
	}
	if (!id)
		expect(!rdma_create_id(events, &id, NULL, RDMA_PS_TCP), "rdma_create_id: %m");
	id->context = con;
	con->id = id;
	STAILQ_INIT(&con->inbox);
	con->next = cons;
	cons = con;
	return con;
}

static void keep_cm_data(struct con *con, const struct rdma_conn_param *param)
{
	size_t len = param->private_data_len;

	con->may_read = param->initiator_depth;
	if (param->private_data)
		memcpy(con->cm_data, param->private_data, len < CM_DATA_SIZE ? len : CM_DATA_SIZE);
}

static void handle_event(const struct rdma_cm_event *event)
{
	struct con *con = event->id->context;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		con->state = CON_ADDRESSED;
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		con->state = CON_ROUTED;
		break;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		con = con_new(event->id);
		keep_cm_data(con, &event->param.conn);
		con->state = CON_REQUESTED;
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		if (con->state == CON_ROUTED)
			keep_cm_data(con, &event->param.conn);
		con->state = CON_UP;
		break;
	case RDMA_CM_EVENT_REJECTED:
		keep_cm_data(con, &event->param.conn);
		con->reject_reason = event->status;
		con->state = con->state == CON_ROUTED ? CON_REJECTED : CON_DOWN;
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		/* What was sent before the disconnect still counts. */
		con_reap(con);
		rdma_disconnect(con->id);
		con->state = CON_DOWN;
		break;
	case RDMA_CM_EVENT_TIMEWAIT_EXIT:
		break;
	default:
		con->state = CON_DOWN;
	}
}

static void take_completions(struct device *device)
{
	struct ibv_cq *cq;
	void *con;

	while (!ibv_get_cq_event(device->channel, &cq, &con)) {
		ibv_ack_cq_events(cq, 1);
		ibv_req_notify_cq(cq, 0);
		con_reap(con);
	}
}

/* Wait for a tick at most, and take in whatever has happened. */
void con_pump(void)
{
	struct pollfd fds[1 + MAX_DEVICES] = { { events ? events->fd : -1, POLLIN, 0 } };
	struct rdma_cm_event *event;
	struct device *device;
	int count = 1;

	for (device = devices; device && count <= MAX_DEVICES; device = device->next)
		fds[count++] = (struct pollfd){ device->channel->fd, POLLIN, 0 };
	if (poll(fds, count, TICK_MS) <= 0)
		return;

	for (device = devices, count = 1; device && count <= MAX_DEVICES; device = device->next)
		if (fds[count++].revents)
			take_completions(device);
	while (fds[0].revents && !rdma_get_cm_event(events, &event)) {
		handle_event(event);
		rdma_ack_cm_event(event);
	}
}

void con_idle(double seconds)
{
	for (double end = now() + seconds; now() < end;)
		con_pump();
}

static struct sockaddr *parse_address(const char *text, u16 port)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV }, *found;
	struct sockaddr *address;
	char service[8];

	snprintf(service, sizeof(service), "%u", port);
	expect(text, "this check needs one more address");
	expect(!getaddrinfo(text, service, &hints, &found), "'%s' is no address", text);
	address = memcpy(zalloc(found->ai_addrlen), found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return address;
}

static void await_change(struct con *con, enum con_state from, const char *awaited)
{
	until(con->state != from, awaited)
		con_pump();
}

static void resolve(struct con *con, const char *source, const char *server, u16 port)
{
	/* The kernel can miss a quick ARP reply, and then finds it only when this is up. */
	int timeout = opt.patience * 1000 / 4;

	expect(!rdma_resolve_addr(con->id, source ? parse_address(source, 0) : NULL,
				  parse_address(server, port), timeout), "rdma_resolve_addr: %m");
	await_change(con, CON_NEW, "the address");
	expect(con->state == CON_ADDRESSED && !rdma_resolve_route(con->id, timeout),
	       "cannot reach %s", server);
	await_change(con, CON_ADDRESSED, "the route");
	expect(con->state == CON_ROUTED, "no route to %s", server);
}

/* Returns once the server has accepted or rejected. */
struct con *con_connect(const char *source, const char *server, u16 port,
			const u8 *data, size_t len, bool allow_reads)
{
	struct rdma_conn_param param = {
		.private_data = data,
		.private_data_len = len,
		.responder_resources = allow_reads ? 4 : 0,
		/* So that the accept shows whether the server would take them */
		.initiator_depth = 1,
		.retry_count = 7,
		.rnr_retry_count = 7,
	};
	struct con *con = con_new(NULL);

	resolve(con, source, server, port);
	con_create_qp(con);
	expect(!rdma_connect(con->id, &param), "rdma_connect: %m");
	await_change(con, CON_ROUTED, "an accept or a reject");
	return con;
}

void con_listen(const char *address, u16 port)
{
	struct con *con = con_new(NULL);
	int yes = 1;

	rdma_set_option(con->id, RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, &yes, sizeof(yes));
	expect(!rdma_bind_addr(con->id, parse_address(address, port)) && !rdma_listen(con->id, 64),
	       "cannot listen on %s port %u: %m", address, port);
	/* Registering takes longer than a client that reconnects would wait. */
	device_get(con->id->verbs);
}

/* The oldest connect request that has no answer yet, or NULL. */
struct con *con_next_request(void)
{
	struct con *oldest = NULL;

	for (struct con *con = cons; con; con = con->next)
		if (con->state == CON_REQUESTED)
			oldest = con;
	return oldest;
}

void con_accept(struct con *con, const u8 *data, size_t len,
		unsigned int receives, size_t receive_size)
{
	struct rdma_conn_param param = {
		.private_data = data,
		.private_data_len = len,
		.initiator_depth = con->may_read,
		.rnr_retry_count = 7,
	};

	con_create_qp(con);
	con->state = CON_ACCEPTED;
	con_post_receives(con, receives, receive_size);
	/* The client may have given up meanwhile. */
	if (rdma_accept(con->id, &param))
		con->state = CON_DOWN;
}

void con_reject(struct con *con, const u8 *data, size_t len)
{
	rdma_reject(con->id, data, len);
	con_close(con);
}

void con_close(struct con *con)
{
	if (!con || con->state == CON_CLOSED)
		return;
	if (con->state == CON_UP)
		rdma_disconnect(con->id);
	con_destroy_qp(con);
	rdma_destroy_id(con->id);
	con->state = CON_CLOSED;
}

void con_close_all(void)
{
	for (; cons; cons = cons->next)
		con_close(cons);
	dma_free_all();
}
