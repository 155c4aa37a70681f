"""Compiling, linking and loading."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from heddle import _native
from heddle.cuda._device import Device
from heddle.cuda._handle import Handle, options_of
from heddle.cuda._options import LinkerOptions, ProgramOptions

_Source = bytes | bytearray | str | os.PathLike[str]
_Symbols = Mapping[str, str] | None


def _arch(given: str | None) -> str:
    return given or f"sm_{Device().arch}"


class KernelAttributes(NamedTuple):
    max_threads_per_block: int
    shared_size_bytes: int
    const_size_bytes: int
    local_size_bytes: int
    num_regs: int
    ptx_version: int
    binary_version: int


class Kernel:
    """A function for `launch`, from `ObjectCode.get_kernel`. It is loaded on each GPU as needed."""

    _raw: _native.Kernel

    def __init__(self) -> None:
        raise TypeError("get a Kernel from ObjectCode.get_kernel")

    @property
    def num_arguments(self) -> int:
        if (count := self._raw.parameter_count()) is None:
            raise NotImplementedError("the driver tells a kernel's parameters from CUDA 12.4 on")
        return count

    @property
    def attributes(self) -> KernelAttributes:
        """On the current device."""
        return KernelAttributes(*self._raw.attributes())


class ObjectCode:
    """Compiled code, from `Program.compile`, `Linker.link`, or bytes or a file's path.

    The driver trusts what it loads, so it must be what one of NVIDIA's tools wrote.
    """

    _raw: _native.Code
    code_type: str
    name: str
    symbol_mapping: dict[str, str]

    def __init__(self) -> None:
        raise TypeError("get an ObjectCode from Program.compile, or from such as from_cubin")

    @staticmethod
    def _of(raw: _native.Code, code_type: str, name: str, names: Sequence[str]) -> "ObjectCode":
        code = object.__new__(ObjectCode)
        code._raw, code.code_type, code.name = raw, code_type, name
        code.symbol_mapping = {it: raw.symbol(it) for it in names}
        return code

    @staticmethod
    def _read(code_type: str, module: _Source, name: str, symbols: _Symbols) -> "ObjectCode":
        code = bytes(module) if isinstance(module, bytes | bytearray) else Path(module).read_bytes()
        symbols = {_text(it): _text(symbol) for it, symbol in (symbols or {}).items()}
        return ObjectCode._of(_native.Code(code_type, code, symbols), code_type, name, [*symbols])

    @staticmethod
    def from_cubin(
        module: _Source, *, name: str = "", symbol_mapping: _Symbols = None
    ) -> "ObjectCode":
        return ObjectCode._read("cubin", module, name, symbol_mapping)

    @staticmethod
    def from_ptx(
        module: _Source, *, name: str = "", symbol_mapping: _Symbols = None
    ) -> "ObjectCode":
        return ObjectCode._read("ptx", module, name, symbol_mapping)

    @staticmethod
    def from_ltoir(
        module: _Source, *, name: str = "", symbol_mapping: _Symbols = None
    ) -> "ObjectCode":
        return ObjectCode._read("ltoir", module, name, symbol_mapping)

    @staticmethod
    def from_fatbin(
        module: _Source, *, name: str = "", symbol_mapping: _Symbols = None
    ) -> "ObjectCode":
        return ObjectCode._read("fatbin", module, name, symbol_mapping)

    @property
    def code(self) -> bytes:
        return self._raw.bytes

    def get_kernel(self, name: str | bytes) -> Kernel:
        """The kernel with this `extern "C"` name, mangled name or name expression."""
        kernel = object.__new__(Kernel)
        kernel._raw = _native.Kernel(self._raw, _text(name))
        return kernel

    def __reduce__(self) -> tuple[Any, ...]:
        return ObjectCode._read, (self.code_type, self.code, self.name, self.symbol_mapping)


def _text(text: str | bytes | bytearray) -> str:
    return text if isinstance(text, str) else text.decode()


class Program(Handle[str]):
    """Source to compile, of the `code_type` "c++" or "ptx".

    The toolkit's headers, such as cuda_fp16.h, are found if they are installed beside NVRTC.
    """

    def __init__(
        self,
        code: str | bytes,
        code_type: str,
        options: ProgramOptions | Mapping[str, Any] | None = None,
    ) -> None:
        if code_type.lower() not in ("c++", "ptx"):
            raise ValueError(f'Program: `code_type` is {code_type!r}, not "c++" or "ptx"')
        self._raw, self._is_ptx = _text(code), code_type.lower() == "ptx"
        self._options = options_of(ProgramOptions, options)

    def compile(
        self, target_type: str, name_expressions: Sequence[str] = (), logs: Any = None
    ) -> ObjectCode:
        """Makes a "cubin", "ptx" or "ltoir", and writes any warnings to the file `logs`.

        `name_expressions`, such as "sum<float>", instantiate templates for `get_kernel`.
        """
        source, options = self._raw, self._options
        if isinstance(name_expressions, str):
            raise TypeError("compile: `name_expressions` is one str, not a sequence of them")
        name, arch, names = options.name or "program.cu", _arch(options.arch), [*name_expressions]
        if self._is_ptx:
            inputs = [_native.Code("ptx", source.encode(), {})]
            raw = _native.link(inputs, False, arch, target_type, options._linker_flags())
        else:
            flags = options._compiler_flags()
            if options.link_time_optimization and target_type != "ltoir":
                raise ValueError('compile: with `link_time_optimization`, the target is "ltoir"')
            if (headers := _native.toolkit_headers()) is not None:
                flags.append(f"--include-path={headers}")
            raw = _native.compile(source, name, names, arch, target_type, flags)
        if logs is not None and raw.log:
            logs.write(raw.log)
        return ObjectCode._of(raw, target_type, name, names)


class Linker(Handle[tuple[ObjectCode, ...]]):
    """Joins relocatable code, with nvJitLink."""

    _log = ""

    def __init__(
        self, *object_codes: ObjectCode, options: LinkerOptions | Mapping[str, Any] | None = None
    ) -> None:
        if not all(isinstance(code, ObjectCode) for code in object_codes):
            raise TypeError("Linker: each of `object_codes` must be an ObjectCode")
        self._raw, self._options = object_codes, options_of(LinkerOptions, options)

    def link(self, target_type: str) -> ObjectCode:
        """Makes a "cubin" or, from LTO-IR, "ptx". The exception of a failure holds the log."""
        codes, options = self._raw, self._options
        inputs, lto = [code._raw for code in codes], bool(options.link_time_optimization)
        raw = _native.link(inputs, lto, _arch(options.arch), target_type, options._linker_flags())
        self._log = raw.log
        names = [name for code in codes for name in code.symbol_mapping]
        return ObjectCode._of(raw, target_type, options.name or "linked", names)

    def get_info_log(self) -> str:
        """The warnings and notes of the last link."""
        return self._log
