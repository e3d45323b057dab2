/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Slots, failover and fences, as Documentation/protocol.rst has them.
 *
 * Each block is a disk of its own, and has a writer that stores rising generations
 * in it, one write at a time. What the model calls a path is a link, or a connection
 * that is replaced, for which the accept is the fence. Two are up at first, and each
 * later one connects after one is lost. The client may give up a path at any moment,
 * rightly or not; what it has sent on it may then arrive late or never. The server's
 * disks take any time for a write, and so reorder them.
 *
 * Spin checks that no block ever goes back to an older generation, that an
 * acknowledged write is on the disk, that a reply finds the request that it
 * belongs to, and that every writer finishes. Each defence can be switched off
 * with -D, to show the corruption that it prevents.
 *
 * The comments name the functions that take each step.
 */

#ifndef FENCE		/* repeat a request only after its path is fenced */
#define FENCE 1
#endif
#ifndef CUT		/* the server answers a fence without waiting for its disks */
#define CUT 1
#endif
#ifndef RETEST		/* the server tests the path after it has taken the slot */
#define RETEST 1
#endif
#ifndef PARK		/* the server holds back a request for a busy slot */
#define PARK 1
#endif
#ifndef EMPTY		/* a request in doubt is over when an empty one is answered */
#define EMPTY 1
#endif
#ifndef WITHHOLD	/* the slot of a request in doubt serves no other */
#define WITHHOLD 1
#endif
#ifndef RANGES		/* a write waits while its block is in doubt */
#define RANGES 1
#endif
#ifndef LATE		/* a request can arrive after its path was given up */
#define LATE 1
#endif
#ifndef FAILURES	/* requests can fail: in an outage, by a timeout or an abort */
#define FAILURES 1
#endif
#ifndef STUCK		/* the disk of block 1 never finishes a write */
#define STUCK 0
#endif
#ifndef PATHS
#define PATHS 3
#endif

#define SLOTS		2
#define BLOCKS		2
/* One block is rewritten; the other competes with it for slots and paths. */
#define last_gen(b)	(2 - (b))
/* An empty request has this generation. */
#define NO_DATA		0

mtype = { REQUEST, REPLY, FENCE_PATH, FENCED };		/* messages */
mtype = { UNUSED, UP, LOST, SETTLED };			/* the client's paths */
mtype = { READY, WAITING, DONE };			/* its writers */
mtype = { FREE, SENT, ORPHANED };			/* its slots */

/*
 * The network. A reliable connection keeps order, so it loses only a tail, and
 * a lost packet looks like a delay until the client gives the link up.
 */
chan to_server[PATHS] = [SLOTS + PATHS] of { mtype, byte, byte, byte };
chan to_client[PATHS] = [SLOTS + 2 * PATHS] of { mtype, byte };

/* The client. A request is abandoned if its writer has been told that it failed. */
typedef Permit {
	mtype state = FREE;
	bool abandoned;
	byte block;
	byte path
};
Permit permit[SLOTS];
mtype writer[BLOCKS] = READY;
byte gen_of[BLOCKS] = 1;
mtype path[PATHS] = UNUSED;
byte asked[PATHS];	/* bit q: the fence was sent over path q */
byte paths_up, paths_used;

#define abandoned_in(s, b)	(permit[s].abandoned && permit[s].block == (b))
#define in_doubt(b)		(abandoned_in(0, b) || abandoned_in(1, b))

/* The server. A request's buffer belongs to its path. */
#define NONE	0
#define PARKED	1	/* it has no slot yet */
#define HOLDING	2	/* it has its slot, and the disk does not have it yet */
#define RUNNING	3
typedef Op {
	byte state;
	byte block;
	byte gen
};
Op ops[PATHS * SLOTS];
#define op(p, s)	ops[(p) * SLOTS + (s)]
#define holds(p, s)	(op(p, s).state >= HOLDING)
bool open[PATHS];
bool fence_wanted[PATHS];
byte user[SLOTS];	/* the path that has the slot, plus one */
byte disk[BLOCKS];
bool corrupt;

hidden byte i, arg, block, gen;
hidden mtype kind;

inline discard_requests(p)
{
	do
	:: nempty(to_server[p]) -> to_server[p]?_, _, _, _
	:: empty(to_server[p]) -> break
	od;
	skip	/* a d_step cannot end with a loop */
}

