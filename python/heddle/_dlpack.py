"""The producer's side of DLPack."""

from heddle import _native

CPU, CUDA, CUDA_HOST = 1, 2, 3
LEGACY_STREAM = 1


def export(
    owner: object,
    address: int,
    device: tuple[int, int],
    dtype: str,
    shape: tuple[int, ...],
    *,
    home: int,
    stream: int | None,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> object:
    """The capsule of a dense array, which on a GPU is ready at the end of the stream `home`."""
    if dl_device is not None and tuple(dl_device) != device:
        if (device[0], dl_device[0]) != (CUDA_HOST, CPU):
            raise BufferError(f"the array is on DLPack's device {device}, and is never copied")
        device = (CPU, 0)
    if copy:
        raise BufferError("the array is never copied: ask for it with `copy=None`")
    if device[0] == CUDA and stream != -1:
        _native.order_streams(device[1], home, stream or LEGACY_STREAM)
    is_versioned = max_version is not None and max_version[0] >= 1
    return _native.capsule(owner, address, device, dtype, shape, is_versioned)
