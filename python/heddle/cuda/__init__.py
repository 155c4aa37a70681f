"""The CUDA host API, with cuda.core's names, so that a basic script ports by its imports.

NVIDIA's driver and compilers are loaded when they are first needed.
"""

from heddle._native import launch
from heddle.cuda._code import Kernel, Linker, ObjectCode, Program
from heddle.cuda._device import Device
from heddle.cuda._launch_config import LaunchConfig
from heddle.cuda._memory import Buffer, LegacyPinnedMemoryResource
from heddle.cuda._options import LinkerOptions, ProgramOptions
from heddle.cuda._stream import Event, EventOptions, Stream, StreamOptions
from heddle.cuda.utils import StridedMemoryView

__all__ = [
    "Buffer",
    "Device",
    "Event",
    "EventOptions",
    "Kernel",
    "LaunchConfig",
    "LegacyPinnedMemoryResource",
    "Linker",
    "LinkerOptions",
    "ObjectCode",
    "Program",
    "ProgramOptions",
    "Stream",
    "StreamOptions",
    "StridedMemoryView",
    "launch",
]
