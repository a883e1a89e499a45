"""The exercises as a student receives them: short plain code, with one function left to write.

A file here is all that it takes to add one:

- Its name is that of the layer's entry in `CHECKS`, and its class has the layer's name, arguments
  and parameters.
- Its docstring names the note, and the comments in `forward` cite the note's equations.
- `backward` only raises `NotImplementedError`. Its docstring has a line `tensor: equations` for
  each gradient, which the checker quotes when that gradient is wrong.

The tests hold `forward` to the real layer, and want a solution in tests/study/solutions/.
"""
