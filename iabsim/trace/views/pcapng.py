"""A pcapng capture with a packet for each transmission.

A packet is a msgpack array that tells what the channel did, then the message's bytes as sent.
`dissector.lua` reads both.
"""

import struct
from collections.abc import Iterator

import msgpack

from iabsim.kernel.log import EVERYONE
from iabsim.trace.records import BROADCAST_NAME
from iabsim.trace.views.dissector import schema_checksum
from iabsim.trace.views.excerpt import Excerpt

SECTION_HEADER, INTERFACE, ENHANCED_PACKET = 0x0A0D0D0A, 1, 6
BYTE_ORDER_MAGIC, UNKNOWN_LENGTH = 0x1A2B3C4D, -1
LINKTYPE_USER0 = 147
SNAP_BYTES = 262_144  # Wireshark takes a longer packet for damage, and reads no further
IN_NANOSECONDS = struct.pack("<HHB3xI", 9, 1, 9, 0)  # if_tsresol, then the end of the options


def pcapng(excerpt: Excerpt) -> Iterator[bytes]:
    checksum, pack = schema_checksum(excerpt.header), msgpack.Packer().pack
    addresses = {name: address for address, name in enumerate(excerpt.nodes)}
    addresses[BROADCAST_NAME] = EVERYONE
    fates = {tuple(fate): number for number, fate in enumerate(excerpt.header["fates"])}
    yield _block(SECTION_HEADER, struct.pack("<IHHq", BYTE_ORDER_MAGIC, 1, 0, UNKNOWN_LENGTH))
    yield _block(INTERFACE, struct.pack("<HxxI", LINKTYPE_USER0, SNAP_BYTES) + IN_NANOSECONDS)
    for superframe in excerpt.superframes:
        rows, packets = zip(*superframe.columns, strict=True), []
        for id_, sent_ns, received_ns, src, dst, content, size, fate, attempt, missed, _ in rows:
            envelope = (
                checksum,
                id_,
                superframe.number,
                sent_ns,
                received_ns,
                size,
                attempt,
                addresses[src],
                addresses[dst],
                fates[fate],
                [addresses[name] for name in missed] if missed else (),
            )
            packet = pack(envelope) + content.payload
            captured = packet[:SNAP_BYTES]
            head = struct.pack("<5I", 0, *divmod(sent_ns, 2**32), len(captured), len(packet))
            packets.append(_block(ENHANCED_PACKET, head + captured))
        yield b"".join(packets)


def _block(block_type: int, body: bytes) -> bytes:
    body += bytes(-len(body) % 4)
    length = struct.pack("<I", len(body) + 12)
    return struct.pack("<I", block_type) + length + body + length
