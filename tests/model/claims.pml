/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Guarantee 9: once a host has been given a disk, no earlier writer writes to it.
 *
 * Three hosts map one disk in turn, each by a take-over or for a migration. At any
 * time a host can be cut off and return with a write that it has held, a write can
 * stay in the disk, and the server can lose its power and all that it has not stored.
 *
 * Each switch turns off one part of the design, and the search then finds corruption:
 *
 *   CLAIMS       a host that returns presents its claim (sharing.c)
 *   STORE        the claims outlast the server (claim.c)
 *   ORDER        ended claims are stored before valid ones (claim.c)
 *   DRAIN        a new writer waits for earlier IO (hand-over.c)
 *   PROVISIONAL  a destination's first write ends an absent source's claim (hand-over.c)
 */
#ifndef CLAIMS
#define CLAIMS		1
#endif
#ifndef STORE
#define STORE		1
#endif
#ifndef ORDER
#define ORDER		1
#endif
#ifndef DRAIN
#define DRAIN		1
#endif
#ifndef PROVISIONAL
#define PROVISIONAL	1
#endif

#define HOSTS		3
#define CRASHES		2

/* The states of a claim. TENTATIVE is one that is valid and provisional. */
#define NONE		0
#define ENDED		1
#define VALID		2
#define TENTATIVE	3
#define valid(h)	(claim[h] >= VALID)

mtype = { UNMAPPED, DRAINING, STORING, RUNNING, AWAY, FINISHED };

mtype host[HOSTS] = UNMAPPED;
byte claim[HOSTS];		/* in the server's memory */
byte stored[HOSTS];		/* in its claims file */
bool mapped[HOSTS];		/* the server has the host's mapping open */
bool writing[HOSTS];		/* a write of the host is in the disk */
bool earlier[HOSTS];		/* that write was there when a later host was admitted */
bool migrates[HOSTS];		/* the host has joined the one before it */
bool source_away[HOSTS];	/* which was away then, and has not been back */
byte owner;			/* the last host that has had the disk to itself */
byte crashes;
bool corrupt;

#define any(test)	(test(0) || test(1) || test(2))
#define other_mapped(o)	(o != h && mapped[o])
#define other_known(o)	(o != h && claim[o] != NONE)
#define in_the_way(o)	(o != h && writing[o] && (earlier[o] || !mapped[o]))
#define end_unstored(o)	(!valid(o) && stored[o] != claim[o])
#define is_stored(h)	(!STORE || stored[h] == claim[h])

/* A virtual machine runs on its destination when its source has gone, or is taken for dead. */
#define may_write(h)	(!migrates[h] || host[h - 1] == FINISHED || source_away[h])

inline end_claim(o)
{
	if
	:: valid(o) -> claim[o] = ENDED; mapped[o] = false
	:: else
	fi
}

inline admit(h)
{
	for (i : 0 .. HOSTS - 1) {
		earlier[i] = writing[i];
		if
		:: i == h || (migrates[h] && i == h - 1)
		:: else -> end_claim(i)
		fi
	}
	i = 0;
	claim[h] = VALID;
	mapped[h] = true;
	host[h] = DRAINING
}

inline resume(h)
{
	mapped[h] = true;
	host[h] = RUNNING;
	if
	:: h + 1 < HOSTS && claim[h + 1] == TENTATIVE -> claim[h + 1] = VALID
	:: else
	fi;
	if
	:: h + 1 < HOSTS && owner <= h -> source_away[h + 1] = false
	:: else
	fi
}

active [HOSTS] proctype client()
{
	byte h = _pid, i;

end:	do
	:: d_step { host[h] == UNMAPPED && (h == 0 || host[h - 1] != UNMAPPED) -> admit(h) }
	:: d_step { host[h] == UNMAPPED && h > 0 && valid(h - 1) && !migrates[h - 1] &&
		    (host[h - 1] == RUNNING || host[h - 1] == AWAY) ->
		migrates[h] = true;
		admit(h)
	}
	:: d_step { host[h] == DRAINING && mapped[h] && (!DRAIN || !any(in_the_way)) ->
		source_away[h] = migrates[h] && !mapped[h - 1];
		claim[h] = (PROVISIONAL && source_away[h] -> TENTATIVE : VALID);
		host[h] = STORING
	}
	:: d_step { host[h] == STORING && mapped[h] && is_stored(h) ->
		host[h] = RUNNING;
		owner = (migrates[h] -> owner : h)
	}
	:: d_step { host[h] == RUNNING && mapped[h] && may_write(h) && claim[h] == TENTATIVE ->
		end_claim(h - 1);
		claim[h] = VALID
	}
	:: d_step { host[h] == RUNNING && mapped[h] && may_write(h) && claim[h] != TENTATIVE &&
		    !writing[h] && (!source_away[h] || is_stored(h)) ->
		writing[h] = true;
		owner = (owner < h -> h : owner)
	}
	:: d_step { writing[h] ->
		corrupt = h < owner;
		assert(!corrupt);
		writing[h] = false;
		earlier[h] = false
	}
	:: d_step { host[h] == RUNNING && mapped[h] && !writing[h] ->
		end_claim(h);
		host[h] = FINISHED
	}
	:: d_step { host[h] == RUNNING -> mapped[h] = false; host[h] = AWAY }
	:: d_step { host[h] == AWAY && !writing[h] && !any(in_the_way) ->
		if
		:: CLAIMS && valid(h) -> resume(h)
		/* Without a store, a claim is believed if the server knows of no other. */
		:: CLAIMS && !STORE && claim[h] == NONE && !any(other_known) ->
			claim[h] = VALID;
			resume(h)
		:: !CLAIMS && !any(other_mapped) -> resume(h)
		:: else -> host[h] = FINISHED
		fi
	}
	:: d_step { STORE && stored[h] != claim[h] && !(ORDER && valid(h) && any(end_unstored)) ->
		stored[h] = claim[h]
	}
	od
}

active proctype power()
{
	byte i;

end:	do
	:: d_step { crashes < CRASHES ->
		crashes++;
		for (i : 0 .. HOSTS - 1) {
			claim[i] = stored[i];
			mapped[i] = false;
			writing[i] = false;
			earlier[i] = false;
			if
			:: host[i] == RUNNING -> host[i] = AWAY
			:: host[i] == DRAINING || host[i] == STORING -> host[i] = FINISHED
			:: else
			fi
		}
		i = 0
	}
	od
}