inline client_send(via, type, x, y, z)
{
	if
	:: open[via] -> to_server[via]!type, x, y, z
	:: else
	fi
}

inline server_send(via, type, a)
{
	if
	:: open[via] && path[via] == UP -> to_client[via]!type, a
	:: else
	fi
}

inline connect()
{
	path[paths_used] = UP;
	open[paths_used] = true;
	paths_used++;
	paths_up++
}

inline send_request(s, p)
{
	permit[s].state = SENT;
	permit[s].path = p;
	gen = (permit[s].abandoned -> NO_DATA : gen_of[permit[s].block]);
	client_send(p, REQUEST, s, permit[s].block, gen)
}

inline free_slot(s)
{
	permit[s].state = FREE;
	permit[s].abandoned = false;
	permit[s].block = 0;
	permit[s].path = 0
}

inline next_generation(b)
{
	if
	:: gen_of[b] == last_gen(b) -> writer[b] = DONE
	:: else -> writer[b] = READY; gen_of[b]++
	fi
}

/* rtrs_clt_failover_collect() */
inline give_up(p)
{
	path[p] = (FENCE -> LOST : SETTLED);
	paths_up--;
	do
	:: nempty(to_client[p]) -> to_client[p]?_, _
	:: empty(to_client[p]) -> break
	od;
	if
	:: !LATE -> discard_requests(p)
	:: else
	fi;
	for (i : 0 .. SLOTS - 1) {
		if
		:: permit[i].state == SENT && permit[i].path == p -> permit[i].state = ORPHANED
		:: else
		fi
	}
	skip
}

/* rtrs_clt_permit_complete() */
inline complete(p, s)
{
	assert(permit[s].state == SENT && permit[s].path == p);	/* guarantee 1 */
	if
	:: !permit[s].abandoned ->
		block = permit[s].block;
		corrupt = disk[block] != gen_of[block];
		assert(!corrupt);
		next_generation(block)
	:: else
	fi;
	free_slot(s)
}

inline clear_op(p, s)
{
	if
	:: holds(p, s) && user[s] == p + 1 -> user[s] = 0
	:: else
	fi;
	op(p, s).state = NONE;
	op(p, s).block = 0;
	op(p, s).gen = 0
}

/* The cut: rtrs_srv_link_fail() or rtrs_srv_con_lose(). It leaves the path's requests be. */
inline cut(p)
{
	open[p] = false;
	discard_requests(p)
}

/* rtrs_srv_req_take_slot() and rtrs_srv_sess_cut_user() */
inline try_slot(p, s)
{
	if
	:: user[s] && PARK ->
		op(p, s).state = PARKED;
		i = user[s] - 1;
		cut(i)
	:: else ->
		user[s] = p + 1;
		op(p, s).state = HOLDING
	fi
}

inline finish_op(p, s)
{
	if
	:: op(p, s).gen == NO_DATA
	:: else ->
		corrupt = op(p, s).gen < disk[op(p, s).block];
		disk[op(p, s).block] = op(p, s).gen
	fi;
	assert(!corrupt);				/* guarantees 3 and 4 */
	clear_op(p, s);
	server_send(p, REPLY, s)
}

/* The last path that will ever connect stays up, so that all can finish. */
#define may_fail(p)	((p) < PATHS - 1 && (FAILURES || paths_up > 1))

/* What the network, the client and the server can do with path p. */
proctype Path(byte p)
{
end:	do
	:: d_step { path[p] != UP && nempty(to_server[p]) -> discard_requests(p) }
	:: d_step { path[p] == UP && (may_fail(p) || !open[p]) -> give_up(p) }
	:: d_step { p == paths_used && paths_up < 2 -> connect() }
	:: d_step { nempty(to_client[p]) ->
		to_client[p]?kind, arg;
		if
		:: kind == REPLY -> complete(p, arg)
		:: kind == FENCED -> path[arg] = SETTLED; asked[arg] = 0
		fi }
	/* rtrs_srv_req_receive() and rtrs_srv_ext_fence() */
	:: d_step { nempty(to_server[p]) ->
		to_server[p]?kind, arg, block, gen;
		if
		:: kind == REQUEST ->
			assert(!WITHHOLD || op(p, arg).state == NONE);	/* guarantee 2 */
			if
			:: op(p, arg).state == NONE ->
				op(p, arg).block = block;
				op(p, arg).gen = gen;
				try_slot(p, arg)
			:: else -> cut(p)
			fi
		:: kind == FENCE_PATH && CUT -> cut(arg); server_send(p, FENCED, arg)
		:: kind == FENCE_PATH && !CUT -> cut(arg); fence_wanted[arg] = true
		fi }
	/* rtrs_srv_ext_drained() */
	:: d_step { fence_wanted[p] && !holds(p, 0) && !holds(p, 1) ->
		fence_wanted[p] = false;
		for (i : 0 .. PATHS - 1) {
			server_send(i, FENCED, p)
		}
		skip }
	od
}

