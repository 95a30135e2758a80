// The simulator's side of every library of codelets. It passes their calls, and the compiler's hooks, to the
// host. It is compiled apart from them, so none of it is counted or checked.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>

// These sections keep our variables apart from the statics, of which each tile has its own.
#define IPUPY_NOT_STATIC __attribute__((section("ipupy_runtime"), used))

namespace ipupy {

// The twins of the types in codelets/run/hooks.rs.
struct Host {
  void (*fail)(const char *message, const void *field);
  unsigned (*tile_id)();
  unsigned (*worker_id)();
  unsigned long long (*random_bits)();
  unsigned long long (*cycle_count)();
  void *(*worker_registers)();
  void (*end_turn)();
  void (*access)(const volatile void *address, std::size_t bytes, bool writes, bool is_shared);
  void (*misaligned)(const void *address, std::size_t alignment, const char *type_name);
};

using Body = bool (*)(void *vertex, unsigned worker);

struct Bridge {
  void (*call)(Body body, void *vertex, unsigned worker);
  unsigned long long *turns;
};

// It is null while static constructors run.
IPUPY_NOT_STATIC static const Host *host = nullptr;

[[noreturn]] void fail(const char *message, const void *field) {
  if (host) host->fail(message, field);
  std::fprintf(stderr, "ipupy: a codelet's static constructor failed: %s\n", message);
  std::abort();
}

unsigned tile_id() { return host ? host->tile_id() : 0; }
unsigned worker_id() { return host ? host->worker_id() : 0; }
unsigned long long random_bits() { return host ? host->random_bits() : 0; }
unsigned long long cycle_count() { return host ? host->cycle_count() : 0; }
void *worker_registers() { return host ? host->worker_registers() : nullptr; }

static void call(Body body, void *vertex, unsigned worker) {
  // A failure never returns, so it waits until the exception has been freed.
  char message[256];
  try {
    if (body(vertex, worker)) return;
    std::snprintf(message, sizeof message, "compute returned false");
  } catch (const std::exception &error) {
    std::snprintf(message, sizeof message, "it threw an exception: %s", error.what());
  } catch (...) {
    std::snprintf(message, sizeof message, "it threw an exception");
  }
  fail(message, nullptr);
}

static void read(const volatile void *address, std::size_t bytes, bool is_shared = false) {
  if (host) host->access(address, bytes, false, is_shared);
}

static void write(const volatile void *address, std::size_t bytes, bool is_shared = false) {
  if (host) host->access(address, bytes, true, is_shared);
}

// The workers of a vertex share one thread, and change only between basic blocks, so plain code is atomic.
template <class T, class Change> static T update(volatile T *address, Change change) {
  read(address, sizeof(T), true);
  write(address, sizeof(T), true);
  const T old = *address;
  *address = change(old);
  return old;
}

} // namespace ipupy

extern "C" {

// Counted code adds to this.
IPUPY_NOT_STATIC unsigned long long ipupy_turns = 0;

__attribute__((visibility("default"))) ipupy::Bridge ipupy_connect(const ipupy::Host *host) {
  ipupy::host = host;
  return {ipupy::call, &ipupy_turns};
}

// The linker puts this in the place of any name that is missing. A vertex that could reach one is refused.
int ipupy_stand_in() { return 0; }

void __wrap___assert_fail(const char *condition, const char *file, unsigned line, const char *) {
  char message[512];
  std::snprintf(message, sizeof message, "assertion `%s` failed at %s:%u", condition, file, line);
  ipupy::fail(message, nullptr);
}

// Workers that wait on each other rely on the chip's strict turns, so they change at every basic block.
void __sanitizer_cov_trace_pc() {
  if (ipupy::host) ipupy::host->end_turn();
}

// The rest answers the hooks of checked code: first those of -fsanitize=alignment, then of -fsanitize=thread.

struct TypeMismatch {
  const char *file;
  unsigned line, column;
  const struct {
    std::uint16_t kind, details;
    char name[1];
  } *type;
  unsigned char log_alignment;
};

void __ubsan_handle_type_mismatch_v1(const TypeMismatch *mismatch, const void *address) {
  if (ipupy::host)
    ipupy::host->misaligned(address, std::size_t(1) << mismatch->log_alignment, mismatch->type->name);
}

void __ubsan_handle_alignment_assumption(void *, const void *address, std::size_t alignment, std::size_t) {
  if (ipupy::host) ipupy::host->misaligned(address, alignment, "an aligned vector");
}

void __tsan_init() {}
void __tsan_func_entry(void *) { ipupy::read(nullptr, 0); }
void __tsan_func_exit() {}
void __tsan_vptr_read(void **) {}
void __tsan_vptr_update(void **, void *) {}
void __tsan_atomic_thread_fence(int) {}
void __tsan_atomic_signal_fence(int) {}
void __tsan_read_range(void *address, std::size_t bytes) { ipupy::read(address, bytes); }
void __tsan_write_range(void *address, std::size_t bytes) { ipupy::write(address, bytes); }

#define IPUPY_ACCESSES(prefix, bytes)                                                                        \
  void prefix##read##bytes(void *address) { ipupy::read(address, bytes); }                                   \
  void prefix##write##bytes(void *address) { ipupy::write(address, bytes); }                                 \
  void prefix##volatile_read##bytes(void *address) { ipupy::read(address, bytes, true); }                    \
  void prefix##volatile_write##bytes(void *address) { ipupy::write(address, bytes, true); }
#define IPUPY_ACCESSES_OF(bytes) IPUPY_ACCESSES(__tsan_, bytes) IPUPY_ACCESSES(__tsan_unaligned_, bytes)

#define IPUPY_UPDATE(bits, T, name, result)                                                                  \
  T __tsan_atomic##bits##_##name(volatile T *address, T value, int) {                                        \
    return ipupy::update(address, [=]([[maybe_unused]] T old) { return T(result); });                        \
  }
