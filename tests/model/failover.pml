/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Slots, failover and fences, as Documentation/protocol.rst has them.
 *
 * Each block has a writer that stores rising generations in it, one write at a
 * time. What the model calls a path is a link: two are up at first, and each
 * later one connects after one is lost. The client may give up a link at any moment,
 * rightly or not; what it has sent on it may then arrive late or never. The
 * server's disk takes any time for a write, and so reorders them.
 *
 * Spin checks that no block ever goes back to an older generation, that an
 * acknowledged write is on the disk, that a reply finds the request that it
 * belongs to, and that every writer finishes. Each defence can be switched off
 * with -D, to show the corruption that it prevents.
 */

#ifndef FENCE		/* repeat a request only after its path is fenced */
#define FENCE 1
#endif
#ifndef GATE		/* after a failure, new IO waits for every fence */
#define GATE 1
#endif
#ifndef PARK		/* the server holds back a request for a busy slot */
#define PARK 1
#endif
#ifndef LATE		/* a request can arrive after its path was given up */
#define LATE 1
#endif
#ifndef FAILURES	/* requests can fail: in an outage, or by a timeout */
#define FAILURES 1
#endif
#ifndef PATHS
#define PATHS 3
#endif

#define SLOTS		2
#define BLOCKS		2
/* One block is rewritten; the other competes with it for slots and paths. */
#define last_gen(b)	(2 - (b))

mtype = { REQUEST, REPLY, FENCE_PATH, FENCED };		/* messages */
mtype = { UNUSED, UP, LOST, SETTLED };			/* the client's paths */
mtype = { READY, SENT, ORPHANED, DONE };		/* its writes */

/*
 * The network. A reliable connection keeps order, so it loses only a tail, and
 * a lost packet looks like a delay until the client gives the link up.
 */
chan to_server[PATHS] = [SLOTS + PATHS - 1] of { mtype, byte, byte, byte };
chan to_client[PATHS] = [SLOTS + 2 * (PATHS - 1)] of { mtype, byte };

/* The client */
typedef Write {
	mtype state = READY;
	byte gen = 1;
	byte slot;
	byte path
};
Write write[BLOCKS];
mtype path[PATHS] = UNUSED;
byte asked[PATHS];	/* bit q: the fence was sent over path q */
bool slot_taken[SLOTS];
bool in_doubt;		/* a write has failed that may still run */
byte paths_up, paths_used;

/* The server. A request's buffer belongs to its path. */
#define NONE	0
#define PARKED	1
#define RUNNING	2
typedef Op {
	byte state;
	byte block;
	byte gen
};
Op ops[PATHS * SLOTS];
#define op(p, s)	ops[(p) * SLOTS + (s)]
bool open[PATHS];
bool fence_wanted[PATHS];
byte in_slot[SLOTS];	/* running requests, by slot and by path */
byte in_path[PATHS];
byte disk[BLOCKS];
bool corrupt;

hidden byte i, j, arg, block, gen;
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

inline send_write(b, p)
{
	write[b].state = SENT;
	write[b].path = p;
	client_send(p, REQUEST, write[b].slot, b, write[b].gen)
}

inline release_slot(b)
{
	slot_taken[write[b].slot] = false;
	write[b].slot = 0;
	write[b].path = 0;
	write[b].state = READY
}

inline next_generation(b)
{
	if
	:: write[b].gen == last_gen(b) -> write[b].state = DONE
	:: else -> write[b].gen++
	fi
}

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
	for (i : 0 .. BLOCKS - 1) {
		if
		:: write[i].state == SENT && write[i].path == p ->
			write[i].state = ORPHANED
		:: else
		fi
	}
	skip
}

inline complete(p, s)
{
	j = BLOCKS;
	for (i : 0 .. BLOCKS - 1) {
		if
		:: write[i].state == SENT && write[i].slot == s -> j = i
		:: else
		fi
	}
	assert(j < BLOCKS && write[j].path == p);	/* guarantee 1 */
	assert(disk[j] == write[j].gen);
	release_slot(j);
	next_generation(j)
}

inline settle(p)
{
	path[p] = SETTLED;
	asked[p] = 0;
	j = 0;
	for (i : 0 .. PATHS - 1) {
		j = j + (path[i] == LOST)
	}
	in_doubt = in_doubt && j
}

inline clear_op(p, s)
{
	op(p, s).state = NONE;
	op(p, s).block = 0;
	op(p, s).gen = 0
}

inline drop_path(p)
{
	open[p] = false;
	discard_requests(p);
	for (j : 0 .. SLOTS - 1) {
		if
		:: op(p, j).state == PARKED -> clear_op(p, j)
		:: else
		fi
	}
}

inline start_op(p, s)
{
	op(p, s).state = RUNNING;
	in_slot[s]++;
	in_path[p]++
}

inline accept_request(p, s)
{
	assert(op(p, s).state == NONE);			/* guarantee 2 */
	op(p, s).block = block;
	op(p, s).gen = gen;
	/*
	 * A parked request makes its slot busy too. If it stayed parked, it
	 * could run after its successor.
	 */
	for (i : 0 .. PATHS - 1) {
		if
		:: PARK && op(i, s).state != NONE -> drop_path(i)
		:: else
		fi
	}
	if
	:: PARK && in_slot[s] -> op(p, s).state = PARKED
	:: else -> start_op(p, s)
	fi
}

#define stale(p, s)	(op(p, s).gen < disk[op(p, s).block])

inline finish_op(p, s)
{
	if
	:: stale(p, s) -> corrupt = true
	:: else -> disk[op(p, s).block] = op(p, s).gen
	fi;
	assert(!corrupt);				/* guarantees 3 and 4 */
	clear_op(p, s);
	in_slot[s]--;
	in_path[p]--;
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
		:: kind == FENCED -> settle(arg)
		fi }
	:: d_step { nempty(to_server[p]) ->
		to_server[p]?kind, arg, block, gen;
		if
		:: kind == REQUEST -> accept_request(p, arg)
		:: kind == FENCE_PATH -> drop_path(arg); fence_wanted[arg] = true
		fi }
	:: d_step { fence_wanted[p] && !in_path[p] ->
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

/* The server's request in slot s of path p. */
proctype Request(byte p, s)
{
end:	do
	:: d_step { op(p, s).state == PARKED && !in_slot[s] -> start_op(p, s) }
	:: d_step { op(p, s).state == RUNNING -> finish_op(p, s) }
	od
}

/* The client sends block b over path p: anew in slot s, or again in its own. */
proctype Send(byte b, p, s)
{
end:	do
	:: d_step { write[b].state == READY && path[p] == UP && !slot_taken[s] &&
		    !(GATE && in_doubt) ->
		slot_taken[s] = true;
		write[b].slot = s;
		send_write(b, p) }
	:: d_step { write[b].state == ORPHANED && write[b].slot == s &&
		    path[write[b].path] == SETTLED && path[p] == UP ->
		send_write(b, p) }
	od
}

inline fail_write(b)
{
	in_doubt = in_doubt || path[write[b].path] == LOST;
	release_slot(b)
}

/*
 * A write that has lost its path fails if no other is up, or if its fence takes
 * too long. The block driver then issues it again, or reports the error.
 */
proctype Writer(byte b)
{
	do
	:: d_step { FAILURES && write[b].state == ORPHANED -> fail_write(b) }
	:: d_step { FAILURES && write[b].state == ORPHANED ->
		fail_write(b);
		next_generation(b) }
	:: write[b].state == DONE -> break
	od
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
		for (n : 0 .. BLOCKS - 1) {
			run Writer(n)
		}
	}
}
