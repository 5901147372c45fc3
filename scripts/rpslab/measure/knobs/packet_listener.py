"""Stands in for dhclient in the local stock arm: a packet socket whose filter wants only DHCP."""

import ctypes
import signal
import socket
import struct
import sys

ETH_P_ALL = 3
SO_ATTACH_FILTER = 26
FILTER = [  # classic BPF: code, jump if true, jump if false, operand
    (0x28, 0, 0, 12),  # load the EtherType
    (0x15, 0, 5, 0x0800),  # IPv4?
    (0x30, 0, 0, 23),  # load the protocol
    (0x15, 0, 3, socket.IPPROTO_UDP),
    (0x28, 0, 0, 36),  # load the destination port
    (0x15, 0, 1, 68),
    (0x06, 0, 0, 0xFFFF),  # keep
    (0x06, 0, 0, 0),  # drop
]

if __name__ == "__main__":
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in FILTER))
    program = struct.pack("HP", len(FILTER), ctypes.addressof(code))
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as listener:
        listener.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)
        listener.bind((sys.argv[1], ETH_P_ALL))
        print(flush=True)  # to say that it is open
        signal.pause()
