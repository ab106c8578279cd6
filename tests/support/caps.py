"""Calls the program under the operating system's limits."""

import resource
import signal
import subprocess

# A net only, many times what any test needs: a runaway fails its test, and spares the machine.
NET = {resource.RLIMIT_AS: 4 << 30, resource.RLIMIT_CPU: 60, resource.RLIMIT_CORE: 0}


def capped(program, *words, limits=None, ignoring=()):
    """Gives the finished process, whose exit code is negative if a signal ended it."""

    def restrict():
        for kind, most in (NET | (limits or {})).items():
            resource.setrlimit(kind, (most, most))
        for number in ignoring:
            signal.signal(number, signal.SIG_IGN)

    command = [program.path, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=restrict)
