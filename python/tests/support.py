"""Arrays of imaginary libraries, written from the protocols' specifications with ctypes."""

import ctypes as c
import os
import subprocess
import sys
import textwrap

import numpy as np

from heddle import cuda


def run_python(script, *, fails=False, **variables):
    """Runs a script in a process of its own. A variable that is `None` is unset."""
    env = {name: value for name, value in (os.environ | variables).items() if value is not None}
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    return done


# The example's extension module, without the seconds that its package takes to import PyTorch.
IMPORT_KERNELS = """
import importlib, importlib.util, sys
import numpy as np
import heddle
sys.modules["swish"] = importlib.util.module_from_spec(importlib.util.find_spec("swish"))
kernels = importlib.import_module("swish.kernels")
"""


def run_with_kernels(script, **options):
    return run_python(IMPORT_KERNELS + textwrap.dedent(script), **options)


class Tensor(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    ]


Deleter = c.CFUNCTYPE(None, c.c_void_p)


class Versioned(c.Structure):
    _fields_ = [
        ("version", c.c_uint32 * 2),
        ("context", c.c_void_p),
        ("deleter", Deleter),
        ("flags", c.c_uint64),
        ("tensor", Tensor),
    ]


class Legacy(c.Structure):
    _fields_ = [("tensor", Tensor), ("context", c.c_void_p), ("deleter", Deleter)]


new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
)
NAMES = {Versioned: b"dltensor_versioned", Legacy: b"dltensor"}

# Each tensor that has been lent and not yet deleted, with its array.
lent = {}


@Deleter
def delete(address):
    _, array = lent.pop(address)
    array.deleted()


class Lender:
    """Dense float32 or int64 by DLPack alone. It counts the tensors that it has out."""

    def __init__(self, address, shape, device=(1, 0), *, dtype="f4", flags=0, version=1, offset=0):
        self.shape, self.device = (c.c_int64 * len(shape))(*shape), device
        kind = (2, 32, 1) if dtype == "f4" else (0, 64, 1)
        self.tensor = Tensor(address - offset, device, len(shape), *kind, self.shape, None, offset)
        self.flags, self.version, self.out, self.streams = flags, version, 0, []

    def lend(self):
        if self.version:
            managed = Versioned((self.version, 0), None, delete, self.flags, self.tensor)
        else:
            managed = Legacy(self.tensor, None, delete)
        lent[c.addressof(managed)] = managed, self
        self.out += 1
        return managed

    def deleted(self):
        self.out -= 1

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream=None, **newer):
        if newer and not self.version:
            raise TypeError("__dlpack__() got an unexpected keyword argument")
        self.streams.append(stream)
        managed = self.lend()
        return new_capsule(c.addressof(managed), NAMES[type(managed)], None)


@c.PYFUNCTYPE(c.c_int, c.py_object, c.POINTER(c.c_void_p))
def from_object(array, out):
    out[0] = c.addressof(array.lend())
    return 0


@c.PYFUNCTYPE(c.c_int, c.c_int32, c.c_int32, c.POINTER(c.c_void_p))
def current_stream(kind, index, out):
    out[0] = Exchanged.current_stream
    return 0


class Exchange(c.Structure):
    _fields_ = [
        ("version", c.c_uint32 * 2),
        ("older", c.c_void_p),
        ("allocate", c.c_void_p),
        ("from_object", type(from_object)),
        ("to_object", c.c_void_p),
        ("borrow", c.c_void_p),
        ("current_stream", type(current_stream)),
    ]


TABLE = Exchange((1, 3), None, None, from_object, None, None, current_stream)
TABLE_NAME = b"dlpack_exchange_api"


class Exchanged(Lender):
    """Like PyTorch's tensors, it has the table of C functions, and a current stream."""

    __dlpack_c_exchange_api__ = new_capsule(c.addressof(TABLE), TABLE_NAME, None)
    current_stream = 0

    def __dlpack__(self, **_):
        raise AssertionError("the table serves")


class OnGpu:
    """A copy of a NumPy array by the CUDA array interface alone. It is pending on `stream`."""

    def __init__(self, values, stream, /, **changes):
        self.values, self.stream = np.ascontiguousarray(values), stream
        self.staged = cuda.LegacyPinnedMemoryResource().allocate(self.values.nbytes, stream)
        self.host = np.from_dlpack(self.staged).view(self.values.dtype).reshape(self.values.shape)
        self.host[...] = self.values
        self.buffer = stream.device.allocate(self.values.nbytes, stream)
        self.buffer.copy_from(self.staged, stream=stream)
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": self.values.shape,
            "typestr": self.values.dtype.str,
            "data": (self.buffer.handle, False),
            "stream": stream.handle,
        } | changes

    def lender(self, kind=Lender):
        place, dtype = (2, self.buffer.device_id), self.values.dtype.str[1:]
        return kind(self.buffer.handle, self.values.shape, place, dtype=dtype)

    def read(self):
        """It waits for its own stream alone."""
        self.buffer.copy_to(self.staged, stream=self.stream)
        self.stream.sync()
        return self.host.copy()


def read_gpu(array, stream):
    """A contiguous array's items, as `stream` sees them."""
    view = cuda.StridedMemoryView(array, stream.handle)
    size = view.size * view.dtype.itemsize
    staged = cuda.LegacyPinnedMemoryResource().allocate(size, stream)
    cuda.Buffer.from_handle(view.ptr, size).copy_to(staged, stream=stream)
    stream.sync()
    return np.from_dlpack(staged).view(view.dtype).reshape(view.shape).copy()
