"""Caps on the memory and processor time of the program under test."""
import functools
import mmap
import os
import resource
import shutil

import pytest

from harness import WEIR

GIB = 1 << 30
LONG = "WEIR_LONG_LIMITS" in os.environ
heavy = pytest.mark.skipif(not LONG, reason="too heavy for CI: scripts/long-tests limits")


@functools.cache
def is_sanitized():
    with open(shutil.which(WEIR), "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as program:
        return any(program.find(b"__%ssan_init" % kind) >= 0 for kind in (b"a", b"t", b"m"))


def capped(memory=GIB, seconds=10):
    """A preexec_fn. A sanitizer maps terabytes of shadow, and is many times slower."""
    caps = {resource.RLIMIT_CPU: seconds * 20} if is_sanitized() else {
        resource.RLIMIT_CPU: seconds, resource.RLIMIT_DATA: memory}

    def apply():
        for kind, most in caps.items():
            resource.setrlimit(kind, (most, most))
    return apply
