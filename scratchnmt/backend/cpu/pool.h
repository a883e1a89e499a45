// A thread pool that runs a list of operations, each on all cores, with no help from Python.
//
// An operation is cut into tasks. Each thread starts on its own share, whose data is likely to be
// in its cache, and then takes what the others have left. So nobody waits for a thread that the
// system has put aside, and no result depends on the number of threads.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>
#ifndef _WIN32
#include <pthread.h>
#endif

namespace pool {

const int MOST_THREADS = 64;
const auto PATIENCE = std::chrono::microseconds(500);  // an idle thread sleeps after this long

// Subnormal numbers are a hundred times slower on some processors, and too small to matter.
struct FlushToZero {
#ifdef __SSE__
  unsigned before = __builtin_ia32_stmxcsr();
  FlushToZero() { __builtin_ia32_ldmxcsr(before | 0x8040); }
  ~FlushToZero() { __builtin_ia32_ldmxcsr(before); }
#endif
};

struct alignas(64) Counter : std::atomic<int> {};

struct State {
  Counter left[MOST_THREADS], unfinished, round, sleepers, threads;
  void (*run)(const void*, int);
  const void* closure;
  int tasks, started;
  std::mutex in_use, bed;
  std::condition_variable alarm;
};

static State& state = *new State();  // never destroyed: the threads outlive the library's exit

#ifndef _WIN32
// The child of a fork has none of the threads, and one of them may have held a lock.
[[maybe_unused]] static int on_fork = pthread_atfork(nullptr, nullptr, [] { new (&state) State(); });
#endif

static int first_task(int thread) { return (long long)state.tasks * thread / state.threads; }

static void take_tasks(int me) {
  for (int count = state.threads, turn = 0; turn < count; turn++) {
    int owner = (me + turn) % count;
    for (int left = state.left[owner]; left > 0; left = state.left[owner]) {
      if (!state.left[owner].compare_exchange_weak(left, left - 1)) continue;
      state.run(state.closure, first_task(owner + 1) - left);
      state.unfinished--;
    }
  }
}

// Waking a thread takes longer than many operations do, so a thread first waits awake.
template <typename Ready>
static bool wait_awake(Ready ready) {
  auto began = std::chrono::steady_clock::now();
  do {
    for (int spin = 0; spin < 100; spin++) {
      if (ready()) return true;
#ifdef __SSE__
      __builtin_ia32_pause();
#endif
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() - began < PATIENCE);
  return false;
}

static void work(int me) {
  [[maybe_unused]] FlushToZero fast;
  for (int seen = 0;;) {
    auto ready = [&] { return state.round != seen && me < state.threads; };
    if (!wait_awake(ready)) {
      std::unique_lock<std::mutex> asleep(state.bed);
      state.sleepers++;
      state.alarm.wait(asleep, ready);
      state.sleepers--;
    }
    seen = state.round;
    take_tasks(me);
  }
}

static void share_out(int tasks, void (*run)(const void*, int), const void* closure) {
  if (tasks == 1 || state.threads == 1) {
    for (int task = 0; task < tasks; task++) run(closure, task);
    return;
  }
  state.run = run, state.closure = closure, state.tasks = tasks;
  state.unfinished.store(tasks);
  for (int thread = 0; thread < state.threads; thread++)
    state.left[thread].store(first_task(thread + 1) - first_task(thread));
  state.round++;
  if (state.sleepers) {
    std::lock_guard<std::mutex> held(state.bed);
    state.alarm.notify_all();
  }
  take_tasks(0);
  while (!wait_awake([] { return state.unfinished == 0; })) std::this_thread::sleep_for(PATIENCE / 10);
}

// Memory of this thread's own, which lasts until it asks again.
static char* scratch(size_t size) {
  static thread_local char* memory;  // no class: MinGW cannot destroy a thread's objects safely
  static thread_local size_t held;
  if (size > held) {
    free(memory);
    if (!(memory = (char*)malloc((held = 2 * size) + 64))) abort();
  }
  return memory + (-(size_t)memory & 63);
}

// Calls task(0) to task(tasks - 1), and returns when all have returned.
template <typename Task>
static void for_each(int tasks, const Task& task) {
  share_out(tasks, [](const void* own, int index) { (*(const Task*)own)(index); }, &task);
}

// How many tasks to make of some work, if none should get less than `smallest` of it.
static int tasks_for(long long work, long long smallest, int for_each_thread = 4) {
  long long most = state.threads == 1 ? 1 : for_each_thread * state.threads, worth = work / smallest;
  return worth < 1 ? 1 : worth < most ? worth : most;
}

// Calls part(first, last) for stretches that cover `count` rows, which have `elements` in all.
template <typename Part>
static void for_rows(long long count, long long elements, const Part& part) {
  int tasks = tasks_for(elements, 4096);
  if (tasks > count) tasks = count;
  for_each(tasks, [&](int task) { part(count * task / tasks, count * (task + 1) / tasks); });
}

}  // namespace pool

// The header that device.py writes. The operation's own arguments follow, in 8 bytes or a View each.
struct Operation {
  void (*run)(const Operation*);
  long long size;            // in bytes, with the arguments
  long long rows, elements;  // how much work it is
  void (*kernel)(long long* p, char* scratch, int first, int last);  // if it is a generated one
  long long scratch;         // bytes
  const int* live;           // null, or 0 for each hypothesis that is not needed
  long long rows_each;       // so many rows in a run belong to
  long long hypotheses_each;  // so many hypotheses in a run
  long long out_of_range;    // a kernel sets this, as p[-1], if it has met such an index
};

// Reads an operation's arguments in order.
struct Arguments {
  const char* next;

  explicit Arguments(const Operation* operation) : next((const char*)(operation + 1)) {}

  template <typename T>
  T read() {
    T value;
    __builtin_memcpy(&value, next, sizeof value);
    next += (sizeof value + 7) / 8 * 8;
    return value;
  }
};

EXPORT void run_generated(const Operation* operation) {
  pool::for_rows(operation->rows, operation->elements, [&](int first, int last) {
    auto run = [&, scratch = pool::scratch(operation->scratch)](int from, int to) {
      operation->kernel((long long*)(operation + 1), scratch, from, to);
    };
    if (!operation->live) return run(first, last);
    for (int row = first, each = operation->rows_each; row < last;) {
      const int group = row / each, end = std::min(last, (group + 1) * each);
      const int* live = operation->live + group * operation->hypotheses_each;
      if (std::any_of(live, live + operation->hypotheses_each, [](int flag) { return flag; })) run(row, end);
      row = end;
    }
  });
}

enum Outcome { FINE, OUT_OF_MEMORY, OUT_OF_RANGE };

EXPORT int run_operations(char* list, long long size, int threads) try {
  std::lock_guard<std::mutex> held(pool::state.in_use);
  [[maybe_unused]] pool::FlushToZero fast;
  pool::state.threads.store(threads < pool::MOST_THREADS ? threads : pool::MOST_THREADS);
  try {
    for (int& started = pool::state.started; started + 1 < pool::state.threads; started++)
      std::thread(pool::work, started + 1).detach();
  } catch (...) {  // the threads that there are will take the missing ones' shares
  }
  for (char* end = list + size; list < end; list += ((Operation*)list)->size) {
    Operation* operation = (Operation*)list;
    operation->run(operation);
    if (std::exchange(operation->out_of_range, 0)) return OUT_OF_RANGE;
  }
  return FINE;
} catch (const std::bad_alloc&) {
  return OUT_OF_MEMORY;
}
