"""The options of the compiler and the linker, and their flags. `None` keeps a tool's default."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_Texts = str | Sequence[str] | None
_Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None
_Macro = str | tuple[str, object]


def _each(flag: str, given: _Paths) -> list[str]:
    several = [given] if isinstance(given, str | os.PathLike) else given or []
    return [f"{flag}={os.fspath(it)}" for it in several]


def _macros(given: _Macro | Sequence[_Macro] | None) -> Iterator[str]:
    # As in cuda.core, a pair is one name and its value.
    is_pair = isinstance(given, tuple) and len(given) == 2 and isinstance(given[0], str)
    if isinstance(given, tuple) and is_pair and not isinstance(given[1], tuple):
        yield f"{given[0]}={given[1]}"
    elif isinstance(given, str):
        yield given
    else:
        for macro in given or []:
            yield from _macros(macro)  # type: ignore[arg-type]


@dataclass(kw_only=True)
class _CommonOptions:
    name: str | None = None
    arch: str | None = None
    max_register_count: int | None = None
    link_time_optimization: bool | None = None
    debug: bool | None = None
    lineinfo: bool | None = None
    ftz: bool | None = None
    prec_div: bool | None = None
    prec_sqrt: bool | None = None
    fma: bool | None = None
    ptxas_options: _Texts = None

    def _settings(self, fma: str) -> dict[str, object]:
        settings = {
            "maxrregcount": self.max_register_count,
            "ftz": self.ftz,
            "prec-div": self.prec_div,
            "prec-sqrt": self.prec_sqrt,
            fma: self.fma,
        }
        return {name: value for name, value in settings.items() if value is not None}

    def _linker_flags(self) -> list[str]:
        flags = [f"-{name}={value:d}" for name, value in self._settings("fma").items()]
        flags += [flag for flag, on in [("-g", self.debug), ("-lineinfo", self.lineinfo)] if on]
        return flags + _each("-Xptxas", self.ptxas_options)


@dataclass(kw_only=True)
class LinkerOptions(_CommonOptions):
    """How to link. `arch`, such as "sm_90", is by default that of the current device."""

    optimization_level: int | None = None
    verbose: bool | None = None
    ptx: bool | None = None

    def _linker_flags(self) -> list[str]:
        level = [] if self.optimization_level is None else [f"-O{self.optimization_level:d}"]
        return super()._linker_flags() + level + ["-verbose"] * bool(self.verbose)


@dataclass(kw_only=True)
class ProgramOptions(_CommonOptions):
    """How to compile. `arch`, such as "sm_90", is by default that of the current device."""

    std: str | None = None
    define_macro: _Macro | Sequence[_Macro] | None = None
    undefine_macro: _Texts = None
    include_path: _Paths = None
    pre_include: _Paths = None
    relocatable_device_code: bool | None = None
    use_fast_math: bool | None = None
    device_as_default_execution_space: bool | None = None
    device_int128: bool | None = None
    disable_warnings: bool | None = None
    restrict: bool | None = None

    def _compiler_flags(self) -> list[str]:
        switches = {
            "--relocatable-device-code=true": self.relocatable_device_code,
            "--device-debug": self.debug,
            "--generate-line-info": self.lineinfo,
            "--use_fast_math": self.use_fast_math,
            "--device-as-default-execution-space": self.device_as_default_execution_space,
            "--device-int128": self.device_int128,
            "--disable-warnings": self.disable_warnings,
            "--restrict": self.restrict,
        }
        return [
            *(flag for flag, on in switches.items() if on),
            *(f"--{name}={str(value).lower()}" for name, value in self._settings("fmad").items()),
            *_each("--std", self.std),
            *_each("--define-macro", list(_macros(self.define_macro))),
            *_each("--undefine-macro", self.undefine_macro),
            *_each("--include-path", self.include_path),
            *_each("--pre-include", self.pre_include),
            *_each("--ptxas-options", self.ptxas_options),
        ]