#define IPUPY_COMPARE(bits, T, strength)                                                                     \
  int __tsan_atomic##bits##_compare_exchange_##strength(volatile T *address, T *expected, T value, int,      \
                                                        int) {                                               \
    const T wanted = *expected;                                                                              \
    return (*expected = __tsan_atomic##bits##_compare_exchange_val(address, wanted, value, 0, 0)) == wanted; \
  }
#define IPUPY_ATOMICS(bits, T)                                                                               \
  T __tsan_atomic##bits##_load(const volatile T *address, int) {                                             \
    ipupy::read(address, sizeof(T), true);                                                                   \
    return *address;                                                                                         \
  }                                                                                                          \
  void __tsan_atomic##bits##_store(volatile T *address, T value, int) {                                      \
    ipupy::write(address, sizeof(T), true);                                                                  \
    *address = value;                                                                                        \
  }                                                                                                          \
  T __tsan_atomic##bits##_compare_exchange_val(volatile T *address, T wanted, T value, int, int) {           \
    return ipupy::update(address, [=](T old) { return old == wanted ? value : old; });                       \
  }                                                                                                          \
  IPUPY_COMPARE(bits, T, strong)                                                                             \
  IPUPY_COMPARE(bits, T, weak)                                                                               \
  IPUPY_UPDATE(bits, T, exchange, value)                                                                     \
  IPUPY_UPDATE(bits, T, fetch_add, old + value)                                                              \
  IPUPY_UPDATE(bits, T, fetch_sub, old - value)                                                              \
  IPUPY_UPDATE(bits, T, fetch_and, old bitand value)                                                         \
  IPUPY_UPDATE(bits, T, fetch_or, old bitor value)                                                           \
  IPUPY_UPDATE(bits, T, fetch_xor, old xor value)                                                            \
  IPUPY_UPDATE(bits, T, fetch_nand, compl(old bitand value))

// clang-format off
IPUPY_ACCESSES_OF(1) IPUPY_ACCESSES_OF(2) IPUPY_ACCESSES_OF(4) IPUPY_ACCESSES_OF(8) IPUPY_ACCESSES_OF(16)
IPUPY_ATOMICS(8, std::uint8_t) IPUPY_ATOMICS(16, std::uint16_t)
IPUPY_ATOMICS(32, std::uint32_t) IPUPY_ATOMICS(64, std::uint64_t)

// The linker sends a checked library's calls of these three here. Recent clang calls the `__tsan` names itself.
void *__real_memmove(void *to, const void *from, std::size_t bytes);
void *__real_memset(void *to, int value, std::size_t bytes);
// clang-format on

void *__wrap_memmove(void *to, const void *from, std::size_t bytes) {
  ipupy::read(from, bytes);
  ipupy::write(to, bytes);
  return __real_memmove(to, from, bytes);
}

void *__wrap_memset(void *to, int value, std::size_t bytes) {
  ipupy::write(to, bytes);
  return __real_memset(to, value, bytes);
}

void *__wrap_memcpy(void *to, const void *from, std::size_t bytes) { return __wrap_memmove(to, from, bytes); }
void *__tsan_memcpy(void *to, const void *from, std::size_t bytes) { return __wrap_memmove(to, from, bytes); }
void *__tsan_memmove(void *to, const void *from, std::size_t bytes) {
  return __wrap_memmove(to, from, bytes);
}
void *__tsan_memset(void *to, int value, std::size_t bytes) { return __wrap_memset(to, value, bytes); }

} // extern "C"
