#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Usage: md-superblock.py FILE UUID

Makes FILE the only member of a clean RAID1 array, with a superblock of version 1.1.
mdadm would do the same, but installing it changes how the host boots.
"""
import os
import struct
import sys
import uuid

MAGIC = 0xA92B4EFC
DATA_OFFSET = 2048
CHECKSUM_OFFSET = 216
IN_SYNC = 2**64 - 1

size = os.path.getsize(sys.argv[1]) // 512 - DATA_OFFSET
array = struct.pack("<II8x16s32xQIIQII32x", MAGIC, 1, uuid.UUID(sys.argv[2]).bytes,
                    1, 1, 0, size, 0, 1)
member = struct.pack("<QQ48x", DATA_OFFSET, size)
state = struct.pack("<QQQII32x", 1, 1, IN_SYNC, 0, 2)
block = bytearray(array + member + state + struct.pack("<HH", 0, 0xFFFF))
total = sum(word for word, in struct.iter_unpack("<I", block))
struct.pack_into("<I", block, CHECKSUM_OFFSET, (total + (total >> 32)) & 0xFFFFFFFF)
with open(sys.argv[1], "r+b") as file:
    file.write(block)
