"""Device arrays: NumPy arrays that the host may not look at, and whose operations are queued."""

from types import SimpleNamespace

import numpy as np

from tests.backend.emulator import memory, streams

FUNCTIONS = {
    *(np.concatenate, np.stack, np.repeat, np.where, np.zeros_like, np.take_along_axis),
    *(np.argmax, np.cumsum, np.linalg.norm),
}
"""The NumPy functions that CuPy is known to take over and to run without help from the host."""
CREATORS = {np.arange, np.empty, np.zeros}  # which take like=


def empty(shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    owner = memory.allocators[-1](size)
    return DeviceArray(memory.at(owner.ptr, size).view(dtype).reshape(shape), owner)


def zeros(shape, dtype):
    array = empty(shape, dtype)
    array[...] = 0
    return array


def asarray(host):
    assert not streams.Stream.recording, "an upload cannot be recorded"
    array = empty(host.shape, host.dtype)
    target, source = array.raw, host.copy()
    streams.submit(lambda: np.copyto(target, source))
    return array


def asnumpy(array):
    streams.current().synchronize()
    return array.raw.copy() if isinstance(array, DeviceArray) else np.asarray(array)


def raw(x):
    """Arguments as NumPy takes them. They do not keep their memory allocated."""
    if hasattr(x, "__array__") and not isinstance(x, DeviceArray | np.generic):
        raise TypeError("a host array cannot take part in an operation on the device")
    if isinstance(x, list | tuple):
        return type(x)(map(raw, x))
    if isinstance(x, dict):
        return {name: raw(value) for name, value in x.items()}
    return x.raw if isinstance(x, DeviceArray) else x


def quietly(function, args, kwargs):
    with np.errstate(all="ignore"):
        return np.asarray(function(*args, **kwargs))


def compute(function, *args, **kwargs):
    """Queue an operation with a new result, after running it on stale data to learn the shape."""
    args, kwargs = raw(args), raw(kwargs)
    like = quietly(function, args, kwargs)
    result = empty(like.shape, like.dtype)
    target = result.raw
    streams.submit(lambda: np.copyto(target, quietly(function, args, kwargs)))
    return result


def is_basic(index):
    parts = index if isinstance(index, tuple) else (index,)
    return not any(isinstance(part, DeviceArray | np.ndarray | list) for part in parts)


def settle_indices(index):
    """Indices must be up to date before they are tried out."""
    parts = index if isinstance(index, tuple) else (index,)
    if any(isinstance(part, list) or getattr(part, "dtype", None) == np.bool_ for part in parts):
        raise TypeError("indexing by a list or a mask makes the host wait for the device")
    if not streams.Stream.recording:
        streams.current().synchronize()


class DeviceArray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, array, owner):
        self.raw, self.owner = array, owner  # as in CuPy, a view keeps its base alive
        self.shape, self.strides, self.ndim = array.shape, array.strides, array.ndim
        self.dtype, self.itemsize = array.dtype, array.itemsize
        self.size, self.nbytes, self.flags = array.size, array.nbytes, array.flags

    @property
    def data(self):
        return SimpleNamespace(ptr=self.raw.ctypes.data)

    @property
    def base(self):
        if isinstance(self.owner, DeviceArray):
            return self.owner if self.owner.base is None else self.owner.base

    @property
    def T(self):
        return self.transpose()

    def __len__(self):
        return len(self.raw)

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def __array__(self, *args, **kwargs):
        raise TypeError("a device array does not turn into a host array by itself")

    def __bool__(self):
        return bool(asnumpy(self))

    def __float__(self):
        return float(asnumpy(self))

    def __array_ufunc__(self, ufunc, method, *inputs, out=None, **kwargs):
        if (ufunc, method) == (np.add, "at"):
            args = raw(inputs)
            return streams.submit(lambda: np.add.at(*args))
        if method != "__call__":
            return NotImplemented
        assert not (ufunc is np.matmul and streams.Stream.recording), "CuPy refuses to record this"
        if out is None:
            return compute(ufunc, *inputs, **kwargs)
        args, kwargs = raw(inputs), raw({"out": out, **kwargs})
        streams.submit(lambda: quietly(ufunc, args, kwargs))
        return out[0]

    def __array_function__(self, function, types, args, kwargs):
        if function in CREATORS:
            return asarray(function(*args, **kwargs))
        if function is np.split:
            return [DeviceArray(part, self) for part in np.split(*raw(args), **kwargs)]
        if function is np.empty_like:
            return empty(self.shape, self.dtype)
        if function is np.broadcast_to:
            return DeviceArray(np.broadcast_to(self.raw, args[1]), self)
        if function is np.concatenate and len(args[0]) > 8:
            assert not streams.Stream.recording, "CuPy would upload a table of addresses"
        return compute(function, *args, **kwargs) if function in FUNCTIONS else NotImplemented

    def __getitem__(self, index):
        if is_basic(index):
            parts = index if isinstance(index, tuple) else (index,)
            return DeviceArray(self.raw[parts if ... in parts else (*parts, ...)], self)
        settle_indices(index)
        return compute(np.ndarray.__getitem__, self, index)

    def __setitem__(self, index, value):
        if not is_basic(index):
            settle_indices(index)
        target, index, value = self.raw, raw(index), raw(value)
        streams.submit(lambda: target.__setitem__(index, value))

    def set(self, host):
        """An upload. It reads the host's memory when its turn comes, and not before."""
        assert not streams.Stream.recording and host.flags.c_contiguous
        assert (host.shape, host.dtype) == (self.shape, self.dtype)
        target, source = self.raw, memory.at(host.ctypes.data, host.nbytes)
        streams.submit(lambda: np.copyto(target, source.view(target.dtype).reshape(target.shape)))

    def view(self, dtype):
        return DeviceArray(self.raw.view(dtype), self)

    def transpose(self, *axes):
        return DeviceArray(self.raw.transpose(*axes), self)

    def swapaxes(self, first, second):
        return DeviceArray(self.raw.swapaxes(first, second), self)

    def reshape(self, *shape):
        shaped = self.raw.reshape(*shape)
        if self.size and not np.may_share_memory(shaped, self.raw):
            return self.copy().reshape(*shape)
        return DeviceArray(shaped, self)

    def ravel(self):
        return self.reshape(-1)  # CuPy's, unlike NumPy's, may have gaps

    def copy(self):
        return compute(np.copy, self)

    def fill(self, value):
        self[...] = value

    def sum(self, **kwargs):
        return compute(np.sum, self, **kwargs)

    def max(self, **kwargs):
        return compute(np.max, self, **kwargs)

    def astype(self, dtype):
        return compute(np.ndarray.astype, self, dtype)

    def mean(self, **kwargs):
        return compute(np.mean, self, **kwargs)

    def take(self, indices, axis):
        return compute(np.take, self, indices, axis=axis, mode="clip")  # they may be stale as yet
