// Running a hand-written kernel of ../kernels as an operation: one call for each row.

template <auto kernel>
struct Launch;

template <typename... Parameters, void (*kernel)(Parameters...)>
struct Launch<kernel> {
  static void rows(const Operation* operation, int first, int last) {
    Arguments arguments(operation);
    Rows{first, last, arguments.template read<Parameters>()...};
  }

  // A constructor, since only braces promise to read the arguments from left to right.
  struct Rows {
    DEVICE Rows(int first, int last, Parameters... parameters) {
      for (int row = first; row < last; row++) {
        current_row = row;
        kernel(parameters...);
      }
    }
  };
};

#define LAUNCHER(name)                                                                \
  __attribute__((flatten)) static void name##_rows(const Operation* op, int a, int b) { \
    Launch<name>::rows(op, a, b);                                                     \
  }                                                                                   \
  EXPORT void run_##name(const Operation* op) {                                       \
    pool::for_rows(op->rows, op->elements, [&](int a, int b) { name##_rows(op, a, b); }); \
  }