/* The client asks over path q that path p be fenced. */
proctype Fence(byte p, q)
{
end:	do
	:: d_step { path[p] == LOST && path[q] == UP && !(asked[p] & 1 << q) ->
		asked[p] = asked[p] | 1 << q;
		client_send(q, FENCE_PATH, p, 0, 0) }
	od
}

#define hangs(p, s)	(STUCK && op(p, s).block == 1 && op(p, s).gen != NO_DATA)

/* The server's request in slot s of path p. */
proctype Request(byte p, s)
{
end:	do
	/* rtrs_srv_serve_parked(), whose test of the path may have come before the cut */
	:: d_step { op(p, s).state == PARKED && !user[s] -> try_slot(p, s) }
	:: d_step { op(p, s).state == PARKED && open[p] && user[s] && open[user[s] - 1] ->
		try_slot(p, s); skip }
	/* rtrs_srv_req_call_consumer() */
	:: d_step { op(p, s).state == HOLDING ->
		if
		:: open[p] || !RETEST -> op(p, s).state = RUNNING
		:: else -> clear_op(p, s)
		fi }
	/* rtrs_srv_req_reply() */
	:: d_step { op(p, s).state == RUNNING && !hangs(p, s) -> finish_op(p, s) }
	od
}

#define may_take(s)	(permit[s].state == FREE || (!WITHHOLD && permit[s].abandoned))
#define may_resend(s)	(permit[s].state == ORPHANED && path[permit[s].path] == SETTLED)

/* The client sends in slot s over path p. */
proctype Send(byte b, p, s)
{
end:	do
	/* rnbd_clt_hold_verdict() and rtrs_slots_get() */
	:: d_step { writer[b] == READY && path[p] == UP && may_take(s) &&
		    !(RANGES && in_doubt(b)) ->
		writer[b] = WAITING;
		permit[s].abandoned = false;
		permit[s].block = b;
		send_request(s, p) }
	/* rtrs_clt_failover_resend() and rtrs_clt_failovers_send_abandoned() */
	:: d_step { may_resend(s) && permit[s].block == b && path[p] == UP ->
		if
		:: permit[s].abandoned && !(CUT && EMPTY) -> free_slot(s)
		:: else -> send_request(s, p)
		fi }
	od
}

/*
 * A write fails if it has lost its path and no other is up, or if its fence takes too
 * long. With the cut it can also be aborted while its path is up. The block driver then
 * issues it again, or reports the error. To keep the search small, only a write fails
 * that has a successor to overtake it, or that is stuck.
 */
#define matters(b)	(gen_of[b] < last_gen(b) || (STUCK && (b) == 1))
#define may_abandon(s)	(FAILURES && !permit[s].abandoned && matters(permit[s].block) && \
			 (permit[s].state == ORPHANED || (CUT && permit[s].state == SENT)))

/* rtrs_clt_permit_abandon() */
proctype Abandon(byte s)
{
end:	do
	:: d_step { may_abandon(s) -> permit[s].abandoned = true; writer[permit[s].block] = READY }
	:: d_step { may_abandon(s) ->
		permit[s].abandoned = true;
		block = permit[s].block;
		next_generation(block) }
	od
}

/* The run must not come to rest before this has ended. */
proctype Finish()
{
	writer[0] == DONE && (STUCK || writer[1] == DONE)
}

init
{
	byte p, n, s;

	atomic {
		connect();
		connect();
		for (p : 0 .. PATHS - 1) {
			run Path(p);
			for (n : 0 .. PATHS - 1) {
				run Fence(p, n)
			}
			for (s : 0 .. SLOTS - 1) {
				run Request(p, s);
				for (n : 0 .. BLOCKS - 1) {
					run Send(n, p, s)
				}
			}
		}
		for (s : 0 .. SLOTS - 1) {
			run Abandon(s)
		}
		run Finish()
	}
}
