"""Listen on the sandbox's own loopback, hand that socket out to the gateway, and then become the program.

Arguments: the file descriptor to hand it over on, the port, and the program's command line.
"""

import os
import socket
import sys

if __name__ == "__main__":
    with (
        socket.socket(fileno=int(sys.argv[1])) as channel,
        socket.create_server(("127.0.0.1", int(sys.argv[2])), backlog=128) as listener,
    ):
        socket.send_fds(channel, [b"."], [listener.fileno()])
    os.execvp(sys.argv[3], sys.argv[3:])
