"""The process of a scripted agent: it passes its stdio to the test, over the socket in argv."""

import os
import select
import socket
import sys

with socket.socket(socket.AF_UNIX) as test:
    test.connect(sys.argv[1])
    test.sendall(b"%d\n" % os.getpid())
    while True:
        ready, _, _ = select.select([0, test], [], [])
        if 0 in ready:
            test.sendall(os.read(0, 65536) or sys.exit())
        if test in ready:
            if not (data := test.recv(65536)):
                print("out of cheese", file=sys.stderr)
                sys.exit(3)
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
