"""Turning array code into kernels. docs/architecture.md explains the idea.

Read the files in the order in which a function passes through them:

    traced.py     stand-in arrays, which note each operation and compute nothing
    functions.py  what NumPy's functions do with them; indexing.py has gathers and scatters
    trace.py      the list of instructions that results
    schedule.py   drops what is unused, and sorts the rest into products and what lies between
    plan.py       cuts what lies between into kernels, and each into loops; see statements.py
    source.py     writes a kernel's C++, which is also its CUDA
    live.py       finds the rows that a search may skip
    program.py    gives every array an address, and every launch its arguments
    device.py     runs programs; kept.py keeps them, and guards.py notices when one is out of date
"""
