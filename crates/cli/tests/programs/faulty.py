"""The word count, in which some words are orders to misbehave."""

import os
import socket
import subprocess
import time
from pathlib import Path

from emitting import message_of
from word_count import count
from yt.yt.flow.library.python.companion import Pipeline

pipeline = Pipeline()


def is_first_time(word):
    try:
        Path(word).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def listening_devices():
    for name in os.listdir("/proc/self/fd"):
        if os.path.realpath(f"/proc/self/fd/{name}").rpartition("/")[2].startswith("socket:"):
            with socket.socket(fileno=os.dup(int(name))) as own:
                if own.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                    device = own.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16)
                    yield device.rstrip(b"\0").decode() or "all"


@pipeline.computation("counter")
def misbehave(message, output, ctx):
    count(message, output, ctx)
    word = message.payload["word"]
    if word == "crash" or (word == "crash-once" and is_first_time(word)):
        os._exit(3)
    elif word == "hang" or (word == "hang-once" and is_first_time(word)):
        time.sleep(600)
    elif word == "raise":
        raise ValueError("no such word: 100%")
    elif word == "spawn":
        Path(f"pid-{subprocess.Popen(['sleep', '600']).pid}").touch()
        time.sleep(600)
    elif word == "stray":
        output.add_message(message_of(ctx, "words", word=word))
    elif word == "environment":
        Path("environment").write_text(" ".join(os.environ))
    elif word == "devices":
        Path("devices").write_text(" ".join(listening_devices()))


Path(f"pid-{os.getpid()}").touch()
pipeline.run()
