"""A stand-in for CuPy and cuBLAS that runs the real GPU code, and the real kernels, on the CPU.

It is stricter than it is complete. What CuPy or CUDA would refuse, it refuses too: mixing host and
device arrays, or touching the host while a graph is recorded. A recorded graph holds bare
addresses, and freed memory is reused, so a mistake about lifetimes gives wrong numbers.
"""

from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import SimpleNamespace

from tests.backend.emulator import arrays, compiler, cublas, memory, streams


def modules(capability=(9, 0), cards=1):
    """The parts of CuPy and nvmath-python that the backend uses, by the names it imports."""
    properties = {"name": b"Emulator", "major": capability[0], "minor": capability[1]}
    runtime = SimpleNamespace(
        driverGetVersion=lambda: 12090,
        getDeviceCount=lambda: cards,
        getDeviceProperties=lambda index: properties,
        runtimeGetVersion=lambda: 12090,
    )
    card = SimpleNamespace(use=lambda: None, synchronize=streams.synchronize_device)
    cuda = SimpleNamespace(
        Device=lambda index: card,
        Event=streams.Event,
        MemoryPool=memory.MemoryPool,
        Stream=streams.Stream,
        alloc_pinned_memory=memory.alloc_pinned_memory,
        get_current_stream=streams.current,
        runtime=runtime,
        using_allocator=memory.using_allocator,
    )
    cupy = module_from_spec(ModuleSpec("cupy", None))
    vars(cupy).update(
        __version__="14.0.0",
        RawModule=compiler.RawModule,
        asarray=arrays.asarray,
        asnumpy=arrays.asnumpy,
        cuda=cuda,
        empty=arrays.empty,
        get_default_memory_pool=lambda: memory.default_pool,
        zeros=arrays.zeros,
    )
    return {"cupy": cupy, "nvmath.bindings.cublas": cublas}
